package scan

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	vectorutf8 "github.com/segmentio/asm/utf8"
)

// MaxDepth is how many arrays and objects a payload, or any other value that
// is passed over, may nest.
const MaxDepth = 512

// Error says why a body was refused. Its text is fit for the client.
type Error struct {
	Offset int // in bytes from the start of the body
	Cause  string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (at byte %d)", e.Cause, e.Offset)
}

// cursor walks the parts of a text that matter and skips the others. Its first
// failure sticks and ends every loop, so callers check once, with finish.
type cursor struct {
	text    []byte
	pos     int    // always at a token, never at white space
	entered bool   // the last token opened an array or an object
	decoded []byte // holds the strings that had escapes
	err     *Error
}

func (c *cursor) start(text []byte) {
	c.text, c.pos, c.entered, c.decoded, c.err = text, skipSpace(text, 0), false, c.decoded[:0], nil
	if !vectorutf8.Valid(text) {
		c.pos = firstInvalidRune(text)
		c.failf("invalid JSON: the text is not UTF-8")
	}
}

func firstInvalidRune(text []byte) int {
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

func (c *cursor) finish() error {
	if c.pos < len(c.text) {
		c.unexpected()
	}
	if c.err != nil {
		return c.err
	}
	return nil
}

func (c *cursor) failf(format string, args ...any) {
	if c.err == nil {
		c.err = &Error{Offset: c.pos, Cause: fmt.Sprintf(format, args...)}
	}
	c.pos = len(c.text)
}

func (c *cursor) unexpected() {
	if c.pos >= len(c.text) {
		c.failf("invalid JSON: the text ends too soon")
		return
	}
	r, _ := utf8.DecodeRune(c.text[c.pos:])
	c.failf("invalid JSON: unexpected %q", r)
}

func (c *cursor) peek() byte { return at(c.text, c.pos) }

func (c *cursor) advance() { c.pos = skipSpace(c.text, c.pos+1) }

// take moves past a token that ends at end, a result of a skip function, and
// returns its text.
func (c *cursor) take(end int) []byte {
	if end < 0 {
		c.pos = ^end
		c.unexpected()
		return nil
	}
	token := c.text[c.pos:end]
	c.pos = skipSpace(c.text, end)
	return token
}

// skip passes over one value and returns its text.
func (c *cursor) skip() []byte {
	if c.peek() == '"' {
		return c.take(finishString(c.text, skipPlain(c.text, c.pos+1)))
	}
	end := skipValue(c.text, c.pos)
	if end == tooDeep {
		c.failf("a value is nested more than %d levels deep", MaxDepth)
		return nil
	}
	return c.take(end)
}

// null passes over the next value if it is null.
func (c *cursor) null() bool {
	return c.peek() == 'n' && c.skip() != nil
}

// want reports whether the next value, called what, starts with first.
func (c *cursor) want(first byte, what, kind string) bool {
	if c.peek() != first {
		c.wrongType(what, kind)
		return false
	}
	return true
}

func (c *cursor) wrongType(what, kind string) {
	start := c.pos
	if c.skip() != nil {
		c.pos = start
		c.failf("%s must be %s", what, kind)
	}
}

// object enters an object, whose members the caller reads while member is true.
func (c *cursor) object(what string) {
	if c.want('{', what, "an object") {
		c.advance()
		c.entered = true
	}
}

// array enters an array, whose elements the caller reads while element is true.
func (c *cursor) array(what string) {
	if c.want('[', what, "an array") {
		c.advance()
		c.entered = true
	}
}

func (c *cursor) element() bool { return c.more(']') }

// member moves to the next value of an object and stores its decoded key.
func (c *cursor) member(key *[]byte) bool {
	// Most keys are short and plain, with no white space around them.
	text, quote := c.text, c.pos
	if !c.entered {
		quote++
	}
	if at(text, quote) == '"' && (c.entered || at(text, c.pos) == ',') {
		if end := skipPlain(text, quote+1); at(text, end) == '"' && at(text, end+1) == ':' {
			*key, c.pos, c.entered = text[quote+1:end], skipSpace(text, end+2), false
			return true
		}
	}
	return c.anyMember(key)
}

func (c *cursor) anyMember(key *[]byte) bool {
	if !c.more('}') {
		return false
	}
	if c.peek() == '"' {
		if *key = c.unquote(); c.peek() == ':' {
			c.advance()
			return true
		}
	}
	c.unexpected()
	return false
}

func (c *cursor) more(closer byte) bool {
	first := c.entered
	c.entered = false
	switch next := c.peek(); {
	case c.err != nil:
		return false
	case next == closer:
		c.advance()
		return false
	case first:
		return true
	case next == ',':
		c.advance()
		return true
	default:
		c.unexpected()
		return false
	}
}

// str reads a string. The result is valid until the cursor starts again.
func (c *cursor) str(what string) []byte {
	if !c.want('"', what, "a string") {
		return nil
	}
	return c.unquote()
}

func (c *cursor) unquote() []byte {
	text, start := c.text, c.pos
	end := skipPlain(text, start+1)
	if at(text, end) == '"' {
		c.pos = skipSpace(text, end+1)
		return text[start+1 : end]
	}
	quoted := c.take(finishString(text, end))
	if quoted == nil {
		return nil
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	used := len(c.decoded)
	var err error
	if c.decoded, err = jsontext.AppendUnquote(c.decoded, quoted); err != nil {
		c.pos = start
		c.failf("a string holds half of a surrogate pair")
	}
	return c.decoded[used:]
}

// keySet records which inspected keys of one object have been read.
type keySet uint8

// once refuses a key that comes twice, since parsers disagree on which counts.
func (c *cursor) once(seen *keySet, bit keySet, key []byte) {
	if *seen&bit != 0 {
		c.failf("the key %q is repeated", key)
	}
	*seen |= bit
}
