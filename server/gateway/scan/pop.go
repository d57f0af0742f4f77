package scan

import (
	"bytes"
	"math/bits"
)

const messagesKey = "messages"

var messagesMember = []byte(`"` + messagesKey + `":`)

// PopCounter counts the messages of a pop's reply as it streams by, in chunks
// cut anywhere and in constant memory. The zero value is ready.
type PopCounter struct {
	messages int
	depth    int
	inList   bool // within the top-level "messages" array
	inString bool
	escaped  bool // the next byte follows a backslash
	// The start of the last string at the top level, and its whole length.
	key    [len(messagesKey)]byte
	keyLen int
}

// Messages is the number of messages that have gone by whole.
func (p *PopCounter) Messages() int { return p.messages }

// Write takes the next chunk. It never fails.
func (p *PopCounter) Write(chunk []byte) (int, error) {
	p.feed(chunk)
	return len(chunk), nil
}

func (p *PopCounter) feed(chunk []byte) {
	i, stepTo := 0, 0
	if p.inString {
		i = p.passString(chunk, 0)
	}
	for i < len(chunk) {
		if p.depth == 1 && i >= stepTo {
			// Mostly the next bracket opens the messages, and the keys before it need no look.
			end, inString := skipToBracket(chunk, i)
			if stepTo = end + 1; !inString && at(chunk, end) == '[' && bytes.HasSuffix(chunk[i:end], messagesMember) {
				i, p.keyLen = end, copy(p.key[:], messagesKey)
			}
		} else if p.depth > 1 {
			var inString bool
			if i, inString = skipToBracket(chunk, i); inString {
				i = p.passString(chunk, i)
				continue
			} else if i == len(chunk) {
				return
			}
		}
		c := chunk[i]
		i++
		switch c {
		case '"':
			p.keyLen = 0
			i = p.passString(chunk, i)
		case '{', '[':
			if p.depth++; p.depth == 2 {
				p.inList = c == '[' && p.keyLen == len(messagesKey) && string(p.key[:]) == messagesKey
			}
		case '}', ']':
			if p.depth--; p.depth == 2 && p.inList {
				p.messages++
			}
		}
	}
}

// skipToBracket starts outside a string and stops at or before the next bracket,
// brace or backslash. It only counts the quotes, so short strings cost no branch.
func skipToBracket(text []byte, i int) (end int, inString bool) {
	const lows = highs - ones
	var quotes uint64
	for ; i <= len(text)-8; i += 8 {
		word := wordAt(text, i)
		other := word ^ '"'*ones
		found := ^(other&lows + lows | other) & highs
		// With bit 5 set, they all lie between the braces.
		folded := (word | 0x20*ones) & lows
		if stops := (folded + (0x80-'{')*ones) &^ (folded + (0x7f-'}')*ones) & highs; stops != 0 {
			quotes ^= found & (stops ^ (stops - 1))
			i += firstMarked(stops)
			break
		}
		quotes ^= found
	}
	return i, bits.OnesCount64(quotes)%2 == 1
}

// passString returns the offset past the string's closing quote, or the end of
// the chunk if the string goes on.
func (p *PopCounter) passString(chunk []byte, start int) int {
	i := start
	if p.escaped {
		i++
	}
	for i = skipPlain(chunk, i); i < len(chunk) && chunk[i] != '"'; i = skipPlain(chunk, i+1) {
		if chunk[i] == '\\' {
			i++
		}
	}
	p.inString, p.escaped = i >= len(chunk), i > len(chunk)
	if p.depth == 1 {
		text := chunk[start:min(i, len(chunk))]
		copy(p.key[min(p.keyLen, len(p.key)):], text)
		p.keyLen += len(text)
	}
	return min(i+1, len(chunk))
}
