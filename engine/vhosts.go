package engine

import (
	"cmp"
	"slices"

	"github.com/mqgate/mqgate/engine/input"
)

// unnamedVhost stands for the vhosts that neither the policy nor a user names.
const unnamedVhost = "<any other vhost>"

// TellsVhostsApart reports whether the Rego may treat a caller differently in two
// vhosts, neither of which its permission entries name.
func (r *Revision) TellsVhostsApart() bool { return r.rules.OwnRulesReadVhost() }

// RefusesOutright reports whether the Rego refuses an object under any name, so that no grant counts.
func (s *State) RefusesOutright(q *Question, object Object) bool {
	facts := s.facts(q)
	if facts.Vhost = cmp.Or(object.Vhost, q.Vhost); object.Kind != "" {
		facts.Action = object.Action
	}
	for _, permitted := range [...]bool{false, true} {
		if facts.Resource = (input.Resource{Kind: object.Kind, Permitted: permitted}); !s.Revision.rules.RefusesOutright(facts) {
			return false
		}
	}
	return true
}

// VhostExamples returns vhosts such that a caller who is allowed in all of them,
// and in those of its own permission entries, is allowed in any. It returns nil
// if a team's rule reads the vhost, since no examples could stand for all then.
func (r *Revision) VhostExamples() []string {
	if r.TellsVhostsApart() {
		return nil
	}
	vhosts := append(r.Spelled(func(string, input.Kind, string) {}), unnamedVhost)
	slices.Sort(vhosts)
	return slices.Compact(vhosts)
}
