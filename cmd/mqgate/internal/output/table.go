package output

import (
	"bufio"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Cell is a table's text with a style.
type Cell struct {
	Text  string
	Style Style
}

// Table prints rows in aligned columns, and makes their text [Safe]. It holds
// at most a thousand rows; columns of a longer table only ever widen.
type Table struct {
	stream *Stream
	widths []int
	right  map[int]bool
	rows   [][]Cell
}

const heldRows = 1000

// Table starts a table, with a line of headings if any are given.
func (s *Stream) Table(headings ...string) *Table {
	table := &Table{stream: s, right: make(map[int]bool)}
	if len(headings) > 0 {
		table.row(Strong, headings)
	}
	return table
}

// AlignRight is for columns of numbers. They count from 0.
func (t *Table) AlignRight(columns ...int) *Table {
	for _, column := range columns {
		t.right[column] = true
	}
	return t
}

// Row adds a row of plain text.
func (t *Table) Row(texts ...string) { t.row(Plain, texts) }

func (t *Table) row(style Style, texts []string) {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{text, style}
	}
	t.StyledRow(cells...)
}

// StyledRow adds a row whose cells have styles.
func (t *Table) StyledRow(cells ...Cell) {
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], displayWidth(cell.Text))
	}
	if t.rows = append(t.rows, cells); len(t.rows) == heldRows {
		_ = t.Flush() // the stream keeps the error for the last Flush
	}
}

// Flush prints the rows added so far. More may follow.
func (t *Table) Flush() error {
	buffered := bufio.NewWriter(t.stream)
	for _, cells := range t.rows {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			text, padding := t.stream.Paint(cell.Style, cell.Text), strings.Repeat(" ", t.widths[i]-displayWidth(cell.Text))
			if texts[i] = text + padding; t.right[i] {
				texts[i] = padding + text
			}
		}
		_, _ = buffered.WriteString(strings.TrimRight(strings.Join(texts, "  "), " ") + "\n")
	}
	t.rows = t.rows[:0]
	if err := buffered.Flush(); err != nil {
		return err
	}
	return t.stream.Err()
}

// displayWidth counts the columns that text takes once it is made [Safe].
func displayWidth(text string) int {
	columns := 0
	for _, r := range Safe(text) {
		if r <= unicode.MaxASCII {
			columns++
		} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns += 2
		} else if !unicode.In(r, unicode.Mn, unicode.Me) {
			columns++
		}
	}
	return columns
}
