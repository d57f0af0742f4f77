package engine

import (
	"slices"

	"github.com/mqgate/mqgate/engine/input"
)

// unnamedVhost stands for the vhosts that neither the policy nor a user names.
const unnamedVhost = "<any other vhost>"

// VhostExamples returns vhosts such that a caller who is allowed in all of them,
// and in those of its own permission entries, is allowed in any. It returns nil
// if a team's rule reads the vhost, since no examples could stand for all then.
func (r *Revision) VhostExamples() []string {
	if r.rules.OwnRulesReadVhost() {
		return nil
	}
	vhosts := append(r.Spelled(func(string, input.Kind, string) {}), unnamedVhost)
	slices.Sort(vhosts)
	return slices.Compact(vhosts)
}
