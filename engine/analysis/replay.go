package analysis

import (
	"context"
	"fmt"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// ReplayOptions say what to replay.
type ReplayOptions struct {
	Candidate *engine.Revision
	// Baseline is what the candidate is compared with, also for records that were
	// made under other revisions. If nil, it is the answer that each request got.
	Baseline  *engine.Revision
	Listeners Listeners
	Filter    audit.Filter
	// Each, if not nil, is told of every flip. It must not keep the record.
	Each     func(*audit.Record, Flip) error
	Progress Progress
}

// Flip is a change in the answer to one request, with the candidate's grounds.
type Flip struct {
	Effect Effect `json:"effect"`
	// Object is the first that it is about, or "".
	Object string `json:"object,omitempty"`
	Grounds
}

// Replay is what a candidate would have made of recorded requests.
type Replay struct {
	Candidate string `json:"candidate"`
	// Baseline is "recorded" if the comparison is with the answers that were given.
	Baseline string `json:"baseline"`
	Records  int    `json:"records"`
	Flipped  int    `json:"flipped"`
	// Older counts the records that were made under another revision than the baseline.
	Older  int          `json:"under_other_revisions"`
	Groups []*FlipGroup `json:"groups"`
	Gaps   []string     `json:"not_covered"`
}

// Replay decides recorded requests again, each with the users, keys, names,
// address and time of its day. Its memory does not grow with their number.
func (a *Archive) Replay(ctx context.Context, options ReplayOptions) (*Replay, error) {
	r := &replayer{archive: a, options: options, result: &Replay{Candidate: options.Candidate.ID(), Baseline: "recorded"}}
	if r.days.limit = 4; options.Baseline != nil {
		r.result.Baseline = options.Baseline.ID()
	}
	filter := options.Filter
	filter.Types = []audit.Type{audit.TypeDecision, audit.TypeSummary, audit.TypeOutcome}
	if filter.Through.IsZero() {
		filter.To = a.end
	}
	for record, err := range a.reader.Records(ctx, filter) {
		if err == nil {
			err = r.replay(record)
		}
		if err != nil {
			return nil, err
		}
		if r.result.Records%1024 == 0 {
			options.Progress.tell(r.result.Records, 0)
		}
	}
	r.result.Groups, r.result.Gaps = r.groups.sorted(), r.gaps.describe()
	return r.result, nil
}

type replayer struct {
	archive *Archive
	options ReplayOptions
	result  *Replay
	groups  flipGroups
	gaps    replayGaps
	days    recent[audit.Basis, *day]
	awaited map[audit.ID]*audit.Record
}

// day is the two policies with one directory.
type day struct {
	candidate *Policy
	// baseline is opened when it is first needed.
	baseline *Policy
	callers  recent[*audit.Part[audit.Caller], *identity.Principal]
}

func (r *replayer) dayOf(basis audit.Basis) (*day, error) {
	if r.options.Baseline != nil {
		basis.Revision = ""
	}
	return r.days.get(basis, func() (*day, error) {
		directory, err := r.archive.directory(basis.Directory)
		if err != nil {
			return nil, err
		}
		d := &day{}
		d.callers.limit = 1 << 17
		d.candidate, err = NewPolicy(engine.NewState(r.options.Candidate, directory), r.options.Listeners)
		return d, err
	})
}

func (r *replayer) baseline(d *day, basis audit.Basis) (_ *Policy, err error) {
	switch {
	case d.baseline != nil:
	case r.options.Baseline == nil:
		d.baseline, err = r.archive.Policy(basis, r.options.Listeners)
	default:
		d.baseline, err = NewPolicy(engine.NewState(r.options.Baseline, d.candidate.Directory), r.options.Listeners)
	}
	return d.baseline, err
}

func (r *replayer) replay(record *audit.Record) error {
	if record.Type == audit.TypeSummary {
		r.gaps.summarised += record.Summary.Count
		return nil
	}
	if record.Type == audit.TypeOutcome {
		return r.replayRows(record)
	}
	r.result.Records++
	d, err := r.dayOf(record.Basis.Value)
	if err != nil {
		return fmt.Errorf("record %s: %w", record.ID, err)
	}
	shifts, allowed, err := r.compare(d, &record.Entry)
	if err != nil {
		return fmt.Errorf("record %s: %w", record.ID, err)
	}
	if allowed && len(shifts) == 0 && record.Result() == audit.Allowed {
		return r.awaitRows(d, record)
	}
	return r.report(record, shifts)
}

func (r *replayer) report(record *audit.Record, shifts []shift) error {
	if len(shifts) > 0 {
		r.result.Flipped++
	}
	for _, s := range shifts {
		r.groups.add(record, s)
		if r.options.Each != nil {
			if err := r.options.Each(record, Flip{s.effect, s.object, groundsOf(s.verdict)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare also reports whether the candidate allows the request.
func (r *replayer) compare(d *day, e *audit.Entry) (_ []shift, allowed bool, _ error) {
	catalogs, err := r.archive.catalogsOf(e.Lists)
	if err != nil {
		return nil, false, err
	}
	principal, _ := d.callers.get(e.Caller, func() (*identity.Principal, error) { return principalOf(&e.Caller.Value, d.candidate.Directory), nil })
	decision := d.candidate.redo(e, principal, catalogs)
	if decision == nil {
		r.gaps.unrouted++
		return nil, false, nil
	}
	r.gaps.note(e, d.candidate.q.Route, decision)

	older := r.options.Baseline != nil && e.Basis.Value.Revision != r.result.Baseline
	if older {
		r.result.Older++
	}
	// The record is the baseline's answer, unless it lacks the rows or is another
	// revision's. A flip is checked too: a rule may have run out of time that day.
	if !older && catalogs == nil {
		if shifts := d.candidate.shifts(recordedOutcome(e), decision); shifts == nil || r.options.Baseline == nil {
			return shifts, decision.Allow, nil
		}
	}
	baseline, err := r.baseline(d, e.Basis.Value)
	if err != nil {
		return nil, false, err
	}
	before := baseline.redo(e, principal, catalogs)
	if before == nil {
		r.gaps.unrouted++
		return nil, false, nil
	}
	return d.candidate.shifts(baseline.outcome(before), decision), decision.Allow, nil
}

// replayGaps counts the requests of which the log holds too little.
type replayGaps struct {
	summarised, unrouted, unread, rowless, tokens int
}

func (g *replayGaps) note(e *audit.Entry, route *engine.Route, decision *engine.Decision) {
	if e.Caller.Value.Principal.Kind == identity.KindToken && route.Surface == input.Gateway {
		g.tokens++
	}
	switch {
	case !decision.Allow:
	case e.Result() == audit.Refused && len(e.Objects) == 0 && len(route.Objects) > 0:
		g.unread++
	}
}

func (g *replayGaps) describe() []string {
	gaps := []string{}
	for _, gap := range []struct {
		count int
		text  string
	}{
		{g.summarised, "Refusals that a flood left only as counts"},
		{g.unrouted, "Requests for which a policy has no route"},
		{g.unread, "Requests that were refused before their body, query or rows were read, and are replayed without those"},
		{g.rowless, "Lists of the gateway that failed, were too long or went through a proxy, and are replayed without their rows"},
		{g.tokens, "Requests with a token, which keeps the scopes that its role had that day"},
	} {
		if gap.count > 0 {
			gaps = append(gaps, fmt.Sprintf("%s: %d.", gap.text, gap.count))
		}
	}
	return gaps
}
