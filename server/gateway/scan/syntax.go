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

func wordAt(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8]) }

// firstMarked is the offset of the first byte of a word whose high bit is set, or eight.
func firstMarked(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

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
// one state machine that makes no call for a short string or a bracket: twice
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
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		if i = skipSomeDigits(text, i); at(text, i) != ',' {
			i = finishNumber(text, i)
		}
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
	switch first := at(text, i); {
	case !isDigit(first):
		return ^i
	case first == '0' && isDigit(at(text, i+1)):
		return i + 1 // No digit may follow a leading zero, so the caller refuses the next.
	default:
		return finishNumber(text, i+1)
	}
}

// finishNumber starts at or just after any digit of a number's whole part.
func finishNumber(text []byte, i int) int {
	if i = skipDigits(text, i); at(text, i) == '.' {
		if i++; !isDigit(at(text, i)) {
			return ^i
		}
		i = skipDigits(text, skipSomeDigits(text, i))
	}
	if at(text, i)|0x20 != 'e' {
		return i
	}
	if i++; at(text, i) == '+' || at(text, i) == '-' {
		i++
	}
	if !isDigit(at(text, i)) {
		return ^i
	}
	return skipDigits(text, i)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func skipDigits(text []byte, i int) int {
	for isDigit(at(text, i)) {
		i++
	}
	return i
}

// skipSomeDigits passes over up to eight digits, with no branch on how many there are.
func skipSomeDigits(text []byte, i int) int {
	if i > len(text)-8 {
		return i
	}
	word := wordAt(text, i)
	return i + firstMarked(((word-'0'*ones)|(word+(0x7f-'9')*ones))&highs)
}
