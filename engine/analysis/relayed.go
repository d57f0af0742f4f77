package analysis

import (
	"context"
	"slices"
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// A list of the gateway has two records: the decision, and once the broker has
// answered, an outcome with the rows.

func relaysRows(route *engine.Route) bool {
	return route.Surface == input.Gateway && route.Takes(engine.FromRows)
}

// rowsUnder sorts the rows anew for the question in hand.
func (p *Policy) rowsUnder(rows *audit.Rows) *audit.Rows {
	var sorted audit.Rows
	for _, name := range slices.Concat(rows.Shown, rows.Hidden) {
		if p.DecideRelayed(&p.q, name, false).Allow {
			sorted.Shown = append(sorted.Shown, name)
		} else {
			sorted.Hidden = append(sorted.Hidden, name)
		}
	}
	return &sorted
}

// rowShifts finds the first row that the question in hand would no longer show, and the first that it now would.
func (p *Policy) rowShifts(before *audit.Rows) (shifts []shift) {
	first := func(names []string, effect Effect) {
		for _, name := range names {
			if row := p.DecideRelayed(&p.q, name, false); row.Allow == (effect == RowsAllowed) {
				shifts = append(shifts, shift{effect, &row.Verdict, rowName(engine.Row{Kind: input.Queue, Name: name})})
				return
			}
		}
	}
	first(before.Shown, RowsRefused)
	first(before.Hidden, RowsAllowed)
	return shifts
}

// maxAwaited is far more lists than are ever under way. Those that failed have no outcome.
const maxAwaited = 10_000

// await keeps a list that both policies allow until its rows come.
func (r *replayer) await(record *audit.Record) {
	if r.awaited == nil || len(r.awaited) >= maxAwaited {
		r.awaited = map[audit.ID]*audit.Record{}
	}
	r.awaited[record.ID] = record.Clone()
	r.gaps.rowless++
}

func (r *replayer) replayRows(outcome *audit.Record) error {
	record, rows := r.awaited[outcome.Of], outcome.Outcome.Rows
	if delete(r.awaited, outcome.Of); record == nil || rows == nil {
		return nil
	}
	r.gaps.rowless--
	d, err := r.dayOf(record.Basis.Value)
	if err != nil {
		return err
	}
	principal := principalOf(&record.Caller.Value, d.candidate.Directory)
	if r.options.Baseline != nil {
		baseline, err := r.baseline(d, record.Basis.Value)
		if err != nil {
			return err
		}
		if baseline.redo(&record.Entry, principal, nil) != nil {
			rows = baseline.rowsUnder(rows)
		}
	}
	d.candidate.redo(&record.Entry, principal, nil)
	return r.report(record, d.candidate.rowShifts(rows))
}

// longestList is how long after its decision the rows of a list are looked for.
const longestList = time.Hour

// relayedRows returns those of a decision, or nil if the log lacks them.
func (a *Archive) relayedRows(ctx context.Context, of *audit.Record) (rows []engine.Row, err error) {
	for record, err := range a.reader.Records(ctx, audit.Filter{Types: []audit.Type{audit.TypeOutcome}, ID: of.ID, Until: of.Time.Add(longestList)}) {
		if err != nil || record.Outcome.Rows == nil {
			return nil, err
		}
		rows = []engine.Row{}
		for _, name := range slices.Concat(record.Outcome.Rows.Shown, record.Outcome.Rows.Hidden) {
			rows = append(rows, engine.Row{Kind: input.Queue, Name: name})
		}
		break
	}
	return rows, nil
}
