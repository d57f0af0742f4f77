package engine

import (
	"time"

	"github.com/mqgate/mqgate/engine/audit"
)

// RelayPatience bounds the deciding of all rows of a relayed list, however slow a rule is for each.
const RelayPatience = 10 * time.Second

// DecideRelayed answers whether a name, or every name, shows in a list that the
// broker supplies after the question was allowed. It records nothing.
func (s *State) DecideRelayed(q *Question, name string, every bool) (decision *Decision) {
	for _, rule := range q.Route.Objects {
		if rule.From != FromRows {
			continue
		}
		if decision = s.DecideObject(q, &Object{Action: rule.Action, Kind: rule.Kind, Name: name, Every: every}); !decision.Allow {
			break
		}
	}
	if decision == nil {
		return s.decideWhole(q)
	}
	return decision
}

// RecordOutcome adds what became of an allowed question to the log.
func (g *Gate) RecordOutcome(state *State, q *Question, of audit.ID, outcome audit.Outcome) error {
	err := g.log.AppendOutcome(of, outcome)
	if witness := g.witness.Load(); witness != nil && err == nil && outcome.Rows != nil {
		(*witness).SawRows(state, q, of, &q.scratch.entry, outcome.Rows)
	}
	return err
}
