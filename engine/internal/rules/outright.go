package rules

import (
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// RefusesOutright reports whether the facts are refused whatever the resource's
// name is: the decision refuses before it gets to anything that reads names.
func (p *Policy) RefusesOutright(f *Facts) bool {
	plan := p.plan(f.Surface)
	if plan.rest.reads.fields&nameField != 0 || p.Screen(f).Allow {
		return false
	}
	key := plan.rest.key(f)
	outright, found := p.outright.Get(key)
	if !found {
		run := p.evaluate(plan.rest.reads.fields, f)
		defer run.end()
		var watch denyWatch
		_, err := results(run.query(binding(ast.NewTerm(decisionRef))).WithQueryTracer(&watch))
		outright = err == nil && !watch.reached
		p.outright.Put(key, outright)
	}
	return outright
}

// denyWatch notes whether an evaluation gets as far as the custom rules.
type denyWatch struct{ reached bool }

func (*denyWatch) Enabled() bool               { return true }
func (*denyWatch) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (w *denyWatch) TraceEvent(event topdown.Event) {
	if expr, ok := event.Node.(*ast.Expr); ok && event.Op == topdown.EvalOp {
		ast.WalkRefs(expr, func(ref ast.Ref) bool {
			w.reached = w.reached || ref.HasPrefix(denyRef) || denyRef.HasPrefix(ref.GroundPrefix())
			return w.reached
		})
	}
}
