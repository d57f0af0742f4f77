package identity

import (
	"github.com/dlclark/regexp2/v2"
)

// Pattern is a regular expression of a permission entry. As in RabbitMQ it is
// unanchored, and the empty one allows nothing.
type Pattern struct {
	text     string
	compiled *regexp2.Regexp
}

// ParsePattern compiles a pattern.
func ParsePattern(text string) (Pattern, error) {
	if text == "" {
		return Pattern{}, nil
	}
	compiled, err := regexp2.Compile(text)
	return Pattern{text: text, compiled: compiled}, err
}

// Matches reports whether the pattern allows a name.
func (p Pattern) Matches(name string) (bool, error) {
	if p.compiled == nil {
		return false, nil
	}
	return p.compiled.MatchString(name)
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
