// Package input is the document that a policy sees as `input`. Its names are a
// contract with policy authors; policies/schemas/input.json is its schema.
package input

import "github.com/mqgate/mqgate/domain/identity"

// Surface is a way in to mqgate.
type Surface string

// The surfaces.
const (
	Management Surface = "management"
	Gateway    Surface = "gateway"
	Wire       Surface = "wire"
	Admin      Surface = "admin"
)

// Surfaces lists every surface.
var Surfaces = []Surface{Management, Gateway, Wire, Admin}

// Class is a route's class in its route table.
type Class string

// Kind is a kind of object.
type Kind string

// The kinds of object.
const (
	Queue    Kind = "queue"
	Exchange Kind = "exchange"
)

// Document is one question to a policy. Lists are never nil: an absent field
// would silently switch a deny rule off.
type Document struct {
	Surface         Surface         `json:"surface"`
	Route           Route           `json:"route"`
	Principal       Principal       `json:"principal"`
	OperatorEnabled bool            `json:"operator_enabled"`
	Vhost           string          `json:"vhost"`
	Tenant          Tenant          `json:"tenant"`
	Effects         Effects         `json:"effects"`
	Action          identity.Action `json:"action,omitempty"`
	Resource        *Resource       `json:"resource,omitempty"`
	RoutingKey      string          `json:"routing_key"`
	ClientIP        string          `json:"client_ip"`
}

// Route is a row of a route table.
type Route struct {
	Class   Class  `json:"class"`
	Method  string `json:"method"`
	Pattern string `json:"pattern"`
	// Feature is the plan feature that opens a gated route.
	Feature string `json:"feature"`
}

// Principal is the caller.
type Principal struct {
	Kind   identity.Kind `json:"kind"`
	Name   string        `json:"name"`
	Tags   []string      `json:"tags"`
	Scopes []string      `json:"scopes"`
	Groups []string      `json:"groups"`
	Vhosts []string      `json:"vhosts"`
	Scoped bool          `json:"scoped"`
}

// Tenant is the caller's tenant, or empty.
type Tenant struct {
	Name     string          `json:"name"`
	Plan     string          `json:"plan"`
	Features []string        `json:"features"`
	Status   identity.Status `json:"status"`
}

// Resource is the object in question.
type Resource struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Permitted is whether the user's pattern for the action matches the name.
	Permitted bool `json:"permitted"`
}
