package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mqgate/mqgate/domain/source"
)

// PolicyError is the refusal given when the policy fails or gives no verdict.
const PolicyError = "policy_error"

// Verdict is the policy's answer. It is shared and must not be changed.
type Verdict struct {
	// ID is unique within the policy.
	ID    int
	Allow bool
	// Refusal names the reply to a refused request. In an allowing verdict it
	// is the reply to give if grants refuse.
	Refusal string
	Reasons []string
	// Lines are the heads of the deciding rules, custom rules first.
	Lines []source.Position
	// Subjects are those of grants that the caller holds, and SubjectsKey the same as one string.
	Subjects    []string
	SubjectsKey string
	// Unfiltered lets the request count rows that the caller may not read.
	Unfiltered bool
	TimedOut   bool
}

// verdict answers a decision query, with the facts' objections standing in for
// the custom rules if fillIn is set.
func (p *Policy) verdict(query *query, f *Facts, fillIn bool) *Verdict {
	key := appendObjections(query.key(f), f.objections)
	f.key = key
	verdict, found := p.verdicts.Get(key)
	if !found {
		if verdict = p.evaluateVerdict(query, f, fillIn); !verdict.TimedOut {
			p.verdicts.Put(key, verdict)
		}
	}
	return verdict
}

func (p *Policy) evaluateVerdict(query *query, f *Facts, fillIn bool) *Verdict {
	p.evaluations.Add(1)
	body := binding(ast.NewTerm(decisionRef))
	trace := &decidingRules{}
	if fillIn {
		reasons := ast.NewSet()
		for _, objection := range f.objections {
			reasons.Add(objection.reason)
		}
		body[0].With = []*ast.With{{Target: ast.NewTerm(denyRef), Value: ast.NewTerm(reasons)}}
	}
	run := p.evaluate(query.reads.fields, f)
	defer run.end()
	values, err := results(run.query(body).WithQueryTracer(trace))
	if err != nil {
		return p.failure(err)
	}
	if len(values) != 1 {
		return p.refusal(PolicyError, decisionRef.String()+" is undefined")
	}
	verdict, err := p.decode(values[0])
	if err != nil {
		return p.failure(err)
	}
	for _, objection := range f.objections {
		if slices.Contains(verdict.Reasons, plainText(objection.reason)) {
			trace.add(objection.position)
		}
	}
	verdict.Lines = trace.lines()
	return verdict
}

func (p *Policy) decode(value *ast.Term) (*Verdict, error) {
	var answer struct {
		Allow       *bool    `json:"allow"`
		Refusal     string   `json:"refusal"`
		IfUngranted string   `json:"if_ungranted"`
		Subjects    []string `json:"subjects"`
		Unfiltered  bool     `json:"unfiltered"`
	}
	if err := decodeJSON(value, &answer); err != nil || answer.Allow == nil {
		return nil, fmt.Errorf("%s is %v, which is not a verdict", decisionRef, value)
	}
	verdict := &Verdict{ID: p.nextVerdictID(), Allow: *answer.Allow, Refusal: answer.Refusal, Reasons: []string{}}
	if verdict.Allow {
		verdict.Refusal, verdict.Unfiltered = answer.IfUngranted, answer.Unfiltered
		verdict.Subjects, verdict.SubjectsKey = answer.Subjects, fmt.Sprintf("%q", answer.Subjects)
	}
	if verdict.Refusal == "" {
		verdict.Refusal = "forbidden"
	}
	if reasons := value.Get(ast.StringTerm("reasons")); reasons != nil {
		if collection, ok := reasons.Value.(interface{ Foreach(func(*ast.Term)) }); ok {
			collection.Foreach(func(reason *ast.Term) { verdict.Reasons = append(verdict.Reasons, plainText(reason)) })
		}
	}
	return verdict, nil
}

// decodeJSON reads a value as JSON does, in which sets are lists.
func decodeJSON(value *ast.Term, into any) error {
	plain, err := ast.JSON(value.Value)
	if err != nil {
		return err
	}
	text, err := json.Marshal(plain)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func plainText(term *ast.Term) string {
	if text, ok := term.Value.(ast.String); ok {
		return string(text)
	}
	return term.String()
}

func (p *Policy) nextVerdictID() int { return int(p.verdictIDs.Add(1)) }

func (p *Policy) refusal(refusal, reason string) *Verdict {
	return &Verdict{ID: p.nextVerdictID(), Refusal: refusal, Reasons: []string{reason}}
}

// failure turns an error of evaluation into a refusal that records it.
func (p *Policy) failure(err error) *Verdict {
	verdict := p.refusal(PolicyError, err.Error())
	if fault, ok := errors.AsType[*topdown.Error](err); ok {
		verdict.Reasons[0] = "the policy failed: " + fault.Message
		if fault.Location != nil && fault.Location.File != "" {
			verdict.Lines = []source.Position{positionOf(fault.Location)}
		}
	}
	if isTimeout(err) {
		verdict.Reasons[0], verdict.TimedOut = "the policy ran for more than "+Timeout.String(), true
	}
	return verdict
}

func isTimeout(err error) bool { return err != nil && topdown.IsCancel(err) }

// decidingRules watches an evaluation for the rules behind its verdict.
type decidingRules struct {
	custom []source.Position
	// final is the case of a surface's `verdict` that applied, or else the `decision` rule.
	final *ast.Rule
}

func (*decidingRules) Enabled() bool               { return true }
func (*decidingRules) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (d *decidingRules) TraceEvent(event topdown.Event) {
	rule, ok := event.Node.(*ast.Rule)
	if !ok || event.Op != topdown.ExitOp {
		return
	}
	switch ruleName(rule) {
	case "deny":
		d.add(positionOf(rule.Location))
	case "verdict", "decision":
		if d.final == nil {
			d.final = rule
		}
	}
}

func (d *decidingRules) add(position source.Position) {
	if !slices.Contains(d.custom, position) {
		d.custom = append(d.custom, position)
	}
}

func (d *decidingRules) lines() []source.Position {
	slices.SortFunc(d.custom, func(a, b source.Position) int {
		if a.File != b.File {
			return strings.Compare(a.File, b.File)
		}
		return a.Line - b.Line
	})
	if d.final == nil {
		return d.custom
	}
	return append(d.custom, positionOf(d.final.Location))
}

func ruleName(rule *ast.Rule) string {
	name, _ := rule.Head.Ref()[0].Value.(ast.Var)
	return string(name)
}
