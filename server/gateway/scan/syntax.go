package scan

import (
	"encoding/binary"
	"math/bits"
)

// The functions of this file check JSON's grammar without decoding. Each takes
// the offset at which its token starts and returns the offset just past it, or
// the complement (^offset, so negative) of the offset at which it went wrong.
// UTF-8 is checked apart, over the whole text, which is faster.

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// at returns the byte at i, or zero, which no token accepts, outside the text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) { //nolint:gosec // A negative offset wraps to one outside the text.
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	for {
		c := at(text, i)
		if c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return i
		}
		i++
	}
}

// skipValue allows depth more levels of nesting.
func skipValue(text []byte, i, depth int) int {
	switch at(text, i) {
	case '"':
		return skipString(text, i)
	case '{':
		return skipObject(text, i, depth)
	case '[':
		return skipArray(text, i, depth)
	case 't':
		return skipWord(text, i, "true")
	case 'f':
		return skipWord(text, i, "false")
	case 'n':
		return skipWord(text, i, "null")
	default:
		return skipNumber(text, i)
	}
}

func skipObject(text []byte, i, depth int) int {
	if depth == 0 {
		return ^i
	}
	if i = skipSpace(text, i+1); at(text, i) == '}' {
		return i + 1
	}
	for {
		if at(text, i) != '"' {
			return ^i
		}
		if i = skipString(text, i); i < 0 {
			return i
		}
		if i = skipSpace(text, i); at(text, i) != ':' {
			return ^i
		}
		if i = skipValue(text, skipSpace(text, i+1), depth-1); i < 0 {
			return i
		}
		switch i = skipSpace(text, i); at(text, i) {
		case ',':
			i = skipSpace(text, i+1)
		case '}':
			return i + 1
		default:
			return ^i
		}
	}
}

func skipArray(text []byte, i, depth int) int {
	if depth == 0 {
		return ^i
	}
	if i = skipSpace(text, i+1); at(text, i) == ']' {
		return i + 1
	}
	for {
		if i = skipValue(text, i, depth-1); i < 0 {
			return i
		}
		switch i = skipSpace(text, i); at(text, i) {
		case ',':
			i = skipSpace(text, i+1)
		case ']':
			return i + 1
		default:
			return ^i
		}
	}
}

func skipWord(text []byte, i int, word string) int {
	if end := i + len(word); end <= len(text) && string(text[i:end]) == word {
		return end
	}
	return ^i
}

func skipNumber(text []byte, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if at(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = skipDigits(text, i)
	}
	return i
}

// skipDigits wants at least one.
func skipDigits(text []byte, i int) int {
	start := i
	for at(text, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}

// specials sets the high bit of the first byte of word that is a quote, a
// backslash or a control character, and of no byte before it.
func specials(word uint64) uint64 {
	// Flipping bit 1 swaps the quote with the space, next to the control characters.
	return (((word ^ 2*ones) - 0x21*ones) | ((word ^ '\\'*ones) - ones)) &^ word & highs
}

func skipString(text []byte, i int) int {
	for i++; ; {
		if i+8 <= len(text) {
			found := specials(binary.LittleEndian.Uint64(text[i:]))
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = skipEscape(text, i); i < 0 {
				return i
			}
		case c < ' ':
			return ^i
		default:
			i++
		}
	}
}

func skipEscape(text []byte, i int) int {
	switch at(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for digit := i + 2; digit < i+6; digit++ {
			if c := at(text, digit); c-'0' > 9 && (c|0x20)-'a' > 5 {
				return ^digit
			}
		}
		return i + 6
	default:
		return ^(i + 1)
	}
}
