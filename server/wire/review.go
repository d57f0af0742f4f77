package wire

import (
	"maps"
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// review puts remembered answers to one state again.
type review struct {
	state       *engine.State
	live        map[place][]topology.Connection
	consumers   map[string][]string
	fingerprint func(*identity.User) string
	// An answer from after settled may be that of a connection which is not listed yet.
	settled time.Time

	verdicts []verdict
	// cleared and loggedOut are done with once the verdicts are carried out.
	cleared   []place
	loggedOut map[string]map[string]time.Time
	// unsettled is whether something was left for the next review.
	unsettled bool

	question engine.Question
}

// verdict is a connection to close, with the answer that no longer holds.
type verdict struct {
	connection topology.Connection
	// user is nil if it is the login that no longer holds.
	user   *identity.User
	answer answer
}

// Describe makes a verdict an [engine.Request], for its record.
func (verdict) Describe() error { return nil }

// Admit is reached only for answers that were forgotten: the policy refuses any other.
func (verdict) Admit() error {
	return &engine.Rejection{Refusal: engine.Unavailable, Limit: "remembered_answers"}
}

func (r *review) all(remembered *memory) {
	r.question.Time, r.loggedOut = time.Now(), map[string]map[string]time.Time{}
	for name, accepted := range remembered.logins {
		user := r.state.Directory.User(name)
		if user != nil {
			delete(accepted, r.fingerprint(user))
		}
		if accepted[lateOpening].After(r.settled) {
			delete(accepted, lateOpening)
		}
		if user == nil || len(accepted) > 0 {
			r.loggedOut[name] = accepted
		}
	}
	waiting := map[string]bool{}
	maps.DeleteFunc(r.loggedOut, func(name string, accepted map[string]time.Time) bool {
		for _, last := range accepted {
			waiting[name] = waiting[name] || r.tooNew(last)
		}
		return waiting[name]
	})
	for v, session := range remembered.sessions {
		user := r.state.Directory.User(v.user)
		switch _, out := r.loggedOut[v.user]; {
		case waiting[v.user]:
		case out || user == nil:
			for address := range session.addresses {
				r.condemn(place{v, address}, nil, answer{About: aboutUser})
			}
		default:
			r.session(user, v, session)
		}
	}
}

// tooNew reports whether what happened then must wait for the next review.
func (r *review) tooNew(then time.Time) bool {
	r.unsettled = r.unsettled || then.After(r.settled)
	return then.After(r.settled)
}

func (r *review) session(user *identity.User, v visit, s *session) {
	var newest *answer
	var given time.Time
	judged, byAddress := false, r.state.Revision.ReadsAddress(input.Wire)
	for address, here := range s.addresses {
		p := place{v, address}
		if !r.holds(user, p, answer{About: aboutVhost}) {
			r.tooNew(here.Admitted)
			r.condemn(p, user, answer{About: aboutVhost})
			continue
		}
		if byAddress || !judged {
			newest, given = r.newestLapsed(user, p, s)
			judged = true
		}
		if newest == nil || given.Before(here.Since) {
			r.consumersAt(user, p)
		} else if !r.tooNew(given) {
			r.condemn(p, user, *newest)
		}
	}
}

// newestLapsed returns the last answer given that no longer holds, or nil.
func (r *review) newestLapsed(user *identity.User, p place, s *session) (newest *answer, at time.Time) {
	for a, given := range s.answers {
		if given.After(at) && !r.holds(user, p, a) {
			newest, at = &a, given
		}
	}
	return newest, at
}

// consumersAt covers the consumers whose answers another node gave.
func (r *review) consumersAt(user *identity.User, p place) {
	for _, connection := range r.live[p] {
		for _, queue := range r.consumers[connection.Name] {
			if a := (answer{About: aboutResource, Action: identity.Read, Kind: input.Queue, Name: queue}); !r.holds(user, p, a) {
				r.verdicts = append(r.verdicts, verdict{connection, user, a})
				break
			}
		}
	}
}

func (r *review) condemn(p place, user *identity.User, a answer) {
	for _, connection := range r.live[p] {
		r.verdicts = append(r.verdicts, verdict{connection, user, a})
	}
	r.cleared = append(r.cleared, p)
}

func (r *review) holds(user *identity.User, p place, a answer) bool {
	if a.Forgotten != "" {
		return a.Forgotten == rulesFor(r.state, user)
	}
	q, err := r.ask(user, p.vhost, p.address, a)
	return err == nil && r.state.Decide(q).Allow
}

// ask returns an answer's question, which is valid until the next call.
func (r *review) ask(user *identity.User, vhost string, address netip.Addr, a answer) (*engine.Question, error) {
	q := &r.question
	q.Principal, q.Vhost, q.ClientIP, q.Claimed = identity.Anonymous, vhost, address, ""
	if user != nil {
		q.Principal = &user.Principal
	}
	return q, a.describe(q, r.state)
}
