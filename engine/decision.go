package engine

import (
	"slices"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/rules"
)

// PolicyError is the refusal given when the policy fails or runs out of time.
const PolicyError = rules.PolicyError

// Decision is an outcome with the reasons and lines behind it. It is shared and
// must not be changed.
type Decision struct {
	audit.Verdict
	// Rule is the first deciding line of Rego, or "grants.csv" if grants refused.
	Rule string

	// verdict is the Rego's own, and nil in a decision that it did not make.
	verdict *rules.Verdict
	part    *audit.Part[audit.Verdict]
}

func newDecision(outcome audit.Verdict, rule string, verdict *rules.Verdict) *Decision {
	return &Decision{Verdict: outcome, Rule: rule, verdict: verdict, part: audit.NewPart(outcome)}
}

// fault is the refusal for something that went wrong outside the Rego.
func fault(reason string) *Decision {
	return newDecision(audit.Verdict{Refusal: PolicyError, Reasons: []string{reason}}, "", nil)
}

// gaveUp reports whether the decision took too long or could not be made, so
// that going on to further objects is no use.
func (d *Decision) gaveUp() bool { return d.verdict == nil || d.verdict.TimedOut }

// notAsked stands for the answer of grants where there is no object, or no grants.
var notAsked = grants.Answer{Allow: true}

// decision joins what the Rego and the grants said.
func (r *Revision) decision(verdict *rules.Verdict, granted grants.Answer, scratch *memo.Key) *Decision {
	*scratch = (*scratch)[:0].Number(verdict.ID).Flag(granted.Allow).Number(granted.Line)
	decision, found := r.decisions.Get(*scratch)
	if !found {
		decision = join(verdict, granted)
		r.decisions.Put(*scratch, decision)
	}
	return decision
}

func join(verdict *rules.Verdict, granted grants.Answer) *Decision {
	outcome := audit.Verdict{Allow: verdict.Allow && granted.Allow, Reasons: verdict.Reasons}
	if !outcome.Allow {
		outcome.Refusal = verdict.Refusal
	}
	rule := ""
	if granted.Allow {
		for _, position := range verdict.Lines {
			outcome.Lines = append(outcome.Lines, position.String())
		}
		if len(outcome.Lines) > 0 {
			rule = outcome.Lines[0]
		}
	} else {
		rule, outcome.Reasons = grants.File, []string{"a grant denies it"}
		if granted.Line == 0 {
			outcome.Reasons[0] = "no grant allows it"
		}
	}
	if granted.Line > 0 {
		outcome.Lines = append(outcome.Lines, source.Position{File: grants.File, Line: granted.Line}.String())
	}
	return newDecision(outcome, rule, verdict)
}

// A request that names thousands of objects keeps this many reasons and lines.
const maxGrounds = 32

// with returns d with the reasons and lines of another decision added.
func (d *Decision) with(other *Decision) *Decision {
	reasons, lines := union(d.Reasons, other.Reasons), union(d.Lines, other.Lines)
	if len(reasons) == len(d.Reasons) && len(lines) == len(d.Lines) {
		return d
	}
	return newDecision(audit.Verdict{Allow: d.Allow, Refusal: d.Refusal, Reasons: reasons, Lines: lines}, d.Rule, d.verdict)
}

func union(list, more []string) []string {
	for _, item := range more {
		if len(list) < maxGrounds && !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}
