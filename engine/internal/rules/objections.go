package rules

import (
	"context"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/internal/memo"
)

// objection is a reason that a custom rule gave.
type objection struct {
	reason *ast.Term
	// written is the reason as Rego writes it, which tells any two values apart.
	written  string
	position source.Position
}

func appendObjections(key memo.Key, objections []objection) memo.Key {
	for _, objection := range objections {
		key = key.Text(objection.written).Text(objection.position.File).Number(objection.position.Line)
	}
	return key
}

// collect adds a group's objections to the facts.
func (p *Policy) collect(group *ruleGroup, f *Facts) error {
	key := group.key(f)
	found, remembered := p.objections.Get(key)
	if !remembered {
		p.evaluations.Add(1)
		run := p.evaluate(group.reads.fields, f)
		defer run.end()
		// Helper rules that the group's rules share are evaluated once.
		helpers := topdown.NewVirtualCache()
		for _, rule := range group.rules {
			reasons, err := results(run.query(rule.body).WithVirtualCache(helpers))
			if err != nil {
				return err
			}
			for _, reason := range reasons {
				found = append(found, objection{reason, reason.String(), rule.position})
			}
		}
		p.objections.Put(key, found)
	}
	f.objections = append(f.objections, found...)
	return nil
}

var (
	unknownName    = []*ast.Term{nameTerm}
	possibleReason = ast.StringTerm("a custom rule could refuse some names")
)

// collectPossible adds an objection for each of a group's rules that could fire
// for some name: those of which partial evaluation leaves anything.
func (p *Policy) collectPossible(group *ruleGroup, f *Facts) error {
	key := group.key(f).Text("every name")
	found, remembered := p.objections.Get(key)
	if !remembered {
		p.evaluations.Add(1)
		run := p.evaluate(group.reads.fields&^nameField, f)
		defer run.end()
		for _, rule := range group.rules {
			remainder, _, err := run.query(rule.body.Copy()).
				WithUnknowns(unknownName).
				WithNondeterministicBuiltins(true). // The clock is known.
				PartialRun(context.Background())
			if err != nil {
				return err
			}
			if len(remainder) > 0 {
				found = append(found, objection{possibleReason, possibleReason.String(), rule.position})
			}
		}
		p.objections.Put(key, found)
	}
	f.objections = append(f.objections, found...)
	return nil
}
