package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
)

// probe is a sort of request: one to a route that names one object in a certain
// place, or none. Whatever else its path names is taken to be allowed.
type probe struct {
	route *engine.Route
	// rules are the route's for the named object, if any.
	rules []engine.ObjectRule
	// every are the objects that stand for all names.
	every   []engine.Object
	effects input.Effects
	// inVhost is whether the request as a whole is about a vhost.
	inVhost bool
}

// slot is a place where a request names an object. The zero slot is none.
type slot = engine.ObjectRule

func hasVhost(route *engine.Route) bool {
	return slices.Contains(route.Segments(), "{vhost}") || route.Surface == input.Wire && route.Class != "login"
}

// slots lists the places where a request to a route can name an object, with
// the zero slot if it need not name any.
func (p *Policy) slots(route *engine.Route) []slot {
	var slots []slot
	if !route.Takes(engine.FromPath) && (route.Surface != input.Wire || len(p.router.Rules(route)) == 0) {
		slots = append(slots, slot{})
	}
	for _, rule := range p.router.Rules(route) {
		if rule.From != engine.FromEvery {
			slots = append(slots, rule)
		}
	}
	return slots
}

// probe returns the request to a route that names an object in a slot. The slot
// may be from another policy's table, and this one may ask something else there.
func (p *Policy) probe(route *engine.Route, at slot) *probe {
	request := &probe{route: route, inVhost: hasVhost(route)}
	for _, rule := range p.router.Rules(route) {
		switch samePlace := rule.From == at.From && rule.Param == at.Param; {
		case samePlace && (rule.Kind == at.Kind || rule.From == engine.FromPath || rule.From == engine.FromQuery):
			request.rules = append(request.rules, rule)
		case rule.From == engine.FromEvery, rule.From == engine.FromQuery && !route.Takes(engine.FromRows):
			request.every = append(request.every, engine.Object{Action: rule.Action, Kind: rule.Kind, Every: true})
		}
	}
	if at.From == engine.FromBody && len(request.rules) > 0 {
		// Each rule on a body is for other names in it.
		request.rules = []engine.ObjectRule{request.rules[max(slices.Index(request.rules, at), 0)]}
		request.effects = p.router.BodyEffects(route)
	}
	return request
}

// likeness is the same for two probes that get the same outcomes.
func (p *Policy) likeness(request *probe) string {
	var key strings.Builder
	fmt.Fprint(&key, p.Revision.RouteLikeness(request.route), request.every, request.effects, request.inVhost)
	for _, rule := range request.rules {
		fmt.Fprint(&key, rule.Action, rule.Kind, rule.From)
	}
	return key.String()
}

// enter puts what a probe asks whatever its object's name is. Unless that is
// refused, [Policy.name] can follow; it is nil if nothing needed asking.
func (p *Policy) enter(request *probe, principal *identity.Principal, vhost string, c Circumstances) *engine.Decision {
	q := p.begin(c)
	if q.Route = request.route; request.inVhost {
		q.Vhost = vhost
	}
	p.logIn(principal)
	q.Objects = append(q.Objects, request.every...)
	var decision *engine.Decision
	if len(request.rules) > 0 && (request.rules[0].From == engine.FromBody || request.rules[0].From == engine.FromQuery) {
		decision = p.Screen(q)
	}
	q.Effects = request.effects
	if decision == nil && (len(request.rules) == 0 || len(request.every) > 0 || request.route.Partial || request.rules[0].From == engine.FromRows) {
		decision = p.Decide(q)
	}
	return decision
}

func refuses(decision *engine.Decision) bool { return decision != nil && !decision.Allow }

// keepsOut reports whether the Rego refuses a probe, whatever its names and the grants are.
func (p *Policy) keepsOut(request *probe, principal *identity.Principal, vhost string, c Circumstances) bool {
	if entered := p.enter(request, principal, vhost, c); refuses(entered) && entered.Rule != grants.File {
		return true
	}
	return slices.ContainsFunc(request.rules, func(rule engine.ObjectRule) bool {
		return p.RefusesOutright(&p.q, engine.Object{Action: rule.Action, Kind: rule.Kind, Vhost: vhost})
	})
}

// name completes the request that was last entered, with the decision so far.
func (p *Policy) name(request *probe, entered *engine.Decision, vhost, name string) *engine.Decision {
	decision := entered
	for _, rule := range request.rules {
		if refuses(decision) {
			break
		}
		decision = p.DecideObject(&p.q, &engine.Object{Action: rule.Action, Kind: rule.Kind, Name: name, Vhost: vhost})
	}
	return decision
}

// vhostOf is the vhost that a scope stands for, or "" for a tenant.
func vhostOf(scope string) string {
	if vhost, found := strings.CutPrefix(scope, vhostPrefix); found {
		return vhost
	}
	return ""
}
