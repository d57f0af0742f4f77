package analysis

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// Place is where some objects are.
type Place struct {
	// Scope is "vhost:NAME" or "tenant:NAME".
	Scope string
	Kind  input.Kind
}

// Known is the objects that are known to exist, or to have been used. The zero Known has none.
type Known struct {
	// Catalogs are the management API's lists, by what their rows are.
	Catalogs map[string]*engine.Catalog
	// Current is whether the catalogs are the broker's as they are now.
	Current bool
	// Named are the objects of requests.
	Named map[Place]map[string]bool
	// CutAt, unless zero, is when requests had named too many to take more.
	CutAt time.Time
}

func (k *Known) catalog(of string) *engine.Catalog { return k.Catalogs[of] }

func (k *Known) add(place Place, name string) (added bool) {
	if k.Named[place][name] {
		return false
	}
	if k.Named == nil {
		k.Named = map[Place]map[string]bool{}
	}
	if k.Named[place] == nil {
		k.Named[place] = map[string]bool{}
	}
	k.Named[place][strings.Clone(name)] = true
	return true
}

// anyOther is the name that stands for those that nothing spells out.
const anyOther = "*"

// Up to this many names for a pattern of scopes join those of each scope. More
// stay a batch of their own, which the scopes share.
const fewNames = 64

// inventory is the scopes and names that a survey tries.
type inventory struct {
	// vhosts are scopes.
	vhosts []string
	// vhostsAlike is whether, to the Rego, all vhosts but a caller's own are the same.
	vhostsAlike bool
	// objects counts those that are known, beside what the policies spell out.
	objects int

	own map[Place][]string
	// spread has the places whose scope is a pattern.
	spread   []Place
	batches  map[Place][]*nameset.Names
	distinct map[string]*nameset.Names
}

func newInventory(known *Known, policies ...*Policy) *inventory {
	all, vhosts := Known{}, map[string]bool{anyOther: true}
	for place, names := range known.Named {
		for name := range names {
			all.add(place, name)
		}
		vhosts[vhostOf(place.Scope)] = true
	}
	for of, catalog := range known.Catalogs {
		for _, row := range catalog.Rows(of) {
			if vhosts[row.Vhost] = true; row.Kind != "" {
				all.add(Place{vhostPrefix + row.Vhost, row.Kind}, row.Name)
			}
		}
	}
	v := &inventory{own: map[Place][]string{}, batches: map[Place][]*nameset.Names{}, distinct: map[string]*nameset.Names{}}
	for _, names := range all.Named {
		v.objects += len(names)
	}

	v.vhostsAlike = !slices.ContainsFunc(policies, func(p *Policy) bool { return p.Revision.TellsVhostsApart() })
	all.add(Place{anyOther, input.Queue}, anyOther)
	all.add(Place{anyOther, input.Exchange}, anyOther)
	for _, p := range policies {
		for _, vhost := range p.Revision.Spelled(func(scope string, kind input.Kind, name string) { all.add(Place{scope, kind}, name) }) {
			vhosts[vhost] = true
		}
	}
	for _, user := range policies[0].Directory.Users {
		for _, vhost := range user.Vhosts() {
			vhosts[vhost] = true
		}
	}
	delete(vhosts, "")
	for _, vhost := range slices.Sorted(maps.Keys(vhosts)) {
		v.vhosts = append(v.vhosts, vhostPrefix+vhost)
	}
	for place, names := range all.Named {
		if v.own[place] = slices.Sorted(maps.Keys(names)); strings.Contains(place.Scope, "*") {
			v.spread = append(v.spread, place)
		}
	}
	slices.SortFunc(v.spread, func(a, b Place) int { return strings.Compare(a.Scope, b.Scope) })
	return v
}

// vhostsFor returns the vhosts to try a caller in. Those that its permission
// entries do not name are left out if the Rego alone keeps it out of one, and so
// of all. Otherwise a survey would grow with the users times the vhosts.
func (v *inventory) vhostsFor(caller *identity.Principal, keptOut func(scope string) bool) []string {
	var own []string
	for _, vhost := range caller.Vhosts() {
		if vhost != "" {
			own = append(own, vhostPrefix+vhost)
		}
	}
	slices.Sort(own)
	other := slices.IndexFunc(v.vhosts, func(scope string) bool {
		_, isOwn := slices.BinarySearch(own, scope)
		return !isOwn
	})
	if v.vhostsAlike && other >= 0 && keptOut(v.vhosts[other]) {
		return slices.Compact(own)
	}
	return v.vhosts
}

// names returns the batches of names to try in a place. Places with the same
// names get the same batch, and so share what is worked out about it.
func (v *inventory) names(place Place) []*nameset.Names {
	if batches, found := v.batches[place]; found {
		return batches
	}
	own, batches := slices.Clone(v.own[place]), []*nameset.Names{}
	for _, pattern := range v.spread {
		switch names := v.own[pattern]; {
		case pattern.Kind != place.Kind || !grants.Fits(place.Scope, pattern.Scope):
		case len(names) <= fewNames:
			own = append(own, names...)
		default:
			batches = append(batches, v.batch("\x00"+pattern.Scope+string(pattern.Kind), names))
		}
	}
	for _, batch := range batches {
		own = slices.DeleteFunc(own, func(name string) bool { _, shared := slices.BinarySearch(batch.List, name); return shared })
	}
	if slices.Sort(own); len(own) > 0 {
		batches = append(batches, v.batch(strings.Join(own, "\x00"), own))
	}
	v.batches[place] = batches
	return batches
}

func (v *inventory) batch(key string, names []string) *nameset.Names {
	if v.distinct[key] == nil {
		v.distinct[key] = nameset.New(names)
	}
	return v.distinct[key]
}
