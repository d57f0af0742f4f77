package analysis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// Difference is what a candidate would change.
type Difference struct {
	Before  string        `json:"revision"`
	After   string        `json:"candidate"`
	Changes []*Change     `json:"changes"`
	Routes  []RouteChange `json:"routes"`
	Covered Coverage      `json:"covered"`
	Gaps    []string      `json:"not_covered"`
}

// Coverage counts what a [Difference] is over.
type Coverage struct {
	Principals int `json:"principals"`
	Routes     int `json:"routes"`
	Objects    int `json:"objects"`
}

// Any reports whether anything changes.
func (d *Difference) Any() bool { return len(d.Changes)+len(d.Routes) > 0 }

// Diff compares two policies that share a directory, for every principal, route
// and known object. It asks the engine once for each sort of them that either
// policy tells apart.
func Diff(ctx context.Context, before, after *Policy, known *Known, c Circumstances, progress Progress) (*Difference, error) {
	d := &differ{sides: [2]*Policy{before, after}, circumstances: c.settled(), inventory: newInventory(known, before, after), found: newFindings()}
	result := &Difference{Before: before.Revision.ID(), After: after.Revision.ID(), Routes: routeChanges(before, after)}
	var work []func() error
	var surfaces []input.Surface
	asked := map[*identity.Principal]bool{}
	for _, surface := range input.Surfaces {
		pairs, routes := d.pairs(surface)
		if result.Covered.Routes += routes; routes == 0 {
			continue
		}
		surfaces = append(surfaces, surface)
		for _, cohort := range cohorts(surface, d.circumstances.Time, before, after) {
			for _, principal := range cohort {
				asked[principal] = true
			}
			work = append(work, func() error { return d.compareCohort(ctx, surface, cohort, pairs) })
		}
	}
	delete(asked, identity.Anonymous)
	result.Covered.Principals, result.Covered.Objects = len(asked), d.inventory.objects
	for i := 0; i < len(work) && result.Before != result.After; i++ {
		if err := work[i](); err != nil {
			return nil, err
		}
		progress.tell(i+1, len(work))
	}
	result.Changes, result.Gaps = d.found.changes(), d.circumstances.surveyGaps(surfaces, before, after)
	names := "Other objects than the known ones were tried only by the names that grants spell out"
	if anySurface(surfaces, d.sides[:], (*engine.Revision).ReadsNames) {
		names = "Rules read the names of objects. Other names than the known ones were tried only where a rule or a grant spells them out"
	}
	result.Gaps = append(result.Gaps, names+". A name with * is one example of those that fit it.")
	if !known.CutAt.IsZero() {
		result.Gaps = append(result.Gaps, fmt.Sprintf("Requests named over %d objects. Those after %s were left out.", maxNamed, known.CutAt.Format(time.RFC3339)))
	}
	return result, nil
}

type differ struct {
	sides         [2]*Policy
	circumstances Circumstances
	inventory     *inventory
	found         *findings
}

// pair is the same sorts of request under both policies.
type pair struct {
	// probes stand for all the routes.
	probes [2]*probe
	slot   slot
	routes []string
}

func (p *pair) scoped() bool { return p.slot != slot{} || p.probes[0].inVhost || p.probes[1].inVhost }

// pairs returns each sort of request to a surface that either policy has a route for.
func (d *differ) pairs(surface input.Surface) (pairs []*pair, routeCount int) {
	var all []*pair
	seen, names := map[string]bool{}, map[string]bool{}
	for side, p := range d.sides {
		for _, route := range p.router.Served(surface) {
			var routes [2]*engine.Route
			routes[side], routes[1-side] = route, d.sides[1-side].counterpart(route)
			name := routeName(route)
			names[name] = true
			for _, at := range p.slots(route) {
				if key := fmt.Sprint(name, at); !seen[key] && routes[1-side] != nil {
					seen[key] = true
					all = append(all, &pair{[2]*probe{d.sides[0].probe(routes[0], at), d.sides[1].probe(routes[1], at)}, at, []string{name}})
				}
			}
		}
	}
	for _, alike := range groupBy(all, func(p *pair) string {
		return fmt.Sprint(p.slot.Action, p.slot.Kind, d.sides[0].likeness(p.probes[0]), "\x00", d.sides[1].likeness(p.probes[1]))
	}) {
		for _, other := range alike[1:] {
			alike[0].routes = append(alike[0].routes, other.routes...)
		}
		pairs = append(pairs, alike[0])
	}
	return pairs, len(names)
}

// counterpart returns the route that this policy takes a request to another's route for.
func (p *Policy) counterpart(other *engine.Route) *engine.Route {
	served := p.router.Served(other.Surface)
	if i := slices.IndexFunc(served, func(route *engine.Route) bool { return sameRow(route, other) }); i >= 0 {
		return served[i]
	}
	q := p.begin(Circumstances{})
	q.Method, q.Path = strings.Replace(other.Method, "*", "GET", 1), strings.NewReplacer("{", "_", "}", "_", "*", "_").Replace(other.Pattern)
	if p.router.Name(q, other.Surface, "") != nil {
		return nil
	}
	return q.Route
}

// sameRow reports whether two tables' rows are for the same requests.
func sameRow(a, b *engine.Route) bool {
	return a.Method == b.Method && a.Pattern == b.Pattern && (!a.IsCatchAll() || a.Endpoint == b.Endpoint)
}

func (d *differ) compareCohort(ctx context.Context, surface input.Surface, cohort []*identity.Principal, pairs []*pair) error {
	// The scope "" is for the requests that are about no vhost and name no object.
	scopes := []string{""}
	if surface == input.Gateway {
		scopes[0] = tenantScope(cohort[0])
	} else if surface != input.Admin {
		scopes = append(scopes, d.inventory.vhostsFor(cohort[0], func(scope string) bool { return d.keptOut(pairs, cohort[0], scope) })...)
	}
	for _, scope := range scopes {
		grantScope := scope
		if scope == "" {
			grantScope = vhostPrefix
		}
		groups, err := splitByGrants(cohort, grantScope, d.sides[:]...)
		if err != nil {
			return err
		}
		for _, group := range groups {
			if err := ctx.Err(); err != nil {
				return err
			}
			for _, p := range pairs {
				if scoped := p.scoped() || surface == input.Gateway; scoped != (scope != "") {
					continue
				}
				if err := d.compare(p, group[0], scope); err != nil {
					return err
				}
			}
			d.found.settle(surface, group, scope)
		}
	}
	return nil
}

// keptOut reports whether the Rego of both policies refuses a principal all that there is to do in a vhost.
func (d *differ) keptOut(pairs []*pair, principal *identity.Principal, scope string) bool {
	for _, p := range pairs {
		for side, policy := range d.sides {
			if p.scoped() && !policy.keepsOut(p.probes[side], principal, vhostOf(scope), d.circumstances) {
				return false
			}
		}
	}
	return true
}

// compare notes what changes for one principal in one sort of request.
func (d *differ) compare(p *pair, principal *identity.Principal, scope string) error {
	vhost := vhostOf(scope)
	var entered [2]*engine.Decision
	for side, policy := range d.sides {
		entered[side] = policy.enter(p.probes[side], principal, vhost, d.circumstances)
	}
	if refuses(entered[0]) && refuses(entered[1]) {
		return nil
	}
	if p.slot == (slot{}) {
		if entered[0].Allow != entered[1].Allow {
			d.found.note(p, nil, nil, entered[1].Allow).add(entered[1].Reasons, entered[1].Lines)
		}
		return nil
	}
	for _, names := range d.inventory.names(Place{scope, p.slot.Kind}) {
		parts, err := d.partition(p, entered, vhost, names)
		if err != nil {
			return err
		}
		for _, part := range parts {
			decide := func(side, index int) *engine.Decision {
				return d.sides[side].name(p.probes[side], entered[side], vhost, names.List[index])
			}
			if first := part.First(); decide(0, first).Allow != decide(1, first).Allow {
				grounds := d.found.note(p, names, part, decide(1, first).Allow)
				for index := range sample(part) {
					decision := decide(1, index)
					grounds.add(decision.Reasons, decision.Lines)
				}
			}
		}
	}
	return nil
}

// partition sorts names into those that both policies treat alike.
func (d *differ) partition(p *pair, entered [2]*engine.Decision, vhost string, names *nameset.Names) (parts []nameset.Set, err error) {
	parts = []nameset.Set{names.Every()}
	for side, policy := range d.sides {
		for _, rule := range p.probes[side].rules {
			if refuses(entered[side]) {
				break
			}
			if parts, err = policy.Refine(&policy.q, engine.Object{Action: rule.Action, Kind: rule.Kind, Vhost: vhost}, names, parts); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}

// sample yields a few members from all over a set, whose lines may differ though their outcome does not.
func sample(set nameset.Set) func(func(int) bool) {
	return func(yield func(int) bool) {
		count := set.Len()
		for i := range min(count, maxGrounds) {
			if !yield(set.Nth(i * count / min(count, maxGrounds))) {
				return
			}
		}
	}
}
