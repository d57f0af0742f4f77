package identity

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"
)

// Pattern is a regular expression of a permission entry. It matches as
// RabbitMQ's does: unanchored, by bytes, in PCRE's syntax, and the empty one
// allows nothing.
type Pattern struct {
	text string
	// backtracking can match every pattern. It sees each byte as the Latin-1
	// character of that number, as Erlang does.
	backtracking *regexp2.Regexp
	// linear is nil for a pattern that needs backtracking. It cannot time out,
	// but agrees with PCRE only on printable ASCII.
	linear *regexp.Regexp
}

const (
	matchAll        = ".*"
	maxPatternBytes = 64 << 10
	matchTimeout    = 250 * time.Millisecond
)

// ParsePattern compiles a pattern. It refuses the few PCRE features that it
// could not match alike.
func ParsePattern(text string) (Pattern, error) {
	if text == "" || text == matchAll {
		return Pattern{text: text}, nil
	}
	if len(text) > maxPatternBytes {
		return Pattern{}, fmt.Errorf("the pattern is longer than %d KiB", maxPatternBytes>>10)
	}
	translated, err := translatePCRE(text)
	if err != nil {
		return Pattern{}, fmt.Errorf("pattern %q: %w", text, err)
	}
	pattern := Pattern{text: text}
	if pattern.backtracking, err = regexp2.Compile(translated.text, regexp2.OptionMaintainCaptureOrder()); err != nil {
		// The library's message ends in the translation, which the user never wrote.
		if fault, ok := errors.AsType[*syntax.Error](err); ok {
			err = fmt.Errorf(fault.Code.String(), fault.Args...)
		}
		return Pattern{}, fmt.Errorf("pattern %q: %w", text, err)
	}
	pattern.backtracking.MatchTimeout = matchTimeout
	if !translated.numberedEscape {
		pattern.linear, _ = regexp.Compile(translated.text) // it fails for what needs backtracking
	}
	return pattern, nil
}

// Matches reports whether the pattern allows a name. It gives up with an error
// when backtracking takes too long or too much memory.
func (p Pattern) Matches(name string) (bool, error) {
	switch {
	case p.backtracking == nil:
		return p.text == matchAll, nil
	case !p.Backtracks(name):
		return p.linear.MatchString(name), nil
	}
	characters := make([]rune, len(name))
	for i := range len(name) {
		characters[i] = rune(name[i])
	}
	matched, err := p.backtracking.MatchRunes(characters)
	if err != nil {
		return false, fmt.Errorf("pattern %q: %w", p.text, err)
	}
	return matched, nil
}

// Backtracks reports whether matching a name could take long enough to fail.
func (p Pattern) Backtracks(name string) bool {
	return p.backtracking != nil && (p.linear == nil || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }))
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// MarshalText returns the pattern as it was written.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText compiles a pattern.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}
