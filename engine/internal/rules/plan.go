package rules

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/input"
)

var (
	exposedRef  = ast.MustParseRef("data.mqgate.exposed")
	decisionRef = ast.MustParseRef("data.mqgate.decision")
	denyRef     = ast.MustParseRef("data.mqgate.custom.deny")
)

// plan is how one surface's questions are answered.
//
// The shipped rules read only fields with few values, so a few remembered
// verdicts serve everyone. Custom rules tend to read names, addresses and the
// clock. So they are evaluated first and by themselves, grouped by what they
// read, and the decision is then evaluated with their objections filled in. A
// new name costs only the rules that look at names.
type plan struct {
	exposed query
	// whole is the decision with everything in it.
	whole query
	// rest is the decision, given the objections of groups.
	rest   query
	groups []ruleGroup
	// screen is the decision without objections. It is rest, unless the policy
	// cannot be taken apart.
	screen query
}

// ruleGroup is the custom rules that read the same things.
type ruleGroup struct {
	query
	rules []customRule
}

type customRule struct {
	position source.Position
	// body binds resultVar to each reason that the rule gives.
	body ast.Body
	// forEach is body for the name in nameVar.
	forEach ast.Body
}

func (p *Policy) newPlan(surface input.Surface) *plan {
	if newSurvey(p.compiler, "").walk(decisionRef).walk(exposedRef).usesWith {
		whole := p.newQuery(newSurvey(p.compiler, "").walk(decisionRef).walk(exposedRef).reads)
		return &plan{exposed: p.newQuery(whole.reads), whole: whole, rest: whole, screen: p.newQuery(whole.reads)}
	}
	denyRules := p.compiler.GetRulesExact(denyRef)
	slices.SortFunc(denyRules, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	plan := &plan{
		exposed: p.newQuery(newSurvey(p.compiler, surface).walk(exposedRef).reads),
		whole:   p.newQuery(newSurvey(p.compiler, surface).walk(decisionRef).reads),
		rest:    p.newQuery(newSurvey(p.compiler, surface, denyRules...).walk(decisionRef).reads),
	}
	plan.screen = plan.rest
	for _, rule := range denyRules {
		if forOtherSurface(rule, surface) {
			continue
		}
		reads := newSurvey(p.compiler, surface).walk(rule).reads
		i := slices.IndexFunc(plan.groups, func(g ruleGroup) bool { return g.reads == reads })
		if i < 0 {
			i = len(plan.groups)
			plan.groups = append(plan.groups, ruleGroup{query: p.newQuery(reads)})
		}
		body := binding(rule.Head.Key, rule.Body...)
		plan.groups[i].rules = append(plan.groups[i].rules, customRule{positionOf(rule.Location), body, p.withNameVar(body)})
	}
	return plan
}

func positionOf(location *ast.Location) source.Position {
	if location == nil {
		return source.Position{File: "policy"}
	}
	return source.Position{File: location.File, Line: location.Row}
}
