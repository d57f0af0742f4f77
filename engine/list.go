package engine

import (
	"context"
	"errors"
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
	catalog    uint64
	of         string
	caller     *caller
	route      *Route
	vhost      string
	effects    input.Effects
	routingKey string
	// moment is what the policy makes of the address and the time.
	moment string
}

const viewCacheBytes = 32 << 20

func newViewCache() *otter.Cache[viewKey, *View] {
	return otter.Must(&otter.Options[viewKey, *View]{
		MaximumWeight: viewCacheBytes,
		Weigher: func(key viewKey, view *View) uint32 {
			return uint32(1024 + len(key.vhost) + len(key.moment) + 4*cap(view.Shown))
		},
		Executor: func(upkeep func()) { upkeep() },
	})
}

// filter gives a list its view. It returns the request's decision, which turns
// into a refusal if the rows could not be decided.
func (s *State) filter(q *Question, list *List, allowed *Decision) *Decision {
	load := func(context.Context, viewKey) (*View, error) { return s.newView(q, list, allowed.verdict.Unfiltered) }
	var err error
	if list.Only == nil {
		// Requests that miss at the same time share one pass over the rows.
		list.View, err = s.views.Get(context.Background(), s.viewKey(q, list), otter.LoaderFunc[viewKey, *View](load))
	} else {
		list.View, err = load(context.Background(), viewKey{})
	}
	if undecided, ok := errors.AsType[undecidedRow](err); ok {
		return undecided.Decision
	} else if err != nil {
		return fault("the list could not be filtered: " + err.Error())
	}
	if list.View.failure != nil {
		return allowed.with(list.View.failure)
	}
	return allowed
}

func (s *State) viewKey(q *Question, list *List) viewKey {
	moment := s.Revision.rules.Moment(s.facts(q))
	return viewKey{list.Catalog.id, list.Of, q.scratch.caller, q.Route, strings.Clone(q.Vhost), q.Effects, strings.Clone(q.RoutingKey), moment}
}

// undecidedRow ends the filtering of a list with a row's refusal.
type undecidedRow struct{ *Decision }

func (undecidedRow) Error() string { return "a row could not be decided" }

func (s *State) newView(q *Question, list *List, unfiltered bool) (view *View, err error) {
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
	ahead := foresight{state: s, rows: rows}
	var limit deadline
	for i, index := range asked {
		if limit.passed(s, i, len(asked)) {
			return nil, undecidedRow{tooSlow()}
		}
		ahead.reach(q, asked, i)
		switch decision := s.DecideRow(q, rows[index]); {
		case decision.Allow:
			view.Shown = append(view.Shown, index)
		case decision.gaveUp():
			return nil, undecidedRow{decision}
		case decision.Refusal == PolicyError && view.failure == nil:
			view.failure = decision
		}
	}
	view.Hidden = len(asked) - len(view.Shown)
	return view, nil
}

// foresight has the policy look at a list's names many at a time, just before
// their rows are decided one by one. It changes no answer.
type foresight struct {
	state *State
	rows  []Row
	// reached is how many of the rows in question have been seen to.
	reached int
	names   []string
}

// Few enough that all their answers are still remembered when they are needed.
const namesAtOnce = 512

// reach sees to the run of like rows that starts at asked[from], unless that is done.
func (f *foresight) reach(q *Question, asked []int32, from int) {
	if from < f.reached {
		return
	}
	first := f.rows[asked[from]]
	f.names = f.names[:0]
	for _, index := range asked[from:min(from+namesAtOnce, len(asked))] {
		if row := &f.rows[index]; row.Vhost != first.Vhost || row.Kind != first.Kind {
			break
		}
		f.names = append(f.names, f.rows[index].Name)
	}
	if f.reached = from + len(f.names); first.Kind == "" {
		return
	}
	facts := f.state.facts(q)
	facts.Vhost, facts.Action, facts.Resource = first.Vhost, identity.Read, input.Resource{Kind: first.Kind, Permitted: true}
	if !f.state.Revision.rules.Foresee(facts, f.names) {
		f.reached = len(asked)
	}
}

// DecideRow answers whether a row shows in the question's list, without recording it.
func (s *State) DecideRow(q *Question, row Row) *Decision {
	object := Object{Action: identity.Read, Kind: row.Kind, Name: row.Name, Vhost: row.Vhost}
	decision := s.ask(q, q.Route, &object, listed)
	if decision.Allow && row.Source != "" {
		object.Kind, object.Name = input.Exchange, row.Source
		if source := s.ask(q, q.Route, &object, listed); !source.Allow {
			return source
		}
	}
	return decision
}
