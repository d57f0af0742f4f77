package analysis

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// A list of the gateway has two records: the decision, and once the broker has
// answered, an outcome with the rows.

func relaysRows(route *engine.Route) bool {
	return route != nil && route.Surface == input.Gateway && route.Takes(engine.FromRows)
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
	began := time.Now()
	for _, sort := range []struct {
		names  []string
		effect Effect
	}{{before.Shown, RowsRefused}, {before.Hidden, RowsAllowed}} {
		for _, name := range sort.names {
			if row := p.DecideRelayed(&p.q, name, false); row.Allow == (sort.effect == RowsAllowed) {
				shifts = append(shifts, shift{sort.effect, &row.Verdict, queueRow(name)})
				break
			}
			if time.Since(began) > engine.RelayPatience {
				return []shift{{NowRefused, &audit.Verdict{Refusal: engine.PolicyError, Reasons: []string{"its rows take too long to decide"}}, ""}}
			}
		}
	}
	return shifts
}

func queueRow(name string) string { return rowName(engine.Row{Kind: input.Queue, Name: name}) }

// maxAwaited is far more lists than are ever under way. Those that failed have no outcome.
const maxAwaited = 10_000

// awaitRows keeps a list that both policies allow until its rows come. It is a
// list if either filters it: a candidate that no longer does shows every row.
func (r *replayer) awaitRows(d *day, record *audit.Record) error {
	route := &record.Route.Value
	if route.Surface != input.Gateway || record.Method != http.MethodGet {
		return nil
	}
	baseline, err := r.baseline(d, record.Basis.Value)
	if err != nil {
		return err
	}
	if !relaysRows(baseline.Revision.Route(route.Surface, route.Route)) && !relaysRows(d.candidate.q.Route) {
		return nil
	}
	if r.gaps.rowless++; record.Enforcer != "" {
		return nil
	}
	if r.awaited == nil || len(r.awaited) >= maxAwaited {
		r.awaited = map[audit.ID]*audit.Record{}
	}
	// A clone would keep alive all the lines that were read with this one.
	kept := new(audit.Record)
	r.awaited[record.ID] = kept
	return new(audit.Decoder).Decode(strings.Clone(record.Line), kept)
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

// explainRelayed adds the rows of a recorded list, sorted as they were that day.
func (a *Archive) explainRelayed(ctx context.Context, p *Policy, e *Explanation) error {
	for record, err := range a.reader.Records(ctx, audit.Filter{Types: []audit.Type{audit.TypeOutcome}, ID: e.ID, Until: e.Time.Add(longestList)}) {
		if err != nil {
			return err
		}
		rows := record.Outcome.Rows
		if rows == nil {
			break
		}
		var hidden []hiddenRow
		for _, name := range rows.Hidden {
			hidden = append(hidden, hiddenRow{queueRow(name), p.DecideRelayed(&p.q, name, false)})
		}
		if slices.ContainsFunc(hidden, func(row hiddenRow) bool { return row.decision.Allow }) {
			e.Notes = append(e.Notes, "Decided again under the same rules, some of the hidden rows show. These are the recorded ones.")
		}
		e.Lists = append(e.Lists, ListVerdict{"rows", len(rows.Shown), len(hidden), whyHidden(hidden)})
		p.quote(e)
		return nil
	}
	e.Notes = append(e.Notes, "The log lacks the rows of this list.")
	return nil
}
