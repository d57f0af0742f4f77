package engine

import (
	"net/netip"
	"strings"

	"github.com/maypok86/otter/v2"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

// List asks which of a catalog's rows the caller may see.
type List struct {
	Catalog *Catalog
	// Of picks the catalog's rows of one sort.
	Of string
	// Only, if not nil, are the indexes of the rows in question. Otherwise they
	// are those of the question's vhost, or all if it has none.
	Only []int32
	// View is the answer.
	View *View
}

// View is what one caller sees of a list. It is shared and must not be changed.
type View struct {
	// Shown are indexes into the catalog's rows, in their order.
	Shown  []int32
	Hidden int

	// failure is the first row's decision in which the policy failed, for the record.
	failure *Decision
}

type viewKey struct {
	catalog uint64
	of      string
	caller  *caller
	route   *Route
	vhost   string
	// These two are zero unless the policy reads them.
	address netip.Addr
	second  int64
}

const viewCacheBytes = 32 << 20

func newViewCache() *otter.Cache[viewKey, *View] {
	return otter.Must(&otter.Options[viewKey, *View]{
		MaximumWeight: viewCacheBytes,
		Weigher: func(key viewKey, view *View) uint32 {
			return uint32(1024 + len(key.vhost) + 4*cap(view.Shown))
		},
		Executor: func(upkeep func()) { upkeep() },
	})
}

// filter gives a list its view. It returns the request's decision, which turns
// into a refusal if the rows could not be decided.
func (s *State) filter(q *Question, list *List, allowed *Decision) *Decision {
	key, remember := s.viewKey(q, list), list.Only == nil
	if list.View = nil; remember {
		list.View, _ = s.views.GetIfPresent(key)
	}
	if list.View == nil {
		view, refusal := s.newView(q, list, allowed.verdict.Unfiltered)
		if refusal != nil {
			return refusal
		}
		if list.View = view; remember {
			key.vhost = strings.Clone(key.vhost)
			s.views.Set(key, view)
		}
	}
	if list.View.failure != nil {
		return allowed.with(list.View.failure)
	}
	return allowed
}

func (s *State) viewKey(q *Question, list *List) viewKey {
	key := viewKey{catalog: list.Catalog.id, of: list.Of, caller: q.scratch.caller, route: q.Route, vhost: q.Vhost}
	if s.Revision.ReadsAddress(q.Route.Surface) {
		key.address = q.ClientIP
	}
	if s.Revision.ReadsClock(q.Route.Surface) {
		key.second = q.Time.Unix()
	}
	return key
}

func (s *State) newView(q *Question, list *List, unfiltered bool) (view *View, refusal *Decision) {
	rows, asked := list.Catalog.rows[list.Of], list.Only
	if asked == nil {
		from, to := span(rows, q.Vhost)
		asked = make([]int32, to-from)
		for i := range asked {
			asked[i] = int32(from + i)
		}
	}
	if unfiltered {
		return &View{Shown: asked}, nil
	}
	view = &View{Shown: make([]int32, 0, len(asked))}
	for _, index := range asked {
		switch decision := s.DecideRow(q, rows[index]); {
		case decision.Allow:
			view.Shown = append(view.Shown, index)
		case decision.gaveUp():
			return nil, decision
		case decision.Refusal == PolicyError && view.failure == nil:
			view.failure = decision
		}
	}
	view.Hidden = len(asked) - len(view.Shown)
	return view, nil
}

// DecideRow answers whether a row shows in the question's list, without recording it.
func (s *State) DecideRow(q *Question, row Row) *Decision {
	object := Object{Action: identity.Read, Kind: row.Kind, Name: row.Name, Vhost: row.Vhost}
	decision := s.ask(q, q.Route, &object)
	if decision.Allow && row.Source != "" {
		object.Kind, object.Name = input.Exchange, row.Source
		if source := s.ask(q, q.Route, &object); !source.Allow {
			return source
		}
	}
	return decision
}
