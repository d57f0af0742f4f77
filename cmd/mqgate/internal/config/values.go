package config

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
)

// text reads a string. An empty one is a fault: it is what a template leaves
// when a variable is missing, and must not pass for "use the default".
func (s *section) text(key, fallback string) string {
	value := s.typed(key, "text in quotes", document.String)
	if value == nil {
		return fallback
	}
	if value.Text == "" {
		s.fail(key, "is empty")
	}
	return value.Text
}

// label reads a name that goes into grants, logs and headers.
func (s *section) label(key string) string {
	name := s.text(key, "")
	s.checkLabel(s.table.Get(key), key, name)
	return name
}

func (s *section) checkLabel(at *document.Value, key, name string) {
	if err := labelFault(name); err != nil {
		s.failAt(at, key, "%v", err)
	}
}

func labelFault(name string) error {
	const maxBytes = 255
	switch {
	case len(name) > maxBytes:
		return fmt.Errorf("a name is longer than %d bytes", maxBytes)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q has a control character", name)
	case strings.TrimSpace(name) != name:
		return fmt.Errorf("%q starts or ends with a space", name)
	}
	return nil
}

// list reads a list of names, without repeats. If allowed is given, each is one of those.
func (s *section) list(key string, allowed ...string) []string {
	elements := s.elements(key, `a list of names, as in ["a", "b"]`, document.String)
	if len(elements) == 0 {
		return nil
	}
	names, seen := make([]string, 0, len(elements)), make(map[string]bool)
	for _, element := range elements {
		switch name := element.Text; {
		case allowed != nil && !slices.Contains(allowed, name):
			s.failAt(element, key, "%q: want %s", name, alternatives(allowed))
		case name == "":
			s.failAt(element, key, "has an empty name")
		case !seen[name]:
			s.checkLabel(element, key, name)
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

// choice reads one of some words. The first is the default.
func (s *section) choice(key string, allowed ...string) string {
	word := s.text(key, allowed[0])
	if word != "" && !slices.Contains(allowed, word) {
		s.fail(key, "%q: want %s", word, alternatives(allowed))
	}
	return word
}

func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func (s *section) boolean(key string, fallback bool) bool {
	if value := s.typed(key, "true or false without quotes", document.Bool); value != nil {
		return value.Text == "true"
	}
	return fallback
}

func (s *section) integer(key string, fallback, least, most int64) int64 {
	if value := s.typed(key, "a whole number", document.Integer); value != nil {
		return s.integerWithin(value, key, least, most)
	}
	return fallback
}

func (s *section) integerWithin(value *document.Value, key string, least, most int64) int64 {
	number, err := strconv.ParseInt(value.Text, 0, 64)
	switch {
	case number < least:
		s.failAt(value, key, "%s is less than %d", value.Text, least)
	case err != nil || number > most:
		s.failAt(value, key, "%s is more than %d", value.Text, most)
	}
	return number
}

// rate reads a number above zero, and gives 0 if it is left out.
func (s *section) rate(key string) float64 {
	const least, most = 1e-6, 1e9
	value := s.typed(key, "a number", document.Integer, document.Float)
	if value == nil {
		return 0
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(value.Text, "_", ""), 64)
	if err != nil || math.IsNaN(number) || number < least || number > most {
		s.fail(key, "%s: want a number from 0.000001 to 1_000_000_000, or leave it out for no limit", value.Text)
		return 0
	}
	return number
}

// ParseDuration reads a length of time such as "90s" or "1h30m", or whole days such as "30d".
func ParseDuration(text string) (time.Duration, error) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	} else if duration, err := time.ParseDuration(text); err == nil {
		return duration, nil
	}
	return 0, errors.New(`want a length of time such as "500ms", "90s", "12h" or "30d"`)
}

func (s *section) duration(key string, fallback, least time.Duration) time.Duration {
	value := s.typed(key, `a length of time with its unit, as in "90s"`, document.String)
	if value == nil {
		return fallback
	}
	duration, err := ParseDuration(value.Text)
	if err != nil {
		s.fail(key, "%q: %v", value.Text, err)
	} else if duration < least {
		s.fail(key, "%q is less than %v", value.Text, least)
	}
	return duration
}

// ParseTime reads a moment with its offset, or a date, which means its start in UTC.
func ParseTime(text string) (time.Time, error) {
	var parsed struct{ At any }
	if !strings.ContainsAny(text, "#\n") && toml.Unmarshal([]byte("at="+text), &parsed) == nil {
		var moment time.Time
		switch at := parsed.At.(type) {
		case time.Time:
			moment = at.UTC()
		case toml.LocalDate:
			moment = at.AsTime(time.UTC)
		}
		// The zero time would stand for "never", and JSON has no years past 9999.
		if year := moment.Year(); year >= 1970 && year <= 9999 {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("want a date such as 2030-01-31, or a time with its offset such as 2030-01-31T18:00:00Z")
}

// ParsePast reads what [ParseTime] does, or how long ago.
func ParsePast(text string) (time.Time, error) {
	if age, err := ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	moment, err := ParseTime(text)
	if err != nil {
		return moment, fmt.Errorf("%q: want how long ago (2h, 7d), a date in UTC (2027-01-31) or a time with its offset (2027-01-31T09:00:00+01:00)", text)
	}
	return moment, nil
}

func (s *section) moment(key string) time.Time {
	value := s.typed(key, "a date or time", document.Time, document.String)
	if value == nil {
		return time.Time{}
	}
	moment, err := ParseTime(value.Text)
	if err != nil {
		s.fail(key, "%q: %v", value.Text, err)
	}
	return moment
}

// path reads a path relative to the file that names it.
func (s *section) path(key, fallback string) string {
	path := s.text(key, fallback)
	if path == "" {
		return ""
	}
	return resolve(s.file.dir, path)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// watchedPath reads the path of a file whose change calls for a reload.
func (s *section) watchedPath(key string) string {
	path := s.path(key, "")
	if path != "" {
		s.loader.config.Sources.Files = append(s.loader.config.Sources.Files, path)
	}
	return path
}

// url reads an address that holds no password. Errors do not quote it, in case it does.
func (s *section) url(key string, schemes ...string) string {
	text := s.text(key, "")
	if text == "" {
		return ""
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Hostname() == "":
		s.fail(key, "want a URL with a host and the scheme %s", alternatives(schemes))
	case parsed.User != nil:
		s.fail(key, "a user name or password does not belong in this URL")
	case parsed.Port() != "" && !validPort(parsed.Port()):
		s.fail(key, "the port is more than 65535")
	default:
		return text
	}
	return ""
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

// secretURL reads an address that may hold a password.
func (s *section) secretURL(key string, schemes ...string) Secret {
	secret := s.secret(key)
	if text := secret.Reveal(); text != "" {
		scheme, rest, found := strings.Cut(text, "://")
		if !found || !slices.Contains(schemes, scheme) {
			s.fail(key, "want a URL with the scheme %s", alternatives(schemes))
		} else if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "/?#@") {
			// Part of the password would pass for a host or a path, and errors print those.
			s.fail(key, "write / ? # and @ in a name or password as %%2F %%3F %%23 and %%40")
		}
	}
	return secret
}
