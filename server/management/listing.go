package management

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// lists keeps each of a snapshot's lists ready to be filtered and sent.
type lists struct {
	vhosts    *list[*topology.Vhost]
	exchanges *list[*topology.Exchange]
	queues    *list[*topology.Queue]
	bindings  *list[*topology.Binding]
}

func newLists(extended bool) lists {
	return lists{
		vhosts: &list[*topology.Vhost]{
			of: "vhosts", encode: encodeVhost, same: (*topology.Vhost).SameSettings,
			names: func(v *topology.Vhost) engine.Row { return engine.Row{Vhost: v.Name} },
		},
		exchanges: &list[*topology.Exchange]{
			of: "exchanges", encode: encodeExchange, same: equal[topology.Exchange],
			names: func(e *topology.Exchange) engine.Row {
				return engine.Row{Vhost: e.Vhost, Kind: input.Exchange, Name: policyName(e.Name)}
			},
		},
		queues: &list[*topology.Queue]{
			of: "queues", encode: encodeQueue, same: equal[topology.Queue],
			names: func(q *topology.Queue) engine.Row { return engine.Row{Vhost: q.Vhost, Kind: input.Queue, Name: q.Name} },
		},
		bindings: &list[*topology.Binding]{
			of: "bindings", encode: bindingEncoder(extended), same: equal[topology.Binding],
			names: func(b *topology.Binding) engine.Row {
				return engine.Row{Vhost: b.Vhost, Kind: input.Kind(b.DestinationType), Name: b.Destination, Source: b.Source}
			},
		},
	}
}

func equal[T comparable](a, b *T) bool { return *a == *b }

type row[T any] interface {
	comparable
	Compare(T) int
}

// list follows one kind of row from snapshot to snapshot. A row is encoded
// again only when it changes. The catalog, and with it all that the engine
// remembers about who sees what, is replaced only when a name does.
type list[T row[T]] struct {
	of     string
	names  func(T) engine.Row
	encode func(T) []byte
	// same is asked about two rows of one name.
	same func(a, b T) bool

	// updating lets one request do the work that all are waiting for.
	updating sync.Mutex
	latest   atomic.Pointer[listing[T]]
}

// listing is one version of a list. Its three parts have the same row numbers.
type listing[T any] struct {
	rows    []T
	encoded [][]byte
	catalog *engine.Catalog
}

func (l *listing[T]) holds(rows []T) bool {
	return l != nil && len(l.rows) == len(rows) && (len(rows) == 0 || &l.rows[0] == &rows[0])
}

// at returns the listing of a snapshot's rows.
func (l *list[T]) at(rows []T) *listing[T] {
	if latest := l.latest.Load(); latest.holds(rows) {
		return latest
	}
	l.updating.Lock()
	defer l.updating.Unlock()
	latest := l.latest.Load()
	if latest.holds(rows) {
		return latest
	}
	if latest == nil {
		latest = &listing[T]{}
	}
	next := &listing[T]{rows: rows, encoded: l.encodeChanged(rows, latest), catalog: l.catalog(rows, latest.catalog)}
	l.latest.Store(next)
	return next
}

func (l *list[T]) encodeChanged(rows []T, old *listing[T]) [][]byte {
	encoded := make([][]byte, len(rows))
	known := 0
	for i, row := range rows {
		for known < len(old.rows) && old.rows[known] != row && old.rows[known].Compare(row) < 0 {
			known++
		}
		if known < len(old.rows) && (old.rows[known] == row || old.rows[known].Compare(row) == 0 && l.same(old.rows[known], row)) {
			encoded[i] = old.encoded[known]
			known++
		} else {
			encoded[i] = l.encode(row)
		}
	}
	return encoded
}

func (l *list[T]) catalog(rows []T, old *engine.Catalog) *engine.Catalog {
	if old != nil && slices.EqualFunc(rows, old.Rows(l.of), func(row T, names engine.Row) bool { return l.names(row) == names }) {
		return old
	}
	names := make([]engine.Row, len(rows))
	for i, row := range rows {
		names[i] = l.names(row)
	}
	return engine.NewCatalog(map[string][]engine.Row{l.of: names})
}

// ask adds a list to the request's question. only is as in [engine.List].
func ask[T row[T]](h *handler, l *list[T], rows []T, only []int32) {
	listing := l.at(rows)
	h.encoded = listing.encoded
	h.call.Lists = append(h.call.Lists, engine.List{Catalog: listing.catalog, Of: l.of, Only: only})
}

// shown picks the rows that the decision lets the caller see of a list that it was asked about.
func shown[T any](rows []T, list engine.List) []T {
	picked := make([]T, len(list.View.Shown))
	for i, index := range list.View.Shown {
		picked[i] = rows[index]
	}
	return picked
}
