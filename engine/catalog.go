package engine

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Row is a row of a list, as far as it bears on who may see it.
type Row struct {
	Vhost string
	// Kind and Name are the object, or a binding's destination. A row without a
	// Kind is a vhost.
	Kind input.Kind
	Name string
	// Source is the exchange that a binding starts from, which must be readable
	// too. It is "" in other rows, and for the default exchange.
	Source string
}

// Catalog is one version of the names that lists are made of. Views are
// remembered per catalog, so keep one for as long as the names stay the same.
type Catalog struct {
	id   uint64
	rows map[string][]Row

	// archiveMu guards version, which is "" until the names are archived.
	archiveMu sync.Mutex
	version   string
}

var catalogIDs atomic.Uint64

// NewCatalog takes over rows, which are keyed by what they are ("queues") and
// each sorted by vhost.
func NewCatalog(rows map[string][]Row) *Catalog {
	return &Catalog{id: catalogIDs.Add(1), rows: rows}
}

// Rows returns the rows of one sort, which the caller must not change.
func (c *Catalog) Rows(of string) []Row { return c.rows[of] }

// span returns the range of the rows in a vhost, or of all rows for "".
func span(rows []Row, vhost string) (from, to int) {
	if vhost == "" {
		return 0, len(rows)
	}
	from = sort.Search(len(rows), func(i int) bool { return rows[i].Vhost >= vhost })
	return from, sort.Search(len(rows), func(i int) bool { return rows[i].Vhost > vhost })
}

// archive returns the version under which the log keeps the catalog's names.
func (c *Catalog) archive(log *audit.Log) (version string, err error) {
	c.archiveMu.Lock()
	defer c.archiveMu.Unlock()
	if c.version == "" {
		if version, err = log.ArchiveNames(c.names()); err != nil {
			return "", err
		}
		c.version = version
	}
	return c.version, nil
}

// names writes each distinct row as "of/vhost/kind/name/source", escaped as a path is.
func (c *Catalog) names() []string {
	var names []string
	for of, rows := range c.rows {
		names = slices.Grow(names, len(rows))
		for _, row := range rows {
			names = append(names, of+"/"+url.PathEscape(row.Vhost)+"/"+string(row.Kind)+"/"+url.PathEscape(row.Name)+"/"+url.PathEscape(row.Source))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// OpenCatalog rebuilds a catalog from its archived names. Bindings with the
// same two ends come back as one row.
func OpenCatalog(names []string) (*Catalog, error) {
	rows := map[string][]Row{}
	for _, name := range names {
		parts := strings.Split(name, "/")
		if len(parts) != 5 {
			return nil, fmt.Errorf("archived name %q: want five parts", name)
		}
		for i := range parts {
			var err error
			if parts[i], err = url.PathUnescape(parts[i]); err != nil {
				return nil, fmt.Errorf("archived name %q: %w", name, err)
			}
		}
		rows[parts[0]] = append(rows[parts[0]], Row{Vhost: parts[1], Kind: input.Kind(parts[2]), Name: parts[3], Source: parts[4]})
	}
	for _, list := range rows {
		slices.SortStableFunc(list, func(a, b Row) int { return cmp.Compare(a.Vhost, b.Vhost) })
	}
	return NewCatalog(rows), nil
}
