package engine_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// lineOf returns "file:line" of the first line of a shipped file that has a text.
func lineOf(file, text string) string {
	before, _, found := strings.Cut(builtIn()[file], text)
	if !found {
		panic(file + " lacks " + text)
	}
	return fmt.Sprintf("%s:%d", file, 1+strings.Count(before, "\n"))
}

func TestADecisionKeepsItsLines(t *testing.T) {
	files := custom(payrollRule)
	files["grants.csv"] = withGrants("p, role:temps, vhost:prod, queue:secret.*, read, deny\ng, user:alice, role:temps")["grants.csv"]
	state := newState(t, files)
	permit, hide := lineOf("management.rego", `"the user's tag opens the route"`), lineOf("management.rego", "answer.objection(_object_refusal)")
	for _, test := range []struct{ user, queue, want string }{
		{"alice", "orders", "true  [the user's tag opens the route] [" + permit + " grants.csv:2]"},
		{"alice", "payroll.eu", "false object_not_found [payroll is for the finance team] [custom.rego:3 " + hide + "]"},
		{"bob", "payroll.eu", "true  [the user's tag opens the route] [" + permit + " grants.csv:2]"},
		{"alice", "secret.a", "false object_not_found [a grant denies it] [grants.csv:3]"},
	} {
		d := state.Decide(getQueue(state, test.user, test.queue))
		if got := fmt.Sprint(d.Allow, " ", d.Refusal, " ", d.Reasons, d.Lines); got != test.want {
			t.Errorf("%s, %s:\n got %s\nwant %s", test.user, test.queue, got, test.want)
		}
	}
}

func TestAFailingBuiltInRefusesAndIsRecorded(t *testing.T) {
	state := newState(t, custom(`deny contains "too high" if to_number(input.resource.name) > 5`))
	if !state.Decide(getQueue(state, "alice", "3")).Allow {
		t.Error("3 was refused")
	}
	d := state.Decide(getQueue(state, "alice", "abc"))
	if d.Allow || d.Refusal != engine.PolicyError || !strings.Contains(d.Reasons[0], "to_number") || d.Lines[0] != "custom.rego:3" {
		t.Errorf("got %+v, want the error and its line", d.Verdict)
	}
	list, d := listQueues(state, "alice", "3", "abc")
	if !d.Allow || !slices.Equal(list, []string{"3"}) || !slices.Contains(d.Lines, "custom.rego:3") {
		t.Errorf("the list is %v with %+v, want only 3, and the error", list, d.Verdict)
	}
}

func TestARuleThatRunsTooLongRefusesTheWholeList(t *testing.T) {
	state := newState(t, custom(`deny contains "never" if {
	input.resource.name
	some a in numbers.range(1, 100000)
	some b in numbers.range(1, 100000)
	a + b < 0
}`))
	before := state.Revision.Stats().RegoEvaluations
	if _, d := listQueues(state, "alice", "a", "b", "c", "d", "e", "f", "g", "h"); d.Allow || !strings.Contains(d.Reasons[0], "ran for more than") {
		t.Errorf("got %+v, want a refusal for time", d.Verdict)
	}
	if spent := state.Revision.Stats().RegoEvaluations - before; spent > 3 {
		t.Errorf("%d evaluations: it went on to further rows", spent)
	}
}

func TestAVerdictThatIsNoneRefuses(t *testing.T) {
	for _, verdict := range []string{`true`, `{"allow": "yes"}`, `{"alow": true}`, `{"allow": true} if false`} {
		files := engine.Files{"decision.rego": "package mqgate\n\nexposed := true\n\ndecision := " + verdict}
		for name, text := range builtIn() {
			if !strings.HasSuffix(name, ".rego") {
				files[name] = text
			}
		}
		state := newState(t, files)
		if d := state.Decide(getQueue(state, "alice", "a")); d.Allow || d.Refusal != engine.PolicyError {
			t.Errorf("%s gave %+v", verdict, d.Verdict)
		}
	}
}

func TestARuleOnTheWholeRequestDoesNotPassForAHiddenObject(t *testing.T) {
	state := newState(t, custom(`deny contains "not from there" if input.client_ip == "192.0.2.1"`))
	if d := state.Decide(getQueue(state, "alice", "orders")); d.Refusal != "access_refused" {
		t.Errorf("got %+v, want access_refused", d.Verdict)
	}
}

func TestCustomRulesWaitForTheObjectsOfABody(t *testing.T) {
	const onlyMail = `is_mail if input.resource.name == "mail"
deny contains "only mail" if not is_mail`
	for _, condition := range []string{"", ` with input.vhost as "any"`} {
		state := newState(t, custom(onlyMail+condition))
		q := pop(state, "mail")
		q.Objects = nil
		if refusal := state.Screen(q); refusal != nil {
			t.Errorf("%q: refused before the body was read: %+v", condition, refusal.Verdict)
		}
		if state.Decide(q).Allow || state.Decide(pop(state, "other")).Allow || !state.Decide(pop(state, "mail")).Allow {
			t.Errorf("%q: want mail allowed, and nothing else", condition)
		}
	}
}

func TestOneRefusedObjectRefusesTheRequestUnlessItIsPartial(t *testing.T) {
	state := newState(t, custom(payrollRule))
	q := pop(state, "mail")
	q.Objects = append(q.Objects, engine.Object{Action: identity.Read, Kind: input.Queue, Name: "payroll.eu"})
	if state.Decide(q).Allow || q.Objects[0].Refused || !q.Objects[1].Refused {
		t.Errorf("want only payroll.eu marked in a refusal: %+v", q.Objects)
	}

	q.Route, q.Principal, q.Vhost = route(state, input.Management, "POST", "/api/definitions"), identity.Open, "prod"
	slices.Reverse(q.Objects)
	d := state.Decide(q)
	if !d.Allow || !q.Objects[0].Refused || q.Objects[1].Refused || !slices.Contains(d.Lines, "custom.rego:3") {
		t.Errorf("want only payroll.eu marked in an allowed import: %+v, %+v", q.Objects, d.Verdict)
	}
}

func TestEveryName(t *testing.T) {
	for name, test := range map[string]struct {
		files engine.Files
		want  bool
	}{
		"the shipped policy":         {shipped(nil), true},
		"a rule on names":            {custom(payrollRule), false},
		"a rule for other callers":   {custom(`deny contains "x" if { startswith(input.resource.name, "a"); input.tenant.name != "acme" }`), true},
		"a rule for another action":  {custom(`deny contains "x" if { input.resource.name == "a"; input.action == "write" }`), true},
		"a rule for another time":    {custom(`deny contains "x" if { input.resource.name == "a"; time.weekday(time.now_ns()) == "Sunday" }`), true},
		"a rule for this time":       {custom(`deny contains "x" if { input.resource.name == "a"; time.weekday(time.now_ns()) == "Monday" }`), false},
		"a rule through a helper":    {custom("deny contains \"x\" if not _open\n\n_open if startswith(input.resource.name, \"a\")"), false},
		"a rule on the whole object": {custom(`deny contains "x" if contains(json.marshal(input.resource), "pay")`), false},
		"a name in the shipped rules": {
			edited("gateway.rego", `input.tenant.status == "suspended"`, `input.resource.name == "a"`), false,
		},
		"a deny on some names":     {withGrants("p, key:ingest, tenant:acme, *.audit, read, deny"), false},
		"a deny on writing":        {withGrants("p, key:ingest, tenant:acme, queue:*, write, deny"), true},
		"a deny on exchanges":      {withGrants("p, key:ingest, tenant:acme, exchange:*, *, deny"), true},
		"a deny in another tenant": {withGrants("p, *, tenant:other, queue:a, *, deny"), true},
		"an allow on some names":   {shipped(engine.Files{"grants.csv": "p, member, *, queue:a*, *, allow"}), false},
		"an allow on all queues":   {shipped(engine.Files{"grants.csv": "p, member, *, queue:*, read, allow"}), true},
	} {
		state := newState(t, test.files)
		q := pop(state, "")
		q.Objects[0].Every = true
		if d := state.Decide(q); d.Allow != test.want {
			t.Errorf("%s: got %+v, want allow = %t", name, d.Verdict, test.want)
		}
	}
}

func TestRolesLeadToGrantsAtAnyDepth(t *testing.T) {
	lines := "p, role:r50, *, queue:deep, *, deny\ng, user:alice, role:r0\ng, role:r50, role:r0\n"
	for i := range 50 {
		lines += fmt.Sprintf("g, role:r%d, role:r%d\n", i, i+1)
	}
	state := newState(t, withGrants(lines))
	if state.Decide(getQueue(state, "alice", "deep")).Allow || !state.Decide(getQueue(state, "bob", "deep")).Allow {
		t.Error("want alice refused through fifty roles, and bob allowed")
	}
}

func TestATokensRoleGivesItsScopes(t *testing.T) {
	state := newState(t, shipped(nil))
	for role, want := range map[string]bool{"admin": true, "consumer": true, "producer": false, "viewer": false, "root": false, "": false} {
		q := pop(state, "mail")
		q.Principal = &identity.Principal{Kind: identity.KindToken, Name: "t", Role: role, Tenant: state.Directory.Tenant("acme")}
		if got := state.Decide(q).Allow; got != want {
			t.Errorf("role %q: pop allowed = %t, want %t", role, got, want)
		}
	}
}

func TestCallersThatThePolicyCannotTellApartShareAnswers(t *testing.T) {
	state := newState(t, shipped(nil))
	state.Decide(pop(state, "first"))
	before := state.Revision.Stats()
	for i := range 100 {
		q := pop(state, fmt.Sprint("queue", i))
		other := *q.Principal
		other.Name = fmt.Sprint("key", i)
		q.Principal, q.Time, q.ClientIP = &other, noon.Add(time.Duration(i)*time.Hour), netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})
		if !state.Decide(q).Allow {
			t.Fatal("refused")
		}
	}
	if after := state.Revision.Stats(); after != before {
		t.Errorf("evaluations went from %+v to %+v", before, after)
	}
}

func TestARememberedDecisionAllocatesNothing(t *testing.T) {
	state := newState(t, custom(payrollRule+"\n\n"+`deny contains "x" if { time.now_ns() < 0; input.client_ip == "" }`))
	q := pop(state, "mail")
	if allocations := testing.AllocsPerRun(100, func() { state.Exposed(q); state.Decide(q) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAListOutlivesItsSecondUntilARuleOnTheTimeChangesItsMind(t *testing.T) {
	state := newState(t, custom(`deny contains "closed" if { input.action == "read"; time.clock(time.now_ns())[0] >= 18 }`))
	catalog := engine.NewCatalog(map[string][]engine.Row{"queues": {{Vhost: "prod", Kind: input.Queue, Name: "a"}}})
	viewAfter := func(wait time.Duration) *engine.View {
		q := getQueue(state, "alice", "")
		q.Time, q.Objects, q.Lists = noon.Add(wait), nil, []engine.List{{Catalog: catalog, Of: "queues"}}
		state.Decide(q)
		return q.Lists[0].View
	}
	if first := viewAfter(0); len(first.Shown) != 1 || viewAfter(time.Hour) != first {
		t.Error("want the same view, with its row, an hour later")
	}
	if evening := viewAfter(6 * time.Hour); len(evening.Shown) != 0 {
		t.Error("the row still shows in the evening")
	}
}

func listQueues(state *engine.State, userName string, names ...string) ([]string, *engine.Decision) {
	var rows []engine.Row
	for _, name := range names {
		rows = append(rows, engine.Row{Vhost: "prod", Kind: input.Queue, Name: name})
	}
	q := getQueue(state, userName, "")
	q.Route, q.Vhost, q.Objects = route(state, input.Management, "GET", "/api/queues"), "", nil
	q.Lists = []engine.List{{Catalog: engine.NewCatalog(map[string][]engine.Row{"queues": rows}), Of: "queues"}}
	decision := state.Decide(q)
	var shown []string
	if decision.Allow {
		for _, i := range q.Lists[0].View.Shown {
			shown = append(shown, rows[i].Name)
		}
	}
	return shown, decision
}

func TestExposureIsRememberedOnlyForWhatCannotChangeIt(t *testing.T) {
	byAddress := strings.Replace(builtIn()["gateway.rego"], `exposed if not input.route.class in {"blocked", "operator"}`,
		"exposed if {\nnot input.route.class in {\"blocked\", \"operator\"}\ninput.client_ip == \"192.0.2.1\"\n}", 1)
	state := newState(t, shipped(engine.Files{"gateway.rego": byAddress}))
	q := pop(state, "a")
	for _, address := range []string{"192.0.2.1", "192.0.2.2"} {
		if q.ClientIP = netip.MustParseAddr(address); state.Exposed(q) != (address == "192.0.2.1") {
			t.Errorf("from %s, exposed = %t", address, state.Exposed(q))
		}
	}

	state = newState(t, builtIn())
	routes := state.Revision.Routes(input.Gateway)
	q = pop(state, "a")
	q.Route = routes[slices.IndexFunc(routes, func(route *engine.Route) bool { return route.Class == "operator" })]
	for _, on := range []bool{true, false} {
		directory := must(identity.NewDirectory(identity.Contents{OperatorEnabled: on}))
		if got := engine.NewState(state.Revision, directory).Exposed(q); got != on {
			t.Errorf("with the switch at %t, exposed = %t", on, got)
		}
	}
}
