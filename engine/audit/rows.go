package audit

import "strings"

// maxRowBytes keeps a tenant with very many queues from filling the disk by listing them.
const maxRowBytes = 32 << 10

// Rows are the distinct names in a list that the gateway relayed. They stand in
// the record, so that they expire with it: tenants choose them, and the archive is kept for ever.
type Rows struct {
	Shown  []string `json:"shown,omitempty"`
	Hidden []string `json:"hidden,omitempty"`
}

// RowCollector gathers the [Rows] of one list. The zero value is ready.
type RowCollector struct {
	rows  Rows
	seen  map[string]bool
	bytes int
}

// Add keeps a copy of a name.
func (c *RowCollector) Add(name string, shown bool) {
	if c.bytes > maxRowBytes || c.seen[name] {
		return
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	name = strings.Clone(name)
	c.seen[name], c.bytes = true, c.bytes+len(encodeValue(markBytes(name)))+len(",")
	if shown {
		c.rows.Shown = append(c.rows.Shown, name)
	} else {
		c.rows.Hidden = append(c.rows.Hidden, name)
	}
}

// Rows returns nil if the names are too many for a record.
func (c *RowCollector) Rows() *Rows {
	if c.bytes > maxRowBytes {
		return nil
	}
	return &c.rows
}
