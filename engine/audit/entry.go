// Package audit keeps the hash-chained log of every decision.
package audit

import (
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

// Entry is a decision on its way into the log. What many decisions share comes
// as a [Part], encoded once. The log keeps nothing of an entry after it is
// appended, so its strings and slices may point into a request's buffers.
type Entry struct {
	// Time is when the request arrived. The policy's clock saw its whole second.
	Time    time.Time
	Basis   *Part[Basis]
	Route   *Part[Route]
	Caller  *Part[Caller]
	Verdict *Part[Verdict]
	// Method is the client's, which for HEAD and catch-all routes is not the route's.
	Method string
	// Path is as the client sent it, without the query.
	Path       string
	ClientIP   netip.Addr
	Vhost      string
	RoutingKey string
	Effects    input.Effects
	Objects    []Object
	Lists      []List
	// Limit names the limit that turned away a request which the policy allowed.
	Limit string
	// Traceparent is the request's W3C trace context, if it has a valid one.
	Traceparent string
	// Enforcer is the principal that asked on the caller's behalf, if any.
	Enforcer string
	// Claimed is the configured name that a failed login tried. An unknown name
	// is left out, since it may be a password typed into the wrong field.
	Claimed string
}

// Basis names everything that a decision depends on beside the request.
type Basis struct {
	Revision        string `json:"revision"`
	Directory       string `json:"directory"`
	OperatorEnabled bool   `json:"operator_enabled,omitempty"`
}

// Route is the row of a route table that a request was named as.
type Route struct {
	Surface input.Surface
	input.Route
}

// Caller is the principal as the policy saw it.
type Caller struct {
	Principal input.Principal
	Tenant    input.Tenant
}

// Verdict is an outcome with what led to it.
type Verdict struct {
	Allow bool `json:"allow"`
	// Refusal is the policy's word for the reply that a refused client gets.
	Refusal string   `json:"refusal,omitempty"`
	Reasons []string `json:"reasons"`
	// Lines are the deciding rules and grants, as "file:line".
	Lines []string `json:"lines,omitempty"`
}

// Object is something that a request names, with what it wants to do there.
// One without a Kind stands for its vhost alone.
type Object struct {
	Action identity.Action `json:"action,omitempty"`
	Kind   input.Kind      `json:"kind,omitempty"`
	Name   string          `json:"name,omitempty"`
	// Vhost is set only where it is not the request's own.
	Vhost string `json:"vhost,omitempty"`
	// RoutingKey is set only where the request has none of its own, as in an import.
	RoutingKey string `json:"routing_key,omitempty"`
	// Every stands for all names of the kind, existing or not.
	Every bool `json:"every,omitempty"`
	// Permitted is whether the user's pattern for the action matched.
	Permitted bool `json:"permitted,omitempty"`
	// Refused marks the object that was refused, or in an import each one that was.
	Refused bool `json:"refused,omitempty"`
}

// List is how a list was filtered.
type List struct {
	// Of says what the rows are: queues, exchanges, bindings or vhosts.
	Of     string `json:"of"`
	Shown  int    `json:"shown"`
	Hidden int    `json:"hidden"`
	// Names is the version of the archived set of names that the rows came from.
	Names string `json:"names,omitempty"`
}

// Outcome is what is known of a request only after the broker has answered.
// It goes into a second record.
type Outcome struct {
	Status int `json:"status"`
	// Applied and Unapplied count the entries of a change to topology or settings.
	Applied   int    `json:"applied,omitempty"`
	Unapplied int    `json:"unapplied,omitempty"`
	Lists     []List `json:"lists,omitempty"`
	// Rows are those of a list of the gateway, unless they were too many.
	Rows *Rows `json:"rows,omitempty"`
	// Search is what a page of the console was asked for, escaped as a query is.
	Search string `json:"search,omitempty"`
}
