package decisions

import (
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server/management"
)

type deed struct {
	surface input.Surface
	action  identity.Action
	kind    input.Kind
}

// usualRoutes are those meant by a question that names none.
var usualRoutes = map[deed]input.Route{
	{input.Gateway, identity.Read, input.Queue}:      {Method: "GET", Pattern: "/api/v1/pop/queue/{queue}"},
	{input.Gateway, identity.Write, input.Queue}:     {Method: "POST", Pattern: "/api/v1/push"},
	{input.Gateway, identity.Configure, input.Queue}: {Method: "POST", Pattern: "/api/v1/configure"},

	{input.Management, identity.Read, input.Queue}:         {Method: "GET", Pattern: "/api/queues/{vhost}/{name}"},
	{input.Management, identity.Write, input.Queue}:        {Method: "POST", Pattern: "/api/bindings/{vhost}/e/{source}/q/{queue}"},
	{input.Management, identity.Configure, input.Queue}:    {Method: "PUT", Pattern: "/api/queues/{vhost}/{name}"},
	{input.Management, identity.Read, input.Exchange}:      {Method: "GET", Pattern: "/api/exchanges/{vhost}/{name}"},
	{input.Management, identity.Write, input.Exchange}:     {Method: "POST", Pattern: "/api/bindings/{vhost}/e/{source}/e/{exchange}"},
	{input.Management, identity.Configure, input.Exchange}: {Method: "PUT", Pattern: "/api/exchanges/{vhost}/{name}"},
}

// The wire's routes that a question can be about. A login is not one: it needs the password.
const (
	wireVhost    = "/v1/rabbitmq/vhost"
	wireResource = "/v1/rabbitmq/resource"
	wireTopic    = "/v1/rabbitmq/topic"
)

func (a *question) usualRoute(surface input.Surface) input.Route {
	switch {
	case surface != input.Wire:
		return usualRoutes[deed{surface, a.action, a.object.kind}]
	case !a.hasObject():
		return input.Route{Method: "POST", Pattern: wireVhost}
	case a.routingKey != "":
		return input.Route{Method: "POST", Pattern: wireTopic}
	}
	return input.Route{Method: "POST", Pattern: wireResource}
}

func (a *question) findRoute(surface input.Surface, revision *engine.Revision) (*engine.Route, error) {
	if a.route.Pattern == "" {
		return a.inferRoute(surface, revision)
	}
	switch route := revision.Route(surface, a.route); {
	case route == nil:
		return nil, invalid("the surface %s has no route %q: mqgate routes lists them", surface, a.route.Method+" "+a.route.Pattern)
	case !a.fits(route):
		return nil, invalid("%s %s does not take %s", route.Method, route.Pattern, a.describeObject())
	case route.Partial && a.hasObject():
		return nil, invalid("%s %s is allowed in parts, so it has no answer for one resource", route.Method, route.Pattern)
	default:
		return route, nil
	}
}

// inferRoute takes the usual route or, failing that, the first of the class.
func (a *question) inferRoute(surface input.Surface, revision *engine.Revision) (*engine.Route, error) {
	suits := func(route *engine.Route) bool {
		return route != nil && route.Feature == a.route.Feature && a.fits(route) && !(route.Partial && a.hasObject()) &&
			(a.route.Class == "" || a.route.Class == route.Class) && (a.route.Method == "" || a.route.Method == route.Method)
	}
	if route := revision.Route(surface, a.usualRoute(surface)); suits(route) {
		return route, nil
	}
	table := revision.Routes(surface)
	if i := slices.IndexFunc(table, suits); i >= 0 && a.route.Class != "" {
		return table[i], nil
	}
	return nil, invalid("cannot tell which route of the surface %s is meant by %s: give its method and pattern", surface, a.describeObject())
}

// fits reports whether a request to the route can name the question's object.
// Otherwise the scope for one action would open another.
func (a *question) fits(route *engine.Route) bool {
	rules := route.Objects
	switch {
	case route.Surface == input.Wire && a.hasObject():
		return route.Pattern == wireResource || route.Pattern == wireTopic && a.object.kind == input.Exchange
	case route.Surface == input.Wire:
		return route.Pattern == wireVhost
	case !a.hasObject():
		return true
	case route.Surface == input.Management:
		rules = management.Rules(route)
	}
	return slices.ContainsFunc(rules, func(rule engine.ObjectRule) bool { return rule.Action == a.action && rule.Kind == a.object.kind })
}

func (a *question) describeObject() string {
	if !a.hasObject() {
		return "a question without an action and a resource"
	}
	return string(a.action) + " on " + string(a.object.kind) + "s"
}
