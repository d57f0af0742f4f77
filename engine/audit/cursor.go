package audit

import (
	"encoding/json"
	"strconv"
	"strings"
)

// cursor reads fields in the order in which encode.go writes them. A field
// that is absent reads as empty. After a fault, failed is set and rest is empty.
type cursor struct {
	rest   string
	failed bool
	// opening is set before an object's first field, which has no comma.
	opening bool
}

func (c *cursor) fail() { c.rest, c.failed = "", true }

func (c *cursor) skip(key string) (found bool) {
	if c.opening {
		key = key[1:]
	}
	if c.rest, found = strings.CutPrefix(c.rest, key); found {
		c.opening = false
	}
	return found
}

func (c *cursor) expect(key string) {
	if !c.skip(key) {
		c.fail()
	}
}

// before takes everything up to a key, unread.
func (c *cursor) before(key string) string {
	// The search is quickest when it starts with a rare byte, so not with `,"`.
	const lead = 2
	for from := lead; from < len(c.rest); {
		i := strings.IndexByte(c.rest[from:], key[lead])
		if i < 0 {
			break
		}
		if start := from + i - lead; strings.HasPrefix(c.rest[start:], key) {
			taken := c.rest[:start]
			c.rest = c.rest[start:]
			return taken
		}
		from += i + 1
	}
	c.fail()
	return ""
}

func (c *cursor) take(n int) (taken string) {
	if n < 0 || n > len(c.rest) {
		c.fail()
		return ""
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *cursor) quoted() string {
	if !strings.HasPrefix(c.rest, `"`) {
		c.fail()
		return ""
	}
	end := 1
	for end < len(c.rest) && plain[c.rest[end]] {
		end++
	}
	if end < len(c.rest) && c.rest[end] == '"' {
		return c.take(end + 1)[1:end]
	}
	for ; end < len(c.rest) && c.rest[end] != '"'; end++ {
		if c.rest[end] == '\\' {
			end++
		}
	}
	var text string
	if json.Unmarshal([]byte(c.take(end+1)), &text) != nil {
		c.fail()
	}
	return unmarkBytes(text)
}

func (c *cursor) text(key string) string {
	if !c.skip(key) {
		return ""
	}
	return c.quoted()
}

func (c *cursor) flag(key string) bool {
	if !c.skip(key) || c.skip("false") {
		return false
	}
	c.expect("true")
	return true
}

func (c *cursor) number(key string) int {
	c.expect(key)
	n, err := strconv.Atoi(c.take(strings.IndexAny(c.rest, ",}")))
	if err != nil {
		c.fail()
	}
	return n
}

// array calls element for each one of an array that is not empty.
func (c *cursor) array(key string, element func()) {
	if !c.skip(key) {
		return
	}
	c.expect("[")
	for element(); c.skip(","); {
		element()
	}
	c.expect("]")
}

// texts never returns nil, as a policy's input has no null.
func (c *cursor) texts(key string) []string {
	list := []string{}
	c.array(key, func() { list = append(list, c.quoted()) })
	return list
}
