package scan

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// The functions of this file check JSON's grammar without decoding. Each takes
// the offset at which its token starts and returns the offset just past it, or
// the complement (^offset, so negative) of the offset at which it went wrong.
// UTF-8 is checked apart, over the whole text, which is faster.

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080

	tooDeep = math.MinInt
)

// at returns the byte at i, or zero, which no token accepts, outside the text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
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

// skipValue may also return tooDeep. Payloads spend their time here, so it is
// one state machine that makes no call for a plain string or a bracket: twice
// as fast as recursive descent.
func skipValue(text []byte, i int) int {
	var (
		depth   int
		closer  byte           // the bracket that ends the innermost level
		closers [MaxDepth]byte // those of the levels around it
	)
value:
	switch c := at(text, i); c {
	case '"':
		if i = skipPlain(text, i+1); at(text, i) == '"' {
			i++
		} else if i = finishString(text, i); i < 0 {
			return i
		}
	case '{', '[':
		if depth >= MaxDepth {
			return tooDeep
		}
		closers[depth], closer = closer, c-'['+']'
		depth++
		if i = skipSpace(text, i+1); at(text, i) != closer {
			goto entry
		}
	case ' ', '\n', '\t', '\r':
		i++
		goto value
	case 't':
		i = skipWord(text, i, "true")
	case 'f':
		i = skipWord(text, i, "false")
	case 'n':
		i = skipWord(text, i, "null")
	default:
		i = skipNumber(text, i)
	}
	for depth > 0 && i >= 0 {
		switch at(text, i) {
		case ',':
			i++
			goto entry
		case closer:
			depth--
			closer = closers[depth]
		case ' ', '\n', '\t', '\r':
		default:
			return ^i
		}
		i++
	}
	return i
entry:
	if closer == ']' {
		goto value
	}
	if at(text, i) != '"' {
		if i = skipSpace(text, i); at(text, i) != '"' {
			return ^i
		}
	}
	if i = skipPlain(text, i+1); at(text, i) == '"' {
		i++
	} else if i = finishString(text, i); i < 0 {
		return i
	}
	if at(text, i) != ':' {
		if i = skipSpace(text, i); at(text, i) != ':' {
			return ^i
		}
	}
	i++
	goto value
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

// skipPlain passes over bytes that need no attention within a string, eight at
// a time. Near the end of the text it may stop early.
func skipPlain(text []byte, i int) int {
	for ; i <= len(text)-8; i += 8 {
		if found := specials(binary.LittleEndian.Uint64(text[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// finishString starts anywhere within a string, outside an escape.
func finishString(text []byte, i int) int {
	for {
		i = skipPlain(text, i)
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
