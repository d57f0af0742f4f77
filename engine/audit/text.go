package audit

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A byte that JSON cannot carry (invalid UTF-8) or that its readers refuse
// (NUL) is stored as byteMark and two hex digits. So are the three bytes of a
// byteMark that really stood there, which makes the mapping reversible.
const byteMark = "\uFFFD"

// plain holds the bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// appendString appends s as a JSON string that holds no control character.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		if !plain[s[i]] {
			return append(appendEscaped(b, markBytes(s)), '"')
		}
	}
	return append(append(b, s...), '"')
}

func appendEscaped(b []byte, s string) []byte {
	for _, r := range s {
		if r == '"' || r == '\\' {
			b = append(b, '\\')
		}
		b = appendHarmless(b, r)
	}
	return b
}

// AppendJSON appends a JSON text with DEL and the C1 controls escaped, which
// JSON lets stand and terminals obey.
func AppendJSON(b, text []byte) []byte {
	for _, r := range string(text) {
		if r <= '~' {
			b = append(b, byte(r))
		} else {
			b = appendHarmless(b, r)
		}
	}
	return b
}

// appendHarmless appends a character of a JSON text, escaped if it could steer a terminal or end a line.
func appendHarmless(b []byte, r rune) []byte {
	if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
		return hex.AppendEncode(append(b, `\u`...), []byte{byte(r >> 8), byte(r)})
	}
	return utf8.AppendRune(b, r)
}

// markBytes turns any bytes into text that survives every JSON reader.
func markBytes(s string) string {
	if !strings.ContainsRune(s, utf8.RuneError) && strings.IndexByte(s, 0) < 0 {
		return s
	}
	var marked []byte
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError || r == 0 {
			marked, size = hex.AppendEncode(append(marked, byteMark...), []byte{s[0]}), 1
		} else {
			marked = append(marked, s[:size]...)
		}
		s = s[size:]
	}
	return string(marked)
}

// unmarkBytes undoes markBytes.
func unmarkBytes(s string) string {
	var raw []byte
	for {
		before, after, found := strings.Cut(s, byteMark)
		if !found || len(after) < 2 {
			return string(append(raw, s...))
		}
		raw, _ = hex.AppendDecode(append(raw, before...), []byte(after[:2]))
		s = after[2:]
	}
}

func mapStrings(list []string, convert func(string) string) []string {
	converted := make([]string, len(list))
	for i, s := range list {
		converted[i] = convert(s)
	}
	return converted
}
