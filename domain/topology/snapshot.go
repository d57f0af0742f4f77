package topology

import (
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
)

// Objects is a set of vhosts, exchanges, queues and bindings.
type Objects struct {
	Vhosts    []*Vhost
	Exchanges []*Exchange
	Queues    []*Queue
	Bindings  []*Binding
}

// Len counts the objects of all kinds.
func (o Objects) Len() int { return len(o.Vhosts) + len(o.Exchanges) + len(o.Queues) + len(o.Bindings) }

// Cluster is what a broker says about itself.
type Cluster struct {
	Name          string
	ExchangeTypes []ExchangeType
	Connections   Count
	Channels      Count
}

// ExchangeType is a type of exchange that a broker offers.
type ExchangeType struct {
	Name        string
	Description string
}

// Snapshot is a broker's whole topology at one moment, as RabbitMQ lists it:
// with the pre-declared exchanges and the default exchange's bindings. Each
// list is sorted by its rows' Compare. Nothing in it ever changes.
type Snapshot struct {
	Objects
	Cluster Cluster

	byDestination func() []int
	// searches counts the calls of BindingsTo.
	searches atomic.Int64
}

// NewSnapshot sorts objects and takes them over.
func NewSnapshot(cluster Cluster, objects Objects) *Snapshot {
	objects.sort()
	return sortedSnapshot(cluster, objects)
}

func sortedSnapshot(cluster Cluster, objects Objects) *Snapshot {
	s := &Snapshot{Objects: objects, Cluster: cluster}
	s.byDestination = sync.OnceValue(s.orderByDestination)
	return s
}

func (o Objects) sort() {
	slices.SortFunc(o.Vhosts, (*Vhost).Compare)
	slices.SortFunc(o.Exchanges, (*Exchange).Compare)
	slices.SortFunc(o.Queues, (*Queue).Compare)
	slices.SortFunc(o.Bindings, (*Binding).Compare)
}

// With returns the snapshot after a change, sharing every other row with s. An
// added object replaces one of the same name. It sorts both arguments in place.
func (s *Snapshot) With(added, removed Objects) *Snapshot {
	added.sort()
	removed.sort()
	return sortedSnapshot(s.Cluster, Objects{
		Vhosts:    merge(s.Vhosts, added.Vhosts, removed.Vhosts),
		Exchanges: merge(s.Exchanges, added.Exchanges, removed.Exchanges),
		Queues:    merge(s.Queues, added.Queues, removed.Queues),
		Bindings:  merge(s.Bindings, added.Bindings, removed.Bindings),
	})
}

// Vhost returns the vhost of that name, or nil.
func (s *Snapshot) Vhost(name string) *Vhost { return find(s.Vhosts, &Vhost{Name: name}) }

// Queue returns the queue of that name, or nil.
func (s *Snapshot) Queue(vhost, name string) *Queue {
	return find(s.Queues, &Queue{Vhost: vhost, Name: name})
}

// Exchange returns the exchange of that name, or nil.
func (s *Snapshot) Exchange(vhost, name string) *Exchange {
	return find(s.Exchanges, &Exchange{Vhost: vhost, Name: name})
}

// Has reports whether a queue or exchange exists.
func (s *Snapshot) Has(vhost string, kind Kind, name string) bool {
	if kind == KindQueue {
		return s.Queue(vhost, name) != nil
	}
	return s.Exchange(vhost, name) != nil
}

// Binding returns the snapshot's own copy of a binding, or nil.
func (s *Snapshot) Binding(binding *Binding) *Binding { return find(s.Bindings, binding) }

// Span is the rows of a list from Start up to, but not including, End.
type Span struct{ Start, End int }

// Cut returns the rows that a span stands for.
func Cut[T any](rows []T, span Span) []T { return rows[span.Start:span.End:span.End] }

// QueuesIn locates a vhost's queues.
func (s *Snapshot) QueuesIn(vhost string) Span {
	return locate(s.Queues, func(q *Queue) int { return strings.Compare(q.Vhost, vhost) })
}

// ExchangesIn locates a vhost's exchanges.
func (s *Snapshot) ExchangesIn(vhost string) Span {
	return locate(s.Exchanges, func(e *Exchange) int { return strings.Compare(e.Vhost, vhost) })
}

// BindingsIn locates a vhost's bindings.
func (s *Snapshot) BindingsIn(vhost string) Span {
	return locate(s.Bindings, func(b *Binding) int { return strings.Compare(b.Vhost, vhost) })
}

// BindingsFrom locates the bindings whose source is an exchange.
func (s *Snapshot) BindingsFrom(vhost, exchange string) Span {
	return locate(s.Bindings, func(b *Binding) int { return compareNames(b.Vhost, b.Source, vhost, exchange) })
}

// BindingsBetween returns the bindings with the same two ends as like.
func (s *Snapshot) BindingsBetween(like *Binding) []*Binding {
	from := Cut(s.Bindings, s.BindingsFrom(like.Vhost, like.Source))
	return Cut(from, locate(from, func(b *Binding) int { return compareDestinations(b, like) }))
}

// BindingsTo gives the row numbers, rising, of the bindings that lead to a
// queue or exchange. The caller must not change them.
func (s *Snapshot) BindingsTo(vhost string, kind Kind, name string) []int {
	wanted := &Binding{Vhost: vhost, DestinationType: kind, Destination: name}
	if s.searches.Load() < searchesBeforeIndex {
		s.searches.Add(1)
		return s.scanBindingsTo(wanted)
	}
	rows := s.byDestination()
	return Cut(rows, locate(rows, func(row int) int { return compareDestinations(s.Bindings[row], wanted) }))
}

// Sorting costs as much as some dozens of scans, and the snapshot between two
// deletions is searched only once.
const searchesBeforeIndex = 32

func (s *Snapshot) scanBindingsTo(wanted *Binding) (rows []int) {
	for span := s.BindingsIn(wanted.Vhost); span.Start < span.End; span.Start++ {
		if b := s.Bindings[span.Start]; b.Destination == wanted.Destination && b.DestinationType == wanted.DestinationType {
			rows = append(rows, span.Start)
		}
	}
	return rows
}

func (s *Snapshot) orderByDestination() []int {
	rows := make([]int, len(s.Bindings))
	for i := range rows {
		rows[i] = i
	}
	slices.SortFunc(rows, func(a, b int) int {
		if order := compareDestinations(s.Bindings[a], s.Bindings[b]); order != 0 {
			return order
		}
		return a - b
	})
	return rows
}

func compareDestinations(a, b *Binding) int {
	if order := compareNames(a.Vhost, a.Destination, b.Vhost, b.Destination); order != 0 {
		return order
	}
	return strings.Compare(string(a.DestinationType), string(b.DestinationType))
}

type ordered[T any] interface{ Compare(T) int }

func find[T ordered[T]](rows []T, wanted T) (found T) {
	if i, ok := slices.BinarySearchFunc(rows, wanted, T.Compare); ok {
		return rows[i]
	}
	return found
}

// locate finds the run of sorted rows for which order gives 0.
func locate[T any](rows []T, order func(T) int) Span {
	return Span{
		Start: sort.Search(len(rows), func(i int) bool { return order(rows[i]) >= 0 }),
		End:   sort.Search(len(rows), func(i int) bool { return order(rows[i]) > 0 }),
	}
}

func merge[T ordered[T]](rows, added, removed []T) []T {
	return splice(splice(rows, removed, false), added, true)
}

// splice copies sorted rows without those that have the name of a change, and
// with the changes themselves if insert is set.
func splice[T ordered[T]](rows, changes []T, insert bool) []T {
	if len(changes) == 0 {
		return rows
	}
	spliced := make([]T, 0, len(rows)+len(changes))
	for _, change := range changes {
		i, found := slices.BinarySearchFunc(rows, change, T.Compare)
		spliced, rows = append(spliced, rows[:i]...), rows[i:]
		if found {
			rows = rows[1:]
		}
		if insert {
			spliced = append(spliced, change)
		}
	}
	return append(spliced, rows...)
}
