package analysis

import (
	"context"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

// Access is the route classes that some principals may use in a scope, whatever
// grants and rules then say about single objects.
type Access struct {
	Surface    input.Surface `json:"surface"`
	Principals []string      `json:"principals"`
	// Scope is "" for the routes that are about no vhost or tenant.
	Scope   string        `json:"scope"`
	Classes []input.Class `json:"classes"`
}

// Matrix lists who may use which route classes in which vhosts and tenants. It
// leaves out what anyone may do without a login.
func (p *Policy) Matrix(ctx context.Context, known *Known, c Circumstances) ([]Access, error) {
	c = c.settled()
	matrix, inventory := []Access{}, newInventory(known, p)
	for _, surface := range input.Surfaces {
		var probes []*probe
		for _, route := range p.router.Served(surface) {
			request := &probe{route: route, inVhost: hasVhost(route)}
			if !p.enter(request, identity.Anonymous, "", c).Allow {
				probes = append(probes, request)
			}
		}
		for _, cohort := range cohorts(surface, c.Time, p) {
			names := namesOf(cohort)
			vhosts := inventory.vhostsFor(cohort[0], func(scope string) bool { return p.classes(probes, cohort[0], scope, c) == nil })
			for _, scope := range append([]string{""}, vhosts...) {
				if ctx.Err() != nil {
					return nil, ctx.Err()
				}
				classes := p.classes(probes, cohort[0], scope, c)
				if surface == input.Gateway && cohort[0].Tenant != nil {
					scope = tenantScope(cohort[0])
				}
				if classes != nil {
					matrix = append(matrix, Access{surface, names, scope, classes})
				}
			}
		}
	}
	return matrix, nil
}

func (p *Policy) classes(probes []*probe, principal *identity.Principal, scope string, c Circumstances) (classes []input.Class) {
	for _, request := range probes {
		if request.inVhost == (scope != "") && !slices.Contains(classes, request.route.Class) && p.enter(request, principal, vhostOf(scope), c).Allow {
			classes = append(classes, request.route.Class)
		}
	}
	return classes
}
