package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mqgate/mqgate/domain/source"
)

// Secret is a setting that never prints or marshals. The zero Secret is unset.
type Secret struct {
	// fmt calls no method on unexported fields, but prints a *string as an address.
	value *string
}

const redacted = "[redacted]"

// Reveal returns the secret, or "" if it is unset.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsSet reports whether the configuration gives this secret.
func (s Secret) IsSet() bool { return s.value != nil }

// Equal reports whether two secrets are the same. It is not for checking a login.
func (s Secret) Equal(other Secret) bool { return s.Reveal() == other.Reveal() }

// Format hides the secret from every fmt verb.
func (Secret) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, redacted) }

// MarshalText hides the secret from encoders and loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// SecretText returns the secret in a file's content: its text without the line
// break that editors and echo put at the end.
func SecretText(content []byte) (string, error) {
	text, err := source.Text(content)
	return strings.TrimRight(string(text), "\r\n"), err
}

// secret reads a setting that may also come as key_env or key_file. One that is
// set reveals "" only after a fault, or when it is kept elsewhere and the
// loader does not read such secrets.
func (s *section) secret(key string) Secret {
	envKey, fileKey := key+"_env", key+"_file"
	skip := s.loader.skipSecrets && key != s.loader.except
	var value string
	switch s.oneOf(key, envKey, fileKey) {
	case key:
		value = s.text(key, "")
	case envKey:
		value = s.secretFromEnvironment(envKey, skip)
	case fileKey:
		value = s.secretFromFile(fileKey, skip)
	default:
		return Secret{}
	}
	return Secret{&value}
}

// The error does not name the variable: a secret typed in its place would be printed.
func (s *section) secretFromEnvironment(key string, skip bool) string {
	name := s.text(key, "")
	if name == "" || skip {
		return ""
	}
	value := os.Getenv(name)
	if value == "" {
		s.fail(key, "the environment variable is empty or not set")
	}
	return value
}

func (s *section) secretFromFile(key string, skip bool) string {
	path := s.watchedPath(key)
	if path == "" || skip {
		return ""
	}
	content, err := readFile(path)
	if err != nil {
		s.fail(key, "%v", err)
		return ""
	}
	value, err := SecretText(content)
	if err != nil || value == "" {
		s.fail(key, "the file holds no text")
	}
	return value
}
