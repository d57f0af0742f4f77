package grants

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// isHeading tells a title or a row of column names: it has nothing that a rule would.
func isHeading(row string) bool {
	words := strings.FieldsFunc(strings.ToLower(row), func(r rune) bool { return strings.ContainsRune(",;|\t \"", r) })
	return !slices.ContainsFunc(words, func(word string) bool {
		prefix, name, _ := strings.Cut(word, ":")
		return word == "allow" || word == "deny" || strings.Contains(word, "*") ||
			name != "" && slices.Contains(knownPrefixes, prefix)
	})
}

// split returns a row's cells, without the empty ones that spreadsheets pad it with.
func split(row string, buffer *bufio.Reader) ([]string, error) {
	row = tidy(row)
	buffer.Reset(strings.NewReader(row))
	reader := csv.NewReader(buffer)
	reader.Comma, reader.TrimLeadingSpace = separator(row), true
	cells, err := reader.Read()
	if fault, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, fmt.Errorf("column %d: %w", fault.Column, fault.Err)
	} else if err != nil {
		return nil, err
	}
	for i := range cells {
		if _, column := reader.FieldPos(i); column > len(row) || row[column-1] != '"' {
			cells[i] = strings.TrimSpace(cells[i])
		}
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for len(cells) > 0 && cells[0] == "" {
		cells = cells[1:]
	}
	return cells, nil
}

var quotedOrComment = regexp.MustCompile(`("(?:[^"]|"")*") *(?:#.*)?|\s#.*`)

// tidy drops what people type and CSV does not allow: spaces after a closing
// quote, and a comment at the end of a row.
func tidy(row string) string {
	if !strings.ContainsAny(row, `"#`) {
		return row
	}
	return quotedOrComment.ReplaceAllString(row, "$1")
}

// separator returns what follows the row's first cell.
func separator(row string) rune {
	if rest := strings.TrimLeft(row, "pgPG\" \t"); rest != "" && strings.ContainsRune(",;|", rune(rest[0])) {
		return rune(rest[0])
	}
	if i := strings.IndexAny(row, ",;\t"); i >= 0 {
		return rune(row[i])
	}
	return ','
}
