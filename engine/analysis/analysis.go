// Package analysis answers questions about a policy with the engine that
// enforces it: why a request gets its answer, who can reach an object, and what
// a candidate would change. It records nothing, except for a [Shadow].
package analysis

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// Listeners is what only the servers know about requests.
type Listeners interface {
	// Router fails for a revision whose route tables could not go live.
	Router(*engine.Revision) (Router, error)
}

// Router reads requests as the listeners do under one revision. It serves one goroutine.
type Router interface {
	// Served returns a surface's routes, or none if its listener is off.
	Served(input.Surface) []*engine.Route
	// Name gives a question its route, with the vhost and objects that its Method and Path tell.
	Name(q *engine.Question, surface input.Surface, query string) error
	// DescribeQuery adds the objects of a raw query. Its error is an [engine.Rejection].
	DescribeQuery(q *engine.Question, query string) error
	// PathKey returns the routing key in the path of the question named last. It is
	// presumed if it counts only from a topic exchange, and catalog cannot tell.
	PathKey(q *engine.Question, catalog func(of string) *engine.Catalog) (key string, presumed bool)
	// Rules returns a route's object rules, with those that its handler adds.
	Rules(*engine.Route) []engine.ObjectRule
	// BodyEffects are those of a request whose body names an object.
	BodyEffects(*engine.Route) input.Effects
	// AskLists adds the lists that a named question filters, where catalog has them.
	AskLists(q *engine.Question, catalog func(of string) *engine.Catalog)
	// Status is the HTTP status for a refusal, or for "" that of success. It is
	// 0 where only the broker can tell.
	Status(q *engine.Question, refusal string) int
}

// Policy is a state as the listeners would serve it. It serves one goroutine.
type Policy struct {
	*engine.State
	router Router
	// q is reused from question to question.
	q engine.Question
}

// NewPolicy pairs a state with its routes.
func NewPolicy(state *engine.State, listeners Listeners) (*Policy, error) {
	router, err := listeners.Router(state.Revision)
	return &Policy{State: state, router: router}, err
}

// Circumstances are the when and whence of a question that nobody really asked.
type Circumstances struct {
	// Time is now if zero.
	Time time.Time
	// ClientIP is the loopback address if zero.
	ClientIP netip.Addr
}

func (c Circumstances) settled() Circumstances {
	return Circumstances{cmp.Or(c.Time, time.Now()), cmp.Or(c.ClientIP, netip.AddrFrom4([4]byte{127, 0, 0, 1}))}
}

// Progress is told how much of some work is done, out of a total that is 0 if unknown. It may be nil.
type Progress func(done, total int64)

func (p Progress) tell(done, total int) {
	if p != nil {
		p(int64(done), int64(total))
	}
}

// begin starts a question.
func (p *Policy) begin(c Circumstances) *engine.Question {
	q := &p.q
	q.Objects, q.Lists, q.Effects, q.Vhost, q.RoutingKey = q.Objects[:0], q.Lists[:0], 0, "", ""
	q.Time, q.ClientIP = c.Time, c.ClientIP
	return q
}

// logIn gives a named question its caller. As on a listener, nobody logs in on
// a route that is not exposed.
func (p *Policy) logIn(principal *identity.Principal) {
	if p.q.Principal = identity.Anonymous; p.Exposed(&p.q) {
		p.q.Principal = principal
	}
}

// routeName is a route as people know it.
func routeName(route *engine.Route) string {
	if route.IsCatchAll() {
		return route.Method + " " + route.Pattern + " (" + string(route.Class) + ")"
	}
	return route.Method + " " + route.Pattern
}

const (
	vhostPrefix  = "vhost:"
	tenantPrefix = "tenant:"
)
