package analysis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// Change says that each of some principals gains or loses, in each of some
// scopes, each way to each of some objects. A key is only ever in its own tenant.
type Change struct {
	Gain       bool     `json:"gain"`
	Principals []string `json:"principals"`
	// Scopes is empty for routes that are about no vhost or tenant.
	Scopes []string `json:"scopes"`
	// Objects is empty if the routes as such are gained or lost.
	Objects Objects `json:"objects"`
	Ways    []Way   `json:"through"`
	// Grounds are the candidate's. For many objects, they are those of a sample.
	Grounds
}

// Objects is a set of queues or exchanges. Many changes can each have thousands,
// so their names are made only on demand.
type Objects struct {
	Kind  input.Kind
	names *nameset.Names
	bits  string
}

// Len counts the objects.
func (o Objects) Len() int { return nameset.Unpack(o.bits).Len() }

// First returns at most limit of them, as grants name them.
func (o Objects) First(limit int) []string {
	list := []string{}
	for index := range nameset.Unpack(o.bits).All() {
		if len(list) == limit {
			break
		}
		list = append(list, string(o.Kind)+":"+o.names.List[index])
	}
	return list
}

// MarshalJSON writes the list of them all.
func (o Objects) MarshalJSON() ([]byte, error) { return json.Marshal(o.First(o.Len())) }

// findings gathers what changes, and merges all that can be said at once.
type findings struct {
	// pending is about the principal and scope in hand.
	pending []*finding
	merged  map[findingKey]*spread
	order   []findingKey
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
		return findingKey{gain: one.gain, objects: Objects{one.pair.slot.Kind, one.names, one.set.Pack()}, surface: surface, action: one.pair.slot.Action}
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
			if same = (&spread{byScope: map[string][]*identity.Principal{}}); f.merged == nil {
				f.merged = map[findingKey]*spread{}
			}
			f.merged[key], f.order = same, append(f.order, key)
		}
		same.byScope[scope] = append(same.byScope[scope], principals...)
		for _, one := range alike {
			same.add(one.Reasons, one.Lines)
		}
	}
	f.pending = f.pending[:0]
}

// changes returns the findings with gains first, since they are what a review must not miss.
func (f *findings) changes() []*Change {
	type changeKey struct {
		gain     bool
		objects  Objects
		whoWhere string
	}
	changes, byKey := []*Change{}, map[changeKey]*Change{}
	for _, key := range f.order {
		same := f.merged[key]
		for _, scopes := range groupBy(slices.Sorted(maps.Keys(same.byScope)), func(scope string) string {
			if key.surface == input.Gateway {
				return ""
			}
			return fmt.Sprintf("%q", namesOf(same.byScope[scope]))
		}) {
			var principals []*identity.Principal
			for _, scope := range scopes {
				principals = append(principals, same.byScope[scope]...)
			}
			scopes = slices.DeleteFunc(scopes, func(scope string) bool { return scope == "" || scope == tenantPrefix })
			change := &Change{Gain: key.gain, Principals: namesOf(principals), Scopes: scopes, Objects: key.objects}
			at := changeKey{key.gain, key.objects, fmt.Sprintf("%q %q", change.Principals, scopes)}
			if byKey[at] == nil {
				byKey[at], changes = change, append(changes, change)
			}
			byKey[at].Ways = append(byKey[at].Ways, Way{key.surface, key.action, strings.Split(key.routes, "\n")})
			byKey[at].add(same.Reasons, same.Lines)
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
