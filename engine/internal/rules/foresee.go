package rules

import (
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Most of what a short rule costs is the start of its evaluation. So for the
// rows of a list, one query goes through many names:
//
//	__names__ = ["a", "b"]; __name__ = __names__[__row__]; <the rule's body>
var (
	namesVar, nameVar, rowVar = ast.VarTerm("__names__"), ast.VarTerm("__name__"), ast.VarTerm("__row__")

	nameTerm = ast.NewTerm(nameRef)
	eachName = ast.Equality.Expr(nameVar, ast.RefTerm(namesVar, rowVar))
)

// withNameVar returns a body that takes the resource's name from nameVar.
func (p *Policy) withNameVar(body ast.Body) ast.Body {
	rewritten := slices.Clone(body)
	for i, expr := range body {
		if !p.readsName(expr) {
			continue
		}
		// The other terms stay the same ones, since OPA's indexes know them by address.
		rewritten[i] = new(*expr)
		if terms, isCall := expr.Terms.([]*ast.Term); isCall {
			terms = slices.Clone(terms)
			for j, term := range terms {
				if term.Equal(nameTerm) {
					terms[j] = nameVar
				}
			}
			rewritten[i].Terms = terms
		}
		// A helper rule, say, reads it where it cannot be replaced.
		if p.readsName(rewritten[i]) {
			rewritten[i].With = []*ast.With{{Target: nameTerm, Value: nameVar}}
		}
	}
	return rewritten
}

func (p *Policy) readsName(expr *ast.Expr) bool {
	return newSurvey(p.compiler, "").walk(expr).reads.fields&nameField != 0
}

// Foresee remembers the custom rules' objections to the facts' resource under
// each of the names, which costs far less than [Policy.Decide] on each new one.
// It reports whether it is worth calling again: not if no rule reads names, nor
// if one has failed, since only Decide can tell on which name.
func (p *Policy) Foresee(f *Facts, names []string) (worthwhile bool) {
	plan := p.plan(f.Surface)
	for i := range plan.groups {
		if group := &plan.groups[i]; group.reads.fields&nameField != 0 {
			if worthwhile = p.foresee(group, f, names) == nil; !worthwhile {
				break
			}
		}
	}
	return worthwhile
}

func (p *Policy) foresee(group *ruleGroup, f *Facts, names []string) error {
	var unknown []*ast.Term
	for _, f.Resource.Name = range names {
		if _, remembered := p.objections.Get(group.key(f)); !remembered {
			unknown = append(unknown, ast.StringTerm(strings.Clone(f.Resource.Name)))
		}
	}
	if len(unknown) < 2 {
		return nil
	}
	found, err := p.objectionsToEach(group, f, unknown)
	if err != nil {
		return err
	}
	p.evaluations.Add(uint64(len(unknown)))
	for row, name := range unknown {
		f.Resource.Name = string(name.Value.(ast.String))
		p.objections.Put(group.key(f), found[row])
	}
	return nil
}

func (p *Policy) objectionsToEach(group *ruleGroup, f *Facts, names []*ast.Term) ([][]objection, error) {
	run := p.evaluate(group.reads.fields, f)
	defer run.end()
	found := make([][]objection, len(names))
	loop := ast.Body{ast.Equality.Expr(namesVar, ast.ArrayTerm(names...)), eachName}
	helpers := topdown.NewVirtualCache()
	for _, rule := range group.rules {
		query := run.query(slices.Concat(loop, rule.forEach)).WithVirtualCache(helpers)
		if err := query.Iter(context.Background(), func(bindings topdown.QueryResult) error {
			row, _ := bindings[rowVar.Value.(ast.Var)].Value.(ast.Number).Int()
			reason := bindings[resultVar.Value.(ast.Var)]
			found[row] = append(found[row], objection{reason, reason.String(), rule.position})
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}
