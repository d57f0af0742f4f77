package management

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
)

// The query's columns and sort work on rows that are already filtered and
// encoded, so they can reveal nothing that the plain list would not.

func (h *handler) replyList(rows [][]byte) {
	h.sort(rows)
	h.answer(h.appendList(h.buffer(), rows))
}

func (h *handler) appendList(body []byte, rows [][]byte) []byte {
	columns, size := h.columns(), 2
	for i, row := range rows {
		rows[i] = columns.keep(row)
		size += len(rows[i]) + 1
	}
	body = append(slices.Grow(body, size), '[')
	for i, row := range rows {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, row...)
	}
	return append(body, ']')
}

// columns is the set of fields to keep, or nil for all.
type columns map[string]bool

func (h *handler) columns() columns {
	if !h.surface.options.Extended || h.call.Query == "" || h.query("columns") == "" {
		return nil
	}
	kept := columns{}
	for column := range strings.SplitSeq(h.query("columns"), ",") {
		field, _, _ := strings.Cut(column, ".") // RabbitMQ keeps all of b for b.c
		kept[strings.TrimSpace(field)] = true
	}
	return kept
}

func (c columns) keep(object []byte) []byte {
	if c == nil {
		return object
	}
	kept := []byte{'{'}
	for name, value := range topology.Value(object).Members() {
		if !c[name] {
			continue
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(append(strconv.AppendQuote(kept, name), ':'), value...)
	}
	return append(kept, '}')
}

func (h *handler) sort(rows [][]byte) {
	if !h.surface.options.Extended || h.call.Query == "" {
		return
	}
	if path := h.query("sort"); path != "" {
		sortBy(rows, strings.Split(path, "."))
	}
	if h.query("sort_reverse") == "true" {
		slices.Reverse(rows)
	}
}

// sortBy puts rows without the field first, then numbers, then all else by its text.
func sortBy(rows [][]byte, path []string) {
	type keyed struct {
		rank   int
		number float64
		text   string
		row    []byte
	}
	keys := make([]keyed, len(rows))
	for i, row := range rows {
		value := field(topology.Value(row), path...)
		if number, err := strconv.ParseFloat(string(value), 64); err == nil {
			keys[i] = keyed{rank: 1, number: number}
		} else if value != "" {
			keys[i] = keyed{rank: 2, text: value.Plain()}
		}
		keys[i].row = row
	}
	slices.SortStableFunc(keys, func(a, b keyed) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
	})
	for i, key := range keys {
		rows[i] = key.row
	}
}

// field returns the value at a path of names, or "".
func field(object topology.Value, path ...string) topology.Value {
	for name, value := range object.Members() {
		switch {
		case name != path[0]:
		case len(path) == 1:
			return value
		default:
			return field(value, path[1:]...)
		}
	}
	return ""
}
