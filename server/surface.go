// Package server is the one pipeline that every listener's requests take:
//
//	name the route → exposed? → authenticate → decide → record → handler
//
// A [Surface] supplies only what is its own, and its handler is reached only
// with a decision that allows and is on record.
package server

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// Surface is an API served through the pipeline.
type Surface interface {
	// Name picks the surface's route table.
	Name() input.Surface
	// Routes returns the rows of a revision's table that it serves. An error,
	// such as an unknown endpoint, keeps the revision from going live.
	Routes(table []*engine.Route) ([]*engine.Route, error)
	// NewHandler returns a handler that stays with one call. Both are reused
	// from request to request, so it is the place for scratch space.
	NewHandler(call *Call) Handler
}

// Handler takes one request at a time through these steps, in this order. It
// decides nothing.
type Handler interface {
	// Route names the request with [Call.SetRoute]. It returns false if it has
	// answered a request that is no question for the policy, such as a health check.
	// The call has no time and no address yet.
	Route() bool
	// Authenticate reads the credential. After an error the request is decided
	// as anonymous, and the error is the call's LoginError.
	Authenticate() (*identity.Principal, error)

	// Request has Describe and Admit, which run inside the decision.
	engine.Request

	// Serve answers a request that is allowed and recorded.
	Serve()
	// Refuse answers any other, with the reply that a policy's refusal or a
	// rejection names. A policy can name any, so an unknown one must refuse too.
	Refuse(refusal string)
	// Done ends every request, after a panic too. It gives back what Admit took
	// for a request that was then not served, and forgets the request.
	Done()
}

// LogIndependent is a [Handler] with requests that change nothing and must be
// answered even when the audit log cannot be written, such as for its metrics.
type LogIndependent interface {
	ServesUnrecorded() bool
}

// Observer is told of every decided request once it is answered. It must be
// quick, and keep nothing of the call.
type Observer interface {
	Observe(call *Call)
}
