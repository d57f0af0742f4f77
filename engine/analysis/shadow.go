package analysis

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
)

const (
	shadowQueue      = 4096
	shadowQueueBytes = 32 << 20
	textOverhead     = 48
	// The shadow rests this many times as long as it has worked, so that however
	// slow a candidate is, it takes at most a quarter of one core.
	shadowRest  = 3
	shadowShift = 2 * time.Millisecond
)

// ShadowCounts are totals over all the candidates of a node.
type ShadowCounts struct {
	Compared, Disagreed atomic.Uint64
	// Skipped are the decisions that a candidate could not keep up with.
	Skipped atomic.Uint64
}

// Shadow is an [engine.Witness] that decides each request again under a
// candidate, in a goroutine of its own, and records where the two disagree.
type Shadow struct {
	candidate *engine.Revision
	router    Router
	log       *audit.Log
	counts    *ShadowCounts

	queue       chan *sighting
	queuedBytes atomic.Int64
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// sighting is a copy of a live decision.
type sighting struct {
	id        audit.ID
	entry     audit.Entry
	principal *identity.Principal
	directory *identity.Directory
	lists     []engine.List
	// rows are set in the second sighting of a list that the gateway relayed.
	rows  *audit.Rows
	bytes int64
}

// StartShadow runs a candidate until [Shadow.Close].
func StartShadow(candidate *engine.Revision, listeners Listeners, log *audit.Log, counts *ShadowCounts) (*Shadow, error) {
	router, err := listeners.Router(candidate)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Shadow{candidate: candidate, router: router, log: log, counts: counts, queue: make(chan *sighting, shadowQueue), stop: stop}
	s.running.Go(func() { s.run(ctx) })
	return s, nil
}

// Revision returns the candidate.
func (s *Shadow) Revision() *engine.Revision { return s.candidate }

// Close ends the shadow once it has compared what it can in a moment.
func (s *Shadow) Close() {
	s.stop()
	s.running.Wait()
}

// Saw queues a copy of a decision, or skips it if the queue is full. It never waits.
func (s *Shadow) Saw(state *engine.State, q *engine.Question, id audit.ID, entry *audit.Entry) {
	s.SawRows(state, q, id, entry, nil)
}

// SawRows does the same for a decision's rows.
func (s *Shadow) SawRows(state *engine.State, q *engine.Question, id audit.ID, entry *audit.Entry, rows *audit.Rows) {
	if len(s.queue) == cap(s.queue) || s.queuedBytes.Load() > shadowQueueBytes {
		s.counts.Skipped.Add(1)
		return
	}
	seen := &sighting{id: id, entry: *entry, principal: q.Principal, directory: state.Directory, rows: rows}
	if rows != nil {
		for _, name := range slices.Concat(rows.Shown, rows.Hidden) {
			seen.bytes += int64(len(name)) + textOverhead
		}
	}
	e := &seen.entry
	e.Objects, e.Lists, e.Traceparent, e.Claimed = slices.Clone(e.Objects), nil, "", ""
	seen.own(&e.Method, &e.Path, &e.Vhost, &e.RoutingKey, &e.Enforcer)
	for i := range e.Objects {
		seen.own(&e.Objects[i].Name, &e.Objects[i].Vhost, &e.Objects[i].RoutingKey)
	}
	if e.Verdict.Value.Allow {
		seen.lists = slices.Clone(q.Lists)
	}
	select {
	case s.queue <- seen:
		s.queuedBytes.Add(seen.bytes)
	default:
		s.counts.Skipped.Add(1)
	}
}

// own copies texts out of the request's buffers.
func (s *sighting) own(texts ...*string) {
	for _, text := range texts {
		*text = strings.Clone(*text)
		s.bytes += int64(len(*text)) + textOverhead
	}
}

func (s *Shadow) run(ctx context.Context) {
	policy := &Policy{router: s.router}
	var worked time.Duration
	for {
		select {
		case seen := <-s.queue:
			began := time.Now()
			s.compare(policy, seen)
			worked += time.Since(began)
		case <-ctx.Done():
			s.finish(policy)
			return
		}
		if worked > shadowShift {
			select {
			case <-time.After(shadowRest * worked):
				worked = 0
			case <-ctx.Done():
				s.finish(policy)
				return
			}
		}
	}
}

func (s *Shadow) finish(policy *Policy) {
	const patience = 100 * time.Millisecond
	for deadline := time.Now().Add(patience); len(s.queue) > 0 && time.Now().Before(deadline); {
		s.compare(policy, <-s.queue)
	}
	s.counts.Skipped.Add(uint64(len(s.queue)))
}

func (s *Shadow) compare(policy *Policy, seen *sighting) {
	s.queuedBytes.Add(-seen.bytes)
	defer func() {
		if recover() != nil { // A candidate must not take the live policy down with it.
			s.counts.Skipped.Add(1)
		}
	}()
	if policy.State == nil || policy.Directory != seen.directory {
		policy.State = engine.NewState(s.candidate, seen.directory)
	}
	var catalogs map[string]*engine.Catalog
	for _, list := range seen.lists {
		if catalogs == nil {
			catalogs = map[string]*engine.Catalog{}
		}
		catalogs[list.Of] = list.Catalog
	}
	decision := policy.redo(&seen.entry, seen.principal, catalogs)
	if decision == nil {
		s.counts.Skipped.Add(1)
		return
	}
	var shifts []shift
	if seen.rows == nil {
		live := recordedOutcome(&seen.entry)
		live.lists = seen.lists
		shifts = policy.shifts(live, decision)
		defer s.counts.Compared.Add(1)
	} else if decision.Allow {
		shifts = policy.rowShifts(seen.rows)
	}
	if shifts != nil {
		// The log counts its own failures, and the metric still shows this one.
		_ = s.log.AppendShadow(seen.id, s.candidate.ID(), audit.NewPart(shadowVerdict(decision, shifts)))
		s.counts.Disagreed.Add(1)
	}
}

// shadowVerdict is the candidate's, or for a request that stays allowed, that of the rows that differ.
func shadowVerdict(decision *engine.Decision, shifts []shift) audit.Verdict {
	if effect := shifts[0].effect; effect == NowAllowed || effect == NowRefused {
		return decision.Verdict
	}
	verdict := audit.Verdict{Allow: true}
	for _, s := range shifts {
		what := map[Effect]string{RowsAllowed: " would be allowed: ", RowsRefused: " would be left out: "}[s.effect]
		verdict.Reasons = append(verdict.Reasons, s.object+what+strings.Join(s.verdict.Reasons, "; "))
		verdict.Lines = append(verdict.Lines, s.verdict.Lines...)
	}
	return verdict
}
