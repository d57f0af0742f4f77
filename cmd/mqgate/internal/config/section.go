package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/source"
)

// section reads one table. A fault is noted with the loader and reading goes
// on, so that one run reports them all. The keys that its reader asks for are
// the known ones: [section.close] refuses the rest.
type section struct {
	loader *loader
	file   *file
	// name is the table's dotted path, "" at the top of a file.
	name string
	// table is nil for a section that the file leaves out.
	table *document.Value
	known []string
}

func (s *section) get(key string) *document.Value {
	if !slices.Contains(s.known, key) {
		s.known = append(s.known, key)
	}
	return s.table.Get(key)
}

func (s *section) has(key string) bool { return s.get(key) != nil }

// typed returns a key's value if it is there and of one of the kinds.
func (s *section) typed(key, want string, kinds ...document.Kind) *document.Value {
	value := s.get(key)
	if value != nil && !slices.Contains(kinds, value.Kind) {
		s.fail(key, "want %s, not %s", want, value.Kind)
		return nil
	}
	return value
}

// elements returns a list's elements if all are of one kind.
func (s *section) elements(key, want string, kind document.Kind) []*document.Value {
	list := s.typed(key, want, document.Array)
	if list == nil {
		return nil
	}
	for _, element := range list.Items {
		if element.Kind != kind {
			s.failAt(element, key, "want %s, but one is %s", want, element.Kind)
			return nil
		}
	}
	return list.Items
}

func (s *section) child(name string, table *document.Value) *section {
	return &section{loader: s.loader, file: s.file, name: name, table: table, known: make([]string, 0, 8)}
}

// section returns a table within this one. The caller closes it.
func (s *section) section(key string) *section {
	name := s.qualified(key)
	return s.child(name, s.typed(key, "a section, as in ["+name+"]", document.Table))
}

// each reads every table of a list.
func (s *section) each(key string, read func(*section)) {
	name := s.qualified(key)
	for _, table := range s.elements(key, "a list of entries, as in [["+name+"]]", document.Table) {
		entry := s.child(name, table)
		read(entry)
		entry.close()
	}
}

func (s *section) require(keys ...string) {
	for _, key := range keys {
		if !s.has(key) {
			s.fail(key, "is missing")
		}
	}
}

// oneOf returns the one of some rival keys that is set, or "".
func (s *section) oneOf(keys ...string) string {
	chosen := ""
	for _, key := range keys {
		switch {
		case !s.has(key):
		case chosen == "":
			chosen = key
		default:
			s.fail(key, "%s is set too: keep one of them", chosen)
		}
	}
	return chosen
}

func (s *section) close() {
	s.loader.vocabulary[s.name] = s.known
	if s.table == nil {
		return
	}
	for _, value := range s.table.Items {
		if !slices.Contains(s.known, value.Key) && !s.loader.gaveUp() {
			s.loader.fail(s.file.at(value).Errorf("unknown setting %q%s", s.qualified(value.Key), s.advice(value.Key)))
		}
	}
}

func (s *section) advice(unknown string) string {
	const maxTypos, maxLength = 2, 64
	nearest, fewest := "", maxTypos+1
	for _, key := range s.known {
		if typos := levenshtein.ComputeDistance(strings.ToLower(unknown[:min(len(unknown), maxLength)]), key); typos < fewest {
			nearest, fewest = key, typos
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf(": did you mean %q?", nearest)
	case s.name != "" && slices.Contains(s.loader.top.known, unknown):
		return ": it belongs above the first section of the main file"
	case s.name == "" && s.file != s.loader.top.file:
		return ": an included file holds only users, plans, tenants and keys"
	}
	return ""
}

func (s *section) qualified(key string) string {
	if s.name == "" {
		return key
	}
	return s.name + "." + key
}

// at is the line of a key, or of the section if the key is left out.
func (s *section) at(key string) source.Position {
	if value := s.table.Get(key); value != nil {
		return s.file.at(value)
	}
	return s.file.at(s.table)
}

func (s *section) fail(key, format string, args ...any) {
	s.loader.fail(s.errorAt(s.at(key), key, format, args...))
}

func (s *section) failAt(value *document.Value, key, format string, args ...any) {
	s.loader.fail(s.errorAt(s.file.at(value), key, format, args...))
}

func (s *section) warn(key, format string, args ...any) {
	s.loader.config.Warnings = append(s.loader.config.Warnings, s.errorAt(s.at(key), key, format, args...))
}

func (s *section) errorAt(position source.Position, key, format string, args ...any) error {
	return position.Errorf("%s: %s", s.qualified(key), fmt.Sprintf(format, args...))
}
