// Package dryrun reads a request with the listeners' own code, without serving
// it. It is what package analysis knows of them.
package dryrun

import (
	"fmt"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/gateway"
	"github.com/mqgate/mqgate/server/management"
)

// Listeners are those that a configuration enables. The admin listener always
// is, and with it the wire's questions.
type Listeners struct {
	Management, Gateway bool
	// Extended is the management API's level.
	Extended bool
}

// Router implements [analysis.Listeners].
func (l Listeners) Router(revision *engine.Revision) (analysis.Router, error) {
	r := &router{served: map[input.Surface][]*engine.Route{}, routes: map[input.Surface]*server.Routes{}}
	for _, surface := range input.Surfaces {
		served, err := l.served(surface, revision.Routes(surface))
		var routes *server.Routes
		if err == nil {
			routes, err = server.NewRoutes(served)
		}
		switch enabled := (surface != input.Management || l.Management) && (surface != input.Gateway || l.Gateway); {
		case err != nil && enabled:
			return nil, fmt.Errorf("%s routes: %w", surface, err)
		case enabled:
			r.served[surface] = served
		}
		r.routes[surface] = routes
	}
	return r, nil
}

func (l Listeners) served(surface input.Surface, table []*engine.Route) ([]*engine.Route, error) {
	switch surface {
	case input.Management:
		return management.New(management.Options{Extended: l.Extended}).Routes(table)
	case input.Gateway:
		return gateway.Served(table)
	case input.Admin:
		return table, admin.RequireCatchAlls(table)
	default:
		return table, nil
	}
}

type router struct {
	served map[input.Surface][]*engine.Route
	// routes also has those of a listener that is off, if its table is sound.
	routes map[input.Surface]*server.Routes

	scratch  fasthttp.RequestCtx
	segments []string
}

func (r *router) Served(surface input.Surface) []*engine.Route { return r.served[surface] }

func (r *router) Name(q *engine.Question, surface input.Surface, query string) (err error) {
	routes, path := r.routes[surface], q.Path
	if routes == nil {
		return fmt.Errorf("the route table of %s cannot be served", surface)
	}
	switch surface {
	case input.Management:
		target, err := management.Resolve(&r.scratch, routes, q.Method, path)
		if err != nil {
			return fmt.Errorf("path %q: %w", path, err)
		}
		q.Route, path = target.Route, target.Path
	case input.Gateway:
		q.Route = gateway.Name(routes, &r.scratch, q.Method, path, query)
	case input.Admin:
		q.Route = admin.Name(routes, &r.scratch, q.Method, path)
	default:
		if q.Route = routes.Match(&r.scratch, q.Method, path); q.Route == nil {
			return fmt.Errorf("%s has no route %s %s", surface, q.Method, path)
		}
	}
	if r.segments, err = server.DescribePath(q, path, r.segments[:0]); err != nil {
		return fmt.Errorf("path %q: %w", path, err)
	}
	return nil
}

func (*router) DescribeQuery(q *engine.Question, query string) error {
	if q.Route.Surface != input.Gateway {
		return nil
	}
	return gateway.DescribeQuery(q, query)
}

func (r *router) PathKey(q *engine.Question, catalog func(of string) *engine.Catalog) (key string, presumed bool) {
	if q.Route.Surface != input.Management {
		return "", false
	}
	return management.PathKey(q, func(name string) string { return server.Param(q.Route, r.segments, name) }, catalog)
}

// wireRules are the objects that RabbitMQ asks about, by the class of its question.
var wireRules = map[input.Class][]engine.ObjectRule{
	"resource": slices.Concat(inBody(input.Queue, identity.Actions...), inBody(input.Exchange, identity.Actions...)),
	"topic":    inBody(input.Exchange, identity.Read, identity.Write),
}

func inBody(kind input.Kind, actions ...identity.Action) (rules []engine.ObjectRule) {
	for _, action := range actions {
		rules = append(rules, engine.ObjectRule{Action: action, Kind: kind, From: engine.FromBody})
	}
	return rules
}

func (*router) Rules(route *engine.Route) []engine.ObjectRule {
	switch route.Surface {
	case input.Management:
		return management.Rules(route)
	case input.Wire:
		return wireRules[route.Class]
	default:
		return route.Objects
	}
}

func (*router) BodyEffects(route *engine.Route) input.Effects {
	if route.Surface != input.Gateway {
		return 0
	}
	return gateway.BodyEffects(route)
}

func (*router) AskLists(q *engine.Question, catalog func(of string) *engine.Catalog) {
	if q.Route.Surface == input.Management {
		management.AskLists(q, catalog)
	}
}

func (*router) Status(q *engine.Question, refusal string) (status int) {
	switch surface := q.Route.Surface; {
	case surface == input.Management:
		return management.Status(q, refusal)
	case surface == input.Gateway && refusal != "":
		status, _ = gateway.RefusalFor(refusal)
	case surface == input.Admin && refusal != "":
		return admin.Status(refusal)
	case surface == input.Admin:
		return fasthttp.StatusOK
	}
	return status
}
