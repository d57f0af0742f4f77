// Package admin is the surface of the admin listener: health checks, and the
// endpoints for operators, auditors and enforcers that a node gives it.
package admin

import (
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

// The endpoints of the catch-all rows.
const (
	unknownPath = "unknown_path"
	wrongMethod = "wrong_method"
)

// Endpoint serves the routes that name it, one request at a time. It stays with
// the call it was made for, so it can keep scratch space. If it is a
// [server.LogIndependent], it is asked whether it serves without a record.
type Endpoint interface {
	// Describe reads what the query or the body adds to the question.
	Describe() error
	// Serve answers a request that is allowed and recorded.
	Serve()
	// Done ends each request that was routed here, served or not.
	Done()
}

// Dialect is an [Endpoint] whose clients expect errors in a form of their own.
type Dialect interface {
	// WriteError stands in for the function of that name.
	WriteError(status int, code, reason string)
}

// Proxied is an [Endpoint] whose Authorization header is someone else's.
type Proxied interface {
	// Authorization returns the header that the caller logs in with.
	Authorization() []byte
}

// NewEndpoint makes an endpoint for a call.
type NewEndpoint func(*server.Call) Endpoint

// Options configure the surface.
type Options struct {
	Login *authn.Admin
	// Ready is the answer of /readyz.
	Ready func() bool
	// Endpoints are by the names that the route table uses.
	Endpoints map[string]NewEndpoint
}

// Surface is the admin listener's [server.Surface].
type Surface struct {
	options Options
}

// New returns the surface.
func New(options Options) *Surface { return &Surface{options} }

// Name implements [server.Surface].
func (*Surface) Name() input.Surface { return input.Admin }

// Routes implements [server.Surface].
func (s *Surface) Routes(table []*engine.Route) ([]*engine.Route, error) {
	for _, route := range table {
		if !route.IsCatchAll() && s.options.Endpoints[route.Endpoint] == nil {
			return nil, route.Position.Errorf("the admin listener has no endpoint %q", route.Endpoint)
		}
	}
	return table, RequireCatchAlls(table)
}

// RequireCatchAlls reports a table that [Name] could find no row in.
func RequireCatchAlls(table []*engine.Route) error {
	return server.RequireCatchAlls(table, unknownPath, wrongMethod)
}

// NewHandler implements [server.Surface].
func (s *Surface) NewHandler(call *server.Call) server.Handler {
	return &handler{options: &s.options, call: call, made: map[string]Endpoint{}}
}

// Func is an endpoint that needs only the route and the path of a request.
func Func(serve func(*server.Call)) NewEndpoint {
	return func(call *server.Call) Endpoint { return &funcEndpoint{call, serve, false} }
}

// FuncWithoutLog is like [Func], but also serves when the audit log cannot be
// written. It is for what changes nothing and tells of that very fault.
func FuncWithoutLog(serve func(*server.Call)) NewEndpoint {
	return func(call *server.Call) Endpoint { return &funcEndpoint{call, serve, true} }
}

type funcEndpoint struct {
	call       *server.Call
	serve      func(*server.Call)
	withoutLog bool
}

func (*funcEndpoint) Describe() error          { return nil }
func (e *funcEndpoint) Serve()                 { e.serve(e.call) }
func (*funcEndpoint) Done()                    {}
func (e *funcEndpoint) ServesUnrecorded() bool { return e.withoutLog }
