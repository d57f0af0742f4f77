package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/engine/audit"
)

// Gate is the one place where a real request is decided and recorded.
type Gate struct {
	log     *audit.Log
	witness atomic.Pointer[Witness]
}

// NewGate returns a gate that records in log.
func NewGate(log *audit.Log) *Gate { return &Gate{log: log} }

// Request is the part that a surface plays while its request is judged. An
// error from either step turns the request away, and should be a [Rejection].
type Request interface {
	// Describe completes the question with what only the query or the body
	// tells. It is not called for a request that is refused whatever they say.
	Describe() error
	// Admit applies limits to an allowed request.
	Admit() error
}

// Rejection turns a request away for a reason that is not the policy's: it is
// malformed, over a limit, or something that it needs is down.
type Rejection struct {
	// Refusal names the reply, as the policy's refusals do.
	Refusal string
	// Limit names the limit that was met, if it was one.
	Limit string
	// Message is for the client only. It may quote the request, so it is not recorded.
	Message    string
	RetryAfter time.Duration
}

func (r *Rejection) Error() string { return r.Refusal + ": " + r.Message }

// Unavailable is the refusal of a request that could not be recorded or admitted.
const Unavailable = "service_unavailable"

// Ruling is a recorded decision.
type Ruling struct {
	*Decision
	// ID is zero for a refusal that was only counted in a summary, and if Unrecorded is set.
	ID audit.ID
	// Rejection is set if it was not the policy that refused.
	Rejection *Rejection
	// Unrecorded is why the log did not take the record. The request must then
	// have no effect, whatever the decision says.
	Unrecorded error
}

// Judge decides a request and records the decision.
func (g *Gate) Judge(state *State, q *Question, request Request) Ruling {
	var ruling Ruling
	if ruling.Decision = state.screen(q); ruling.Decision == nil {
		err := request.Describe()
		if ruling.Decision = state.Decide(q); ruling.Allow && err == nil {
			err = request.Admit()
		}
		if ruling.Allow && err == nil && q.Errand != nil {
			if err = g.Run(state, q); err == nil {
				ruling.ID, ruling.Unrecorded = q.Errand.Ruling.ID, q.Errand.Ruling.Unrecorded
				return ruling
			}
		}
		if ruling.Allow && err != nil {
			ruling.reject(err)
		}
	}
	ruling.ID, ruling.Unrecorded = g.record(state, q, &ruling)
	if witness := g.witness.Load(); witness != nil && ruling.Unrecorded == nil {
		(*witness).Saw(state, q, ruling.ID, &q.scratch.entry)
	}
	return ruling
}

func (r *Ruling) reject(err error) {
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok {
		rejection = &Rejection{Refusal: Unavailable, Message: "the request cannot be served now"}
	}
	reason := "the policy allows it, but the request could not be taken: " + rejection.Refusal
	if rejection.Limit != "" {
		reason = "the policy allows it, but it is over the limit " + rejection.Limit
	}
	r.Rejection = rejection
	r.Decision = newDecision(audit.Verdict{Refusal: rejection.Refusal, Reasons: []string{reason}}, rejection.Refusal, nil)
}

func (g *Gate) record(state *State, q *Question, ruling *Ruling) (audit.ID, error) {
	entry := &q.scratch.entry
	*entry = audit.Entry{
		Time: q.Time, Basis: state.basis, Route: q.Route.part, Caller: &q.scratch.caller.part, Verdict: ruling.part,
		Method: q.Method, Path: q.Path, ClientIP: q.ClientIP, Vhost: q.Vhost, RoutingKey: q.RoutingKey,
		Effects: q.Effects | q.Route.Effects, Objects: q.Objects, Lists: entry.Lists[:0],
		Traceparent: q.Traceparent, Enforcer: q.Enforcer, Claimed: q.Claimed,
	}
	if rejection := ruling.Rejection; rejection != nil {
		if entry.Limit = rejection.Limit; entry.Limit == "" {
			entry.Limit = rejection.Refusal
		}
	}
	for _, list := range q.Lists {
		if !ruling.Allow {
			break
		}
		names, err := list.Catalog.archive(g.log)
		if err != nil {
			return audit.ID{}, err
		}
		entry.Lists = append(entry.Lists, audit.List{Of: list.Of, Shown: len(list.View.Shown), Hidden: list.View.Hidden, Names: names})
	}
	return g.log.Append(entry)
}

// ArchiveRevision keeps a revision that records will name.
func (g *Gate) ArchiveRevision(revision *Revision) error {
	content, err := revision.Archive()
	if err == nil {
		err = g.log.Archive(audit.ArchiveRevision, revision.id, content)
	}
	if err != nil {
		return fmt.Errorf("archiving the policy: %w", err)
	}
	return nil
}

// Announce archives a state and notes that it goes live. It must succeed before
// any request is judged in that state, so that each can be explained later.
func (g *Gate) Announce(state *State) error {
	if err := g.ArchiveRevision(state.Revision); err != nil {
		return err
	}
	directory, err := state.Directory.Archive()
	if err == nil {
		err = g.log.Archive(audit.ArchiveDirectory, state.Directory.Version(), directory)
	}
	if err != nil {
		return fmt.Errorf("archiving the users and keys: %w", err)
	}
	return g.log.NoteLive(state.basis.Value)
}
