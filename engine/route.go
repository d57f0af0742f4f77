package engine

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Route is a row of a route table. The policy folder's README explains its fields.
type Route struct {
	input.Route
	Surface  input.Surface `json:"surface"`
	Endpoint string        `json:"endpoint,omitempty"`
	Effects  input.Effects `json:"effects,omitempty"`
	Objects  []ObjectRule  `json:"objects,omitempty"`
	Partial  bool          `json:"partial,omitempty"`
	MustSee  bool          `json:"must_see,omitempty"`
	// API is "extended" for a route that only that setting serves.
	API      string          `json:"api,omitempty"`
	Position source.Position `json:"-"`

	segments []string
	// seenIn are the lists that a MustSee route asks about.
	seenIn map[input.Kind]*Route
	part   *audit.Part[audit.Route]
	// exposedIn is the serial of a state that exposes the route to every request.
	exposedIn atomic.Uint64
}

// ObjectRule says which objects of a request are put to the policy.
type ObjectRule struct {
	Action identity.Action `json:"action" yaml:"action"`
	Kind   input.Kind      `json:"kind" yaml:"kind"`
	From   Origin          `json:"from" yaml:"from"`
	Param  string          `json:"param,omitempty" yaml:"param"`
}

// Origin is where the name of an object comes from.
type Origin string

// The origins of a name.
const (
	FromPath  Origin = "path"
	FromQuery Origin = "query"
	FromBody  Origin = "body"
	FromRows  Origin = "rows"
	FromEvery Origin = "every"
)

// IsCatchAll reports whether the row stands for more than one method or path shape.
func (r *Route) IsCatchAll() bool { return r.Method == "*" || strings.HasSuffix(r.Pattern, "*") }

// HasParams reports whether the pattern has a {parameter}.
func (r *Route) HasParams() bool { return strings.Contains(r.Pattern, "{") }

// Segments returns the pattern split at its slashes, without the first.
func (r *Route) Segments() []string { return r.segments }

// Takes reports whether the route has objects of that origin.
func (r *Route) Takes(origin Origin) bool {
	return slices.ContainsFunc(r.Objects, func(rule ObjectRule) bool { return rule.From == origin })
}

// Routes returns a surface's route table, in the order of its file.
func (r *Revision) Routes(surface input.Surface) []*Route {
	if table := r.tables[surface]; table != nil {
		return table.routes
	}
	return nil
}

// Routes reads a surface's route table, without compiling the rest of the folder.
func (f Files) Routes(surface input.Surface) ([]*Route, error) {
	table, err := readRouteTable(f, surface)
	if err != nil {
		return nil, err
	}
	return table.routes, nil
}

// Route returns the row with that method and pattern, or nil. Catch-alls can
// share both, so the class tells them apart.
func (r *Revision) Route(surface input.Surface, like input.Route) *Route {
	var found *Route
	if table := r.tables[surface]; table != nil {
		for _, route := range table.byPair[[2]string{like.Method, like.Pattern}] {
			if found == nil || route.Class == like.Class {
				found = route
			}
		}
	}
	return found
}
