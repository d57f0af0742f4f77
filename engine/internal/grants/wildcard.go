package grants

import "strings"

// wildcard reports whether text fits a pattern in which * stands for any run
// of characters. Casbin's own keyMatch ignores what follows a star.
func wildcard(text, pattern string) bool {
	prefix, rest, starred := strings.Cut(pattern, "*")
	if !starred {
		return text == pattern
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		var piece string
		if piece, rest, starred = strings.Cut(rest, "*"); !starred {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// ends returns the literal start and end of a pattern. Without a star, both are all of it.
func ends(pattern string) (prefix, suffix string) {
	prefix, _, _ = strings.Cut(pattern, "*")
	return prefix, pattern[strings.LastIndexByte(pattern, '*')+1:]
}

// example returns a text that starts with prefix and fits the pattern, if any does.
func example(pattern, prefix string) (string, bool) {
	text := strings.ReplaceAll(pattern, "*", "")
	if !strings.HasPrefix(pattern, prefix) {
		text = prefix + text
	}
	return text, wildcard(text, pattern)
}
