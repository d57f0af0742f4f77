package engine_test

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

func TestAPatternThatGivesUpRefusesEvenWhereTheRulesIgnoreIt(t *testing.T) {
	state := newState(t, shipped(nil))
	stuck := user("stuck", "management")
	stuck.Permissions[0].Read = must(identity.ParsePattern(`^(?=a)(a|aa)+$`))
	q := getQueue(state, "", strings.Repeat("a", 200)+"b")
	q.Principal = &stuck.Principal
	if d := state.Decide(q); d.Refusal != engine.PolicyError || !strings.Contains(d.Reasons[0], "took too long") {
		t.Errorf("got %+v, want a refusal for time", d.Verdict)
	}
}

func TestARuleThatFailsWhateverTheNameRefusesEveryName(t *testing.T) {
	state := newState(t, custom(`deny contains "x" if { to_number(input.principal.name) > 5; input.resource.name == "a" }`))
	q := pop(state, "")
	q.Objects[0].Every = true
	if d := state.Decide(q); d.Allow {
		t.Errorf("got %+v, want a refusal", d.Verdict)
	}
}

func TestATimeoutEndsAnImportAndIsNotRemembered(t *testing.T) {
	// The rule is among the shipped ones, so that each try takes one timeout and not two.
	state := newState(t, shipped(engine.Files{"slow.rego": `package mqgate.caller

anonymous if {
	input.action
	some a in numbers.range(1, 100000)
	some b in numbers.range(1, 100000)
	a + b < 0
}`}))
	q := getQueue(state, "", "a")
	q.Route, q.Principal = route(state, input.Management, "POST", "/api/definitions"), identity.Open
	for range 2 {
		before := state.Revision.Stats().RegoEvaluations
		if d := state.Decide(q); d.Allow || !strings.Contains(d.Reasons[0], "ran for more than") {
			t.Fatalf("got %+v, want a refusal for time", d.Verdict)
		}
		if state.Revision.Stats().RegoEvaluations == before {
			t.Error("one slow moment refuses the request for good")
		}
	}
}
