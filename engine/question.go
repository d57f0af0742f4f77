package engine

import (
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/rules"
)

// Object is something that a request names, with what it wants to do there.
// Deciding fills in its Permitted and Refused.
type Object = audit.Object

// Question is a request as the engine sees it. Its strings may point into the
// request's buffers, since the engine keeps none of them. It serves one
// goroutine, and one that is [Question.Reset] and reused allocates nothing.
type Question struct {
	Time      time.Time
	Route     *Route
	Principal *identity.Principal
	ClientIP  netip.Addr
	Vhost     string
	// Effects are those that the body shows, beside the route's own.
	Effects    input.Effects
	RoutingKey string
	Objects    []Object
	// Lists are filtered for an allowed request.
	Lists []List
	// Errand is what an enforcer's request asks for someone else, or nil.
	Errand *Errand

	// These go only to the record: see [audit.Entry].
	Method, Path, Traceparent, Enforcer, Claimed string

	scratch scratch
}

type scratch struct {
	// caller is that of principal in state.
	caller    *caller
	principal *identity.Principal
	state     *State

	facts  rules.Facts
	grants grants.Scratch
	key    memo.Key
	entry  audit.Entry
}

// Slices that a large request has grown are not worth keeping.
const maxKeptObjects = 256

// Reset empties the question and keeps its buffers.
func (q *Question) Reset() {
	clear(q.Objects)
	clear(q.Lists)
	if q.Objects, q.Lists = q.Objects[:0], q.Lists[:0]; cap(q.Objects) > maxKeptObjects {
		q.Objects = nil
	}
	q.Route, q.Principal, q.Errand, q.ClientIP, q.Effects = nil, nil, nil, netip.Addr{}, 0
	q.Vhost, q.RoutingKey, q.Method, q.Path, q.Traceparent, q.Enforcer, q.Claimed = "", "", "", "", "", "", ""
	q.scratch.caller, q.scratch.principal, q.scratch.state = nil, nil, nil
	q.scratch.facts.Resource.Name = "" // It would keep a whole body alive.
}

// facts sets the question's facts to the request as a whole, and returns them.
func (s *State) facts(q *Question) *rules.Facts {
	own := &q.scratch
	if own.principal != q.Principal || own.state != s {
		own.caller, own.principal, own.state = s.caller(q.Principal, &own.key), q.Principal, s
	}
	f := &own.facts
	f.Surface, f.Route, f.Caller = q.Route.Surface, &q.Route.Route, &own.caller.rules
	f.OperatorEnabled, f.Effects = s.Directory.OperatorEnabled, q.Effects|q.Route.Effects
	f.Vhost, f.RoutingKey, f.ClientIP, f.Second = q.Vhost, q.RoutingKey, q.ClientIP, q.Time.Unix()
	f.Action = ""
	return f
}
