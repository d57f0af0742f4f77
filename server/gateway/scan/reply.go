package scan

import "bytes"

// The functions of this file count the messages that the broker stored, from
// the whole body of a 2xx reply. They count as far as they understand it.

var statusKey = []byte(`status"`)

// Pushed counts the items of a push that were queued or buffered.
func Pushed(reply []byte) int {
	// This reply holds no payload, and within a string a quote is escaped, so
	// a plain search finds exactly the members called status.
	count := 0
	for {
		i := bytes.Index(reply, statusKey)
		if i < 0 {
			return count
		}
		named := at(reply, i-1) == '"'
		i = skipSpace(reply, i+len(statusKey))
		if named && at(reply, i) == ':' {
			i = skipSpace(reply, i+1)
			if skipWord(reply, i, `"queued"`) > 0 || skipWord(reply, i, `"buffered"`) > 0 {
				count++
			}
		}
		reply = reply[i:]
	}
}

// Transacted counts the pushes of a transaction, less duplicates. One that was
// rolled back has none.
func Transacted(reply []byte) int {
	return ifSuccessful(reply, "results", func(results []byte) int {
		var c cursor
		c.start(results)
		count := 0
		for c.array("results"); c.element(); {
			if storedPush(&c) {
				count++
			}
		}
		return count
	})
}

// Cycled counts the items that a stream cycle pushed. It needs the Items of the
// request's Targets, though not their names, because Queen reports one result
// for each partition, in that order. Brokers before 1.0 report one an item.
func Cycled(reply []byte, targets []Target) int {
	return ifSuccessful(reply, "push_results", func(list []byte) int {
		var (
			c                      cursor
			results, stored, items int
		)
		c.start(list)
		for c.array("push_results"); c.element(); results++ {
			if Pushed(c.skip()) == 0 {
				continue
			}
			if stored++; results < len(targets) {
				items += targets[results].Items
			}
		}
		if results == len(targets) {
			return items
		}
		return stored
	})
}

// Retried counts the dead letter that a retry pushed again: one or none.
func Retried(reply []byte) int { return ifSuccessful(reply, "replayedAs", Pushed) }

// ifSuccessful applies count to one member of a reply whose success is true.
func ifSuccessful(reply []byte, member string, count func([]byte) int) int {
	var (
		c       cursor
		value   []byte
		success bool
	)
	c.start(reply)
	c.object("the reply")
	for key := []byte(nil); c.member(&key); {
		switch text := c.skip(); string(key) {
		case "success":
			success = string(text) == "true"
		case member:
			value = text
		}
	}
	if !success || value == nil {
		return 0
	}
	return count(value)
}

func storedPush(c *cursor) bool {
	push, stored := false, true
	c.object("a result")
	for key := []byte(nil); c.member(&key); {
		switch text := c.skip(); string(key) {
		case "type":
			push = string(text) == `"push"`
		case "success":
			stored = stored && string(text) == "true"
		case "duplicate":
			stored = stored && string(text) != "true"
		}
	}
	return push && stored
}
