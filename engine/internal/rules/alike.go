package rules

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

var (
	routeFields    = fieldsUnder("route")
	permittedField = fieldsUnder("resource", "permitted")

	errTooSlow = fmt.Errorf("the policy ran for more than %s on one question", Timeout)
)

// CallerLikeness is the same for two callers that the policy cannot tell apart on a surface.
func (p *Policy) CallerLikeness(surface input.Surface, caller *Caller) string {
	plan := p.plan(surface)
	return string(caller.digests[plan.whole.callerView][:]) + string(caller.digests[plan.exposed.callerView][:])
}

// RouteLikeness is the same for two routes that the policy cannot tell apart.
func (p *Policy) RouteLikeness(surface input.Surface, route *input.Route) string {
	plan, facts := p.plan(surface), &Facts{Route: route}
	var key memo.Key
	for field := range ((plan.whole.reads.fields | plan.exposed.reads.fields) & routeFields).all() {
		key = field.key(key, facts)
	}
	return string(key)
}

// ReadsName reports whether a surface's verdicts can depend on an object's name.
func (p *Policy) ReadsName(surface input.Surface) bool {
	return p.plan(surface).whole.reads.fields&nameField != 0
}

// ReadsPermitted reports whether a surface's verdicts can depend on the user's patterns.
func (p *Policy) ReadsPermitted(surface input.Surface) bool {
	return p.plan(surface).whole.reads.fields&permittedField != 0
}

// ReadsRoutingKey reports whether a surface's verdicts can depend on the routing key.
func (p *Policy) ReadsRoutingKey(surface input.Surface) bool {
	return p.plan(surface).whole.reads.fields&fieldsUnder("routing_key") != 0
}

// Refine splits parts until, with the other facts as they are, all names of a
// part get the same outcome and the same subjects.
func (p *Policy) Refine(f *Facts, names *nameset.Names, parts []nameset.Set) ([]nameset.Set, error) {
	plan := p.plan(f.Surface)
	if plan.rest.reads.fields&nameField != 0 {
		return p.refineByVerdict(f, names, parts)
	}
	for i := range plan.groups {
		group := &plan.groups[i]
		if group.reads.fields&nameField == 0 {
			continue
		}
		f.Resource.Name = ""
		key := string(group.key(f))
		sets, err := names.Remember(p, key, func() ([]nameset.Set, error) { return p.groupByObjections(group, key, f, names) })
		if err != nil {
			return nil, err
		}
		if sets == nil {
			// Whether a failing rule is asked at all is up to the decision as a whole.
			return p.refineByVerdict(f, names, parts)
		}
		parts = nameset.Refine(parts, sets...)
	}
	return parts, nil
}

func (p *Policy) refineByVerdict(f *Facts, names *nameset.Names, parts []nameset.Set) ([]nameset.Set, error) {
	f.Resource.Name = ""
	key := string(p.plan(f.Surface).whole.key(f))
	sets, err := names.Remember(p, key, func() ([]nameset.Set, error) { return p.groupByVerdict(f, names) })
	return nameset.Refine(parts, sets...), err
}

func (p *Policy) groupByVerdict(f *Facts, names *nameset.Names) ([]nameset.Set, error) {
	return names.Group(func(name string) (string, error) {
		f.Resource.Name = name
		verdict := p.Decide(f)
		if verdict.TimedOut {
			return "", errTooSlow
		}
		return fmt.Sprint(verdict.Allow, verdict.Refusal, verdict.SubjectsKey, verdict.Lines), nil
	})
}

// groupByObjections tries each name on each rule, once for all callers of whom
// the rule asks the same about a name. It returns no sets if a rule fails on one.
func (p *Policy) groupByObjections(group *ruleGroup, key string, f *Facts, names *nameset.Names) (sets []nameset.Set, err error) {
	for i := range group.rules {
		rule := &group.rules[i]
		remainder, selfContained := p.remainder(group, rule, f)
		if !selfContained {
			remainder = key
		}
		more, err := names.Remember(rule, remainder, func() ([]nameset.Set, error) { return p.groupByReasons(group, rule, f, names) })
		if more == nil {
			return nil, err
		}
		sets = append(sets, more...)
	}
	return sets, nil
}

// A rule with more reasons than this spells the name into them. Past it, only
// whether the rule fires tells names apart.
const maxReasons = 16

func (p *Policy) groupByReasons(group *ruleGroup, rule *customRule, f *Facts, names *nameset.Names) ([]nameset.Set, error) {
	var seen []string
	sets, err := names.Group(func(name string) (string, error) {
		f.Resource.Name = name
		run := p.evaluate(group.reads.fields, f)
		defer run.end()
		reasons, err := results(run.query(rule.body))
		if len(reasons) == 0 || err != nil {
			return "", err
		}
		label := fmt.Sprint(reasons)
		if !slices.Contains(seen, label) {
			if len(seen) == maxReasons {
				return "fires", nil
			}
			seen = append(seen, label)
		}
		return label, nil
	})
	if isTimeout(err) {
		return nil, errTooSlow
	}
	return sets, nil
}

// remainder writes out what is left of a rule when all but the name is known.
// It is not self-contained if it still refers to other input.
func (p *Policy) remainder(group *ruleGroup, rule *customRule, f *Facts) (text string, selfContained bool) {
	run := p.evaluate(group.reads.fields&^nameField, f)
	defer run.end()
	var written putAside
	bodies, support, err := run.query(rule.body.Copy()).WithUnknowns(unknownName).WithQueryTracer(&written).
		WithNondeterministicBuiltins(true).PartialRun(context.Background())
	left := newSurvey(p.compiler, "")
	for _, body := range bodies {
		left.walk(body)
		fmt.Fprintln(&written, body)
	}
	for _, module := range support {
		for _, helper := range module.Rules {
			left.walk(helper)
		}
		fmt.Fprintln(&written, module)
	}
	return "\n" + written.String(), err == nil && left.reads.fields&^nameField == 0 && !left.reads.clock
}

// putAside notes the expressions that partial evaluation leaves for later. One
// can fail on some names even in a rule that could never have fired.
type putAside struct{ strings.Builder }

func (*putAside) Enabled() bool               { return true }
func (*putAside) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (p *putAside) TraceEvent(event topdown.Event) {
	if expr, ok := event.Node.(*ast.Expr); ok && event.Op == topdown.SaveOp {
		fmt.Fprintln(p, positionOf(expr.Location), expr.Index)
	}
}
