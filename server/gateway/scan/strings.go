package scan

import (
	"bytes"

	"github.com/segmentio/asm/ascii"
)

// shortRun is how far a string is read a word at a time. Beyond it, vector
// searches repay the cost of calling them.
const shortRun = 40

// specials sets the high bit of the first byte of word that is a quote, a
// backslash or a control character, and of no byte before it.
func specials(word uint64) uint64 {
	// Flipping bit 1 swaps the quote with the space, next to the control characters.
	return (((word ^ 2*ones) - 0x21*ones) | ((word ^ '\\'*ones) - ones)) &^ word & highs
}

// skipPlain passes over a short run of bytes that need no attention within a
// string. Near the end of the text it may stop early.
func skipPlain(text []byte, i int) int {
	for end := min(i+shortRun, len(text)-7); i < end; i += 8 {
		if found := specials(wordAt(text, i)); found != 0 {
			return i + firstMarked(found)
		}
	}
	return i
}

// finishString starts anywhere within a string, outside an escape.
func finishString(text []byte, i int) int {
	for {
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(text, i)
		case c < ' ':
			return ^i
		case len(text)-i < 8:
			i++ // Too near the end for a word, or for a search to pay.
		default:
			i = skipToQuote(text, i)
		}
		if i < 0 {
			return i
		}
		if c := at(text, i); c != '"' && c != '\\' {
			i = skipPlain(text, i)
		}
	}
}

// skipToQuote passes over text and escapes up to the next quote or control
// character, or just past a quote that is escaped.
func skipToQuote(text []byte, i int) int {
	end := len(text)
	if length := bytes.IndexByte(text[i:], '"'); length >= 0 {
		end = i + length
	}
	end = i + beforeControl(text[i:end])
	for 0 <= i && i < end {
		if text[i] != '\\' {
			length := bytes.IndexByte(text[i:end], '\\')
			if length < 0 {
				return end
			}
			i += length
		}
		i = skipEscape(text, i)
	}
	return i
}

// beforeControl counts the bytes before the first control character.
func beforeControl(text []byte) int {
	if ascii.ValidPrint(text) {
		return len(text)
	}
	controls := func(word uint64) uint64 { return (word - ' '*ones) &^ word }
	i := 0
	for ; i <= len(text)-32; i += 32 {
		block := text[i : i+32]
		if (controls(wordAt(block, 0))|controls(wordAt(block, 8))|controls(wordAt(block, 16))|controls(wordAt(block, 24)))&highs != 0 {
			break
		}
	}
	for i < len(text) && text[i] >= ' ' {
		i++
	}
	return i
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
