package scan

// FilterQueues appends to dst the reply of GET resources/queues or GET
// status/queues without the rows whose queue keep refuses. The name is valid
// only during the call. A reply of another shape is an error, and then nothing
// of it may be shown.
func FilterQueues(dst, reply []byte, keep func(queue []byte) bool) ([]byte, error) {
	var c cursor
	c.start(reply)
	c.object("the reply")
	dst = append(dst, '{')
	for key := []byte(nil); c.member(&key); {
		if string(key) != "queues" {
			c.skip()
			continue
		}
		dst = filterRows(append(dst, `"queues":`...), &c, "name", keep)
	}
	return append(dst, '}'), c.finish()
}

// FilterGroups does the same for the reply of GET consumer-groups.
func FilterGroups(dst, reply []byte, keep func(queue []byte) bool) ([]byte, error) {
	var c cursor
	c.start(reply)
	dst = filterRows(dst, &c, "queueName", keep)
	return dst, c.finish()
}

func filterRows(dst []byte, c *cursor, nameKey string, keep func([]byte) bool) []byte {
	dst = append(dst, '[')
	for c.array("the list"); c.element(); {
		start, kept := c.pos, false
		c.object("a row")
		for key := []byte(nil); c.member(&key); {
			if string(key) == nameKey {
				kept = keep(c.str("a name"))
			} else {
				c.skip()
			}
		}
		if kept {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			dst = append(dst, c.text[start:c.pos]...)
		}
	}
	return append(dst, ']')
}
