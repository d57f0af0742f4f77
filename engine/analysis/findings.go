package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// findings gathers what changes, and merges all that can be said at once.
type findings struct {
	// pending is about the principal and scope in hand.
	pending []*finding
	merged  map[findingKey]*spread
	order   []findingKey
	spelled map[string]Objects
}

func newFindings() *findings {
	return &findings{merged: map[findingKey]*spread{}, spelled: map[string]Objects{}}
}

type finding struct {
	pair  *pair
	gain  bool
	names *nameset.Names
	set   nameset.Set
	Grounds
}

type findingKey struct {
	gain    bool
	objects Objects
	surface input.Surface
	action  identity.Action
	routes  string
}

// spread is who has the same finding, and where.
type spread struct {
	byScope map[string][]*identity.Principal
	Grounds
}

// note adds some names, or with none the routes as such, and returns where their grounds go.
func (f *findings) note(p *pair, names *nameset.Names, part nameset.Set, gain bool) *Grounds {
	for _, known := range f.pending {
		if known.pair == p && known.gain == gain && known.names == names {
			known.set.AddAll(part)
			return &known.Grounds
		}
	}
	added := &finding{pair: p, gain: gain, names: names, set: slices.Clone(part)}
	f.pending = append(f.pending, added)
	return &added.Grounds
}

// settle files what is pending under the principals that it holds for.
func (f *findings) settle(surface input.Surface, principals []*identity.Principal, scope string) {
	keyOf := func(one *finding) findingKey {
		return findingKey{gain: one.gain, objects: f.objects(one), surface: surface, action: one.pair.slot.Action}
	}
	for _, alike := range groupBy(f.pending, keyOf) {
		var routes []string
		for _, one := range alike {
			routes = append(routes, one.pair.routes...)
		}
		slices.Sort(routes)
		key := keyOf(alike[0])
		key.routes = strings.Join(slices.Compact(routes), "\n")
		same := f.merged[key]
		if same == nil {
			same = &spread{byScope: map[string][]*identity.Principal{}}
			f.merged[key], f.order = same, append(f.order, key)
		}
		same.byScope[scope] = append(same.byScope[scope], principals...)
		for _, one := range alike {
			same.add(one.Reasons, one.Lines)
		}
	}
	f.pending = f.pending[:0]
}

// holding is the findings of one principal about some objects in one scope.
type holding struct {
	principal *identity.Principal
	scope     string
	gain      bool
	objects   Objects
	// findings are indexes into the order.
	findings []int
}

func (f *findings) holdings() (all []*holding) {
	type key struct {
		principal *identity.Principal
		scope     string
		gain      bool
		objects   Objects
	}
	byKey := map[key]*holding{}
	for i, finding := range f.order {
		byScope := f.merged[finding].byScope
		for _, scope := range slices.Sorted(maps.Keys(byScope)) {
			for _, principal := range byScope[scope] {
				k := key{principal, scope, finding.gain, finding.objects}
				if byKey[k] == nil {
					byKey[k] = &holding{principal, scope, finding.gain, finding.objects, nil}
					all = append(all, byKey[k])
				}
				byKey[k].findings = append(byKey[k].findings, i)
			}
		}
	}
	return all
}

// changes returns the findings with gains first, since they are what a review must not miss.
func (f *findings) changes() []*Change {
	changes := []*Change{}
	for _, alike := range groupBy(f.holdings(), func(h *holding) string { return fmt.Sprint(h.findings) }) {
		byPrincipal := groupBy(alike, func(h *holding) *identity.Principal { return h.principal })
		for _, group := range groupBy(byPrincipal, func(own []*holding) string {
			if own[0].principal.Tenant != nil {
				return tenantPrefix
			}
			return fmt.Sprintf("%q", scopesOf(own))
		}) {
			changes = append(changes, f.change(slices.Concat(group...)))
		}
	}
	slices.SortStableFunc(changes, func(a, b *Change) int {
		if a.Gain != b.Gain {
			return map[bool]int{true: -1, false: 1}[a.Gain]
		}
		return cmp.Or(len(b.Principals)-len(a.Principals), slices.Compare(a.Principals, b.Principals), -cmp.Compare(a.Objects.Kind, b.Objects.Kind))
	})
	return changes
}

func (f *findings) change(holdings []*holding) *Change {
	principals := make([]*identity.Principal, len(holdings))
	for i, h := range holdings {
		principals[i] = h.principal
	}
	first := holdings[0]
	change := &Change{Gain: first.gain, Principals: namesOf(principals), Scopes: scopesOf(holdings), Objects: first.objects}
	for _, i := range first.findings {
		key := f.order[i]
		// The routes that are named after the kind tell a reader the most.
		routes := strings.Split(key.routes, "\n")
		slices.SortStableFunc(routes, func(a, b string) int {
			return strings.Count(b, "/"+string(key.objects.Kind)+"s") - strings.Count(a, "/"+string(key.objects.Kind)+"s")
		})
		change.Ways = append(change.Ways, Way{key.surface, key.action, routes})
		change.add(f.merged[key].Reasons, f.merged[key].Lines)
	}
	return change
}

func scopesOf(holdings []*holding) []string {
	scopes := []string{}
	for _, h := range holdings {
		if h.scope != "" && h.scope != tenantPrefix {
			scopes = append(scopes, h.scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// objects returns the same value for the same few names, whichever batch they are from.
func (f *findings) objects(one *finding) Objects {
	objects := Objects{one.pair.slot.Kind, one.names, one.set.Pack()}
	if count := one.set.Len(); count == 0 || count > fewNames {
		return objects
	}
	key := strings.Join(objects.First(fewNames), "\x00")
	if _, found := f.spelled[key]; !found {
		f.spelled[key] = objects
	}
	return f.spelled[key]
}
