package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

// listOf is a user's request for the queues of prod.
func listOf(state *engine.State, principal *identity.Principal, names ...string) *engine.Question {
	var rows []engine.Row
	for _, name := range names {
		rows = append(rows, engine.Row{Vhost: "prod", Kind: input.Queue, Name: name})
	}
	q := getQueue(state, "", "")
	q.Route, q.Principal, q.Objects = route(state, input.Management, "GET", "/api/queues/{vhost}"), principal, nil
	q.Lists = []engine.List{{Catalog: engine.NewCatalog(map[string][]engine.Row{"queues": rows}), Of: "queues"}}
	return q
}

func TestAPatternThatGivesUpCostsAListOnlyIfItsRowsDependOnIt(t *testing.T) {
	stuck := user("stuck", "management")
	stuck.Permissions[0].Read = must(identity.ParsePattern(`^(?=a)(a|aa)+$`))
	hard := strings.Repeat("a", 200) + "b"

	state := newState(t, shipped(nil))
	if q := listOf(state, &stuck.Principal, "aa", "b", hard); !state.Decide(q).Allow || len(q.Lists[0].View.Shown) != 3 {
		t.Errorf("got %+v, want every row", q.Lists[0].View)
	}
	state = newState(t, custom(`deny contains "x" if input.resource.permitted == false`))
	if q := listOf(state, &stuck.Principal, "aa", "b"); !state.Decide(q).Allow || !slices.Equal(q.Lists[0].View.Shown, []int32{0}) {
		t.Errorf("got %+v, want the first row", q.Lists[0].View)
	}
	if d := state.Decide(listOf(state, &stuck.Principal, "aa", hard)); d.Refusal != engine.PolicyError {
		t.Errorf("got %+v, want a refusal for time", d.Verdict)
	}
}

func TestARowThatIsHiddenAnywayKeepsThePatternsReason(t *testing.T) {
	stuck := user("stuck", "management")
	stuck.Permissions[0].Read = must(identity.ParsePattern(`^(?=a)(a|aa)+$`))
	state := newState(t, custom(`deny contains "unmatched" if input.resource.permitted == false
deny contains "closed" if endswith(input.resource.name, "b")`))
	row := engine.Row{Vhost: "prod", Kind: input.Queue, Name: "b"}
	if d := state.DecideRow(listOf(state, &stuck.Principal), row); !slices.Equal(d.Reasons, []string{"closed", "unmatched"}) {
		t.Errorf("got %+v, want both reasons", d.Verdict)
	}
	if q := listOf(state, &stuck.Principal, "aa", strings.Repeat("a", 200)+"b"); !state.Decide(q).Allow || !slices.Equal(q.Lists[0].View.Shown, []int32{0}) {
		t.Errorf("got %+v, want the first row, though the second's match gives up", q.Lists[0].View)
	}
}

func TestManyObjectsHaveADeadlineTogether(t *testing.T) {
	state := newState(t, custom(payrollRule))
	names := make([]string, 100)
	many, imported := pop(state, "a"), getQueue(state, "", "a")
	imported.Route, imported.Principal = route(state, input.Management, "POST", "/api/definitions"), identity.Open
	for i := range names {
		names[i] = fmt.Sprint("q", i)
		object := engine.Object{Action: identity.Read, Kind: input.Queue, Name: names[i]}
		many.Objects, imported.Objects = append(many.Objects, object), append(imported.Objects, object)
	}
	for name, q := range map[string]*engine.Question{
		"list": listOf(state, state.Directory.Principal(identity.KindUser, "alice"), names...), "body": many, "import": imported,
	} {
		state.SetPatience(0)
		if d := state.Decide(q); d.Refusal != engine.PolicyError || !strings.Contains(d.Reasons[0], "took too long") {
			t.Errorf("%s: got %+v, want a refusal for time", name, d.Verdict)
		}
		state.SetPatience(time.Hour)
		if d := state.Decide(q); !d.Allow {
			t.Errorf("%s, given time: got %+v", name, d.Verdict)
		}
	}
}
