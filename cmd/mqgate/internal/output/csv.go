package output

import (
	"encoding/csv"
	"strings"
)

// CSV writes rows that a spreadsheet takes as text and numbers, never as formulas.
type CSV struct {
	writer   *csv.Writer
	terminal bool
}

// CSV starts a file with a line of headings.
func (s *Stream) CSV(headings ...string) *CSV {
	file := &CSV{writer: csv.NewWriter(s), terminal: s.terminal}
	file.Row(headings...)
	return file
}

// Row adds a row. A field that would start a formula gets an apostrophe in front.
func (c *CSV) Row(fields ...string) {
	row := make([]string, len(fields))
	for i, field := range fields {
		if c.terminal {
			field = Safe(field)
		}
		if strings.IndexAny(strings.TrimLeft(field, " "), "=+-@\t\r\n") == 0 {
			field = "'" + field
		}
		row[i] = field
	}
	_ = c.writer.Write(row) // Flush reports it
}

// Flush prints the rows added so far. More may follow.
func (c *CSV) Flush() error {
	c.writer.Flush()
	return c.writer.Error()
}
