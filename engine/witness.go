package engine

import (
	"github.com/mqgate/mqgate/engine/audit"
)

// Witness is told of each recorded decision, before the request goes on. It
// must be quick, change nothing, and copy whatever it keeps.
type Witness interface {
	Saw(state *State, q *Question, id audit.ID, entry *audit.Entry)
	// SawRows follows Saw for a list whose rows came from the broker. It may keep them.
	SawRows(state *State, q *Question, id audit.ID, entry *audit.Entry, rows *audit.Rows)
}

// SetWitness replaces the gate's witness. Nil is none.
func (g *Gate) SetWitness(witness Witness) {
	if witness == nil {
		g.witness.Store(nil)
	} else {
		g.witness.Store(&witness)
	}
}
