package analysis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// Target is an action on an object.
type Target struct {
	Action identity.Action `json:"action"`
	Kind   input.Kind      `json:"kind"`
	Name   string          `json:"name"`
	// Scope is "vhost:NAME" or "tenant:NAME".
	Scope string `json:"scope"`
}

// Reach is who can act on an object.
type Reach struct {
	Target
	Revision  string   `json:"revision"`
	Directory string   `json:"directory"`
	Holders   []Holder `json:"principals"`
	// Asked counts the principals that were asked about.
	Asked int      `json:"asked"`
	Gaps  []string `json:"not_covered"`
}

// Holder is a principal that can, with the ways in which it can.
type Holder struct {
	Principal string `json:"principal"`
	Ways      []Way  `json:"through"`
	Grounds
}

// Way is some routes of a surface. Holders and changes may share the list.
type Way struct {
	Surface input.Surface   `json:"surface"`
	Action  identity.Action `json:"action,omitempty"`
	Routes  []string        `json:"routes"`
}

// WhoCan names every principal that some route lets act on an object. If only is
// not "", no other surface counts.
func (p *Policy) WhoCan(ctx context.Context, target Target, only input.Surface, c Circumstances) (*Reach, error) {
	surfaces, err := p.surfacesOf(target.Scope, only)
	if err != nil {
		return nil, err
	}
	c = c.settled()
	holders, asked := map[string]*Holder{}, map[*identity.Principal]bool{}
	for _, surface := range surfaces {
		probes := p.probesFor(surface, target)
		for _, cohort := range cohorts(surface, c.Time, p) {
			if surface == input.Gateway && tenantScope(cohort[0]) != target.Scope {
				continue
			}
			groups, err := splitByGrants(cohort, target.Scope, p)
			if err != nil {
				return nil, err
			}
			for _, group := range groups {
				if ctx.Err() != nil {
					return nil, ctx.Err()
				}
				way, grounds := p.tryProbes(probes, group[0], target, c)
				for _, principal := range group {
					if asked[principal] = true; way.Routes != nil {
						addWay(holders, principal.String(), way, grounds)
					}
				}
			}
		}
	}
	delete(asked, identity.Anonymous)
	reach := &Reach{
		Target: target, Revision: p.Revision.ID(), Directory: p.Directory.Version(),
		Holders: []Holder{}, Asked: len(asked), Gaps: c.surveyGaps(surfaces, p),
	}
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		reach.Holders = append(reach.Holders, *holders[name])
	}
	return reach, nil
}

func addWay(holders map[string]*Holder, name string, way Way, grounds Grounds) {
	if holders[name] == nil {
		holders[name] = &Holder{Principal: name}
	}
	holders[name].Ways = append(holders[name].Ways, way)
	holders[name].add(grounds.Reasons, grounds.Lines)
}

// surfacesOf returns the surfaces on which a scope's objects are.
func (p *Policy) surfacesOf(scope string, only input.Surface) ([]input.Surface, error) {
	surfaces := []input.Surface{input.Management, input.Wire}
	if tenant, found := strings.CutPrefix(scope, tenantPrefix); found {
		if surfaces = []input.Surface{input.Gateway}; p.Directory.Tenant(tenant) == nil {
			return nil, fmt.Errorf("there is no tenant %q", tenant)
		}
	} else if vhostOf(scope) == "" {
		return nil, fmt.Errorf("scope %q: want vhost:NAME or tenant:NAME", scope)
	}
	if only == "" {
		return surfaces, nil
	}
	if !slices.Contains(surfaces, only) {
		return nil, fmt.Errorf("the surface %s has no objects in %q", only, scope)
	}
	return []input.Surface{only}, nil
}

// probesFor returns the requests that act on the target, grouped by likeness.
func (p *Policy) probesFor(surface input.Surface, target Target) [][]*probe {
	var probes []*probe
	for _, route := range p.router.Served(surface) {
		for _, rule := range p.router.Rules(route) {
			if rule.Action != target.Action || rule.Kind != target.Kind {
				continue
			}
			if rule.From == engine.FromEvery {
				rule = slot{}
			}
			probes = append(probes, p.probe(route, rule))
		}
	}
	return groupBy(probes, p.likeness)
}

func (p *Policy) tryProbes(probes [][]*probe, principal *identity.Principal, target Target, c Circumstances) (way Way, grounds Grounds) {
	vhost := vhostOf(target.Scope)
	for _, alike := range probes {
		decision := p.name(alike[0], p.enter(alike[0], principal, vhost, c), vhost, target.Name)
		if !decision.Allow {
			continue
		}
		grounds.add(decision.Reasons, decision.Lines)
		for _, request := range alike {
			way.Surface, way.Routes = request.route.Surface, append(way.Routes, routeName(request.route))
		}
	}
	slices.Sort(way.Routes)
	way.Routes = slices.Compact(way.Routes)
	return way, grounds
}

// ParseObject reads "queue:NAME" or "exchange:NAME", with or without an action
// in front, as in "write:queue:NAME".
func ParseObject(text string) (engine.Object, error) {
	var object engine.Object
	word, rest, _ := strings.Cut(text, ":")
	if action := identity.Action(strings.ToLower(word)); slices.Contains(identity.Actions, action) {
		object.Action = action
		word, rest, _ = strings.Cut(rest, ":")
	}
	if object.Kind, object.Name = input.Kind(strings.ToLower(word)), rest; rest == "" || object.Kind != input.Queue && object.Kind != input.Exchange {
		return object, fmt.Errorf("object %q: want queue:NAME or exchange:NAME", text)
	}
	return object, nil
}
