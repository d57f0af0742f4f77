package management_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/internal/testgate"
)

var (
	alice      = user("alice", `"management"`, entry("prod", anything))
	hidPayroll = testgate.Files{"policies/payroll.rego": payrollRule}
)

func totals(client testgate.Client) string {
	var overview struct {
		Totals struct{ Queues, Exchanges int } `json:"object_totals"`
	}
	client.Get("/api/overview").Expect(200).JSON(&overview)
	return fmt.Sprint(overview.Totals.Queues, " queues, ", overview.Totals.Exchanges, " exchanges")
}

func TestEntriesDecideVhostsAndPatternsFilterNothing(t *testing.T) {
	users := user("narrow", `"management"`, entry("prod", `configure = "", write = "", read = "^app"`)) +
		user("everywhere", `"management"`, entry("", anything)) +
		user("nowhere", `"management"`, "") +
		user("unscoped", `"management"`) +
		user("watcher", `"monitoring"`, entry("test", anything))
	g := startFilled(t, setup{users: users})
	all := []string{"app.orders", "app.retry", "payroll.eu", "scratch"}
	for name, want := range map[string]struct {
		vhosts, queues []string
		totals         string
	}{
		"narrow":     {[]string{"prod"}, all[:3], "3 queues, 10 exchanges"},
		"everywhere": {[]string{"/", "prod", "test"}, all, "4 queues, 25 exchanges"},
		"nowhere":    {nil, nil, "0 queues, 0 exchanges"},
		"unscoped":   {[]string{"/", "prod", "test"}, nil, "0 queues, 0 exchanges"},
		"watcher":    {[]string{"test"}, all[3:], "4 queues, 25 exchanges"},
	} {
		expectList(t, g.as(name), "/api/vhosts", want.vhosts...)
		expectList(t, g.as(name), "/api/queues", want.queues...)
		expectEqual(t, name+"'s totals", totals(g.as(name)), want.totals)
	}
	for _, vhost := range []string{"test", "missing"} {
		g.as("narrow").Get("/api/queues/"+vhost).Expect(404, vhostNotFound)
	}
	g.as("everywhere").Get("/api/queues/missing").Expect(404, objectNotFound)

	g.restartWith(setup{top: "grants = false", users: root + users})
	expectList(t, g.as("unscoped"), "/api/queues", all...)
}

func TestPayrollRuleGoesLiveAndABrokenOneChangesNothing(t *testing.T) {
	g := startFilled(t, setup{users: alice + user("bob", `"management", "finance"`, entry("prod", anything))})
	expectList(t, g.as("alice"), "/api/queues", "app.orders", "app.retry", "payroll.eu")

	g.Write("policies/payroll.rego", payrollRule)
	testgate.Eventually(t, "the saved rule hides the queue", func() bool { return len(list(g.as("alice"), "/api/queues")) == 2 })

	g.Write("policies/payroll.rego", strings.Replace(payrollRule, "input.principal.tags", "input.principal.tag", 1))
	g.AwaitLog("payroll.rego:5")
	expectList(t, g.as("alice"), "/api/queues", "app.orders", "app.retry")
	expectList(t, g.as("bob"), "/api/queues", "app.orders", "app.retry", "payroll.eu")
	expectEqual(t, "totals", totals(g.as("alice")), "2 queues, 9 exchanges")

	hidden := g.as("alice").Get("/api/queues/prod/payroll.eu").Expect(404, objectNotFound)
	if record := g.Record(hidden); record.Allow || !slices.Contains(record.Reasons, "payroll is for the finance team") {
		t.Errorf("the record lacks the rule's reason: %s", record.JSON)
	}
}

func TestABindingShowsOnlyIfBothEndsDo(t *testing.T) {
	g := startFilled(t, setup{users: alice, files: hidPayroll})
	g.grant("p, user:alice, vhost:prod, exchange:amq.default, read, deny")
	client := g.as("alice")
	expectList(t, client, "/api/bindings", ">app.orders", ">app.retry", "events>app.orders", "events>app.orders", "events>archive")
	expectList(t, client, "/api/queues/prod/app.retry/bindings", ">app.retry")
	expectList(t, client, "/api/exchanges/prod/events/bindings/source", "events>app.orders", "events>app.orders", "events>archive")
	expectList(t, client, "/api/exchanges/prod/archive/bindings/destination", "events>archive")
	if slices.Contains(names(list(client, "/api/exchanges")), "") {
		t.Error("the default exchange is listed, though amq.default is denied")
	}
}

// Whatever is sent, no reply differs between a broker that has the hidden
// objects and one that does not; and a read of them looks like any missing name's.
func TestHiddenLooksLikeMissing(t *testing.T) {
	g := startFilled(t, setup{users: user("admin", `"administrator"`, entry("prod", anything))})
	g.grant("p, user:admin, vhost:*, *:payroll.*, read, deny")
	reads := []string{
		"/api/queues/prod/payroll.eu", "/api/queues/prod/payroll.eu?columns=name", "/api/queues/prod/payroll.eu/bindings?sort=x",
		"/api/exchanges/prod/payroll.runs", "/api/exchanges/prod/payroll.runs/bindings/source", "/api/exchanges/prod/payroll.runs/bindings/destination",
		"/api/bindings/prod/e/events/q/payroll.eu", "/api/bindings/prod/e/events/q/payroll.eu/pay", "/api/bindings/prod/e/payroll.runs/e/archive",
	}
	ask := func(client testgate.Client, method, target, body string) string {
		reply := client.Do(method, target, body)
		reply.Header.Del("Date")
		reply.Header.Set("X-Decision-Id", fmt.Sprint(reply.Header.Get("X-Decision-Id") != ""))
		return fmt.Sprint(reply.Status, reply.Header, reply.Body)
	}
	admin := g.as("admin")
	for _, client := range []testgate.Client{admin, admin.Header("Accept", "text/html")} {
		for _, target := range reads {
			expectEqual(t, target, ask(client, "GET", target, ""), ask(client, "GET", strings.Replace(target, "payroll", "missing", 1), ""))
		}
	}

	probe := func() (replies []string) {
		for _, target := range append(reads, "/api/queues?columns=name", "/api/queues?page=1&name=pay", "/api/exchanges", "/api/bindings", "/api/definitions") {
			replies = append(replies, ask(admin, "GET", target, ""))
		}
		for _, write := range [][3]string{
			{"PUT", "/api/queues/prod/payroll.eu", `{"auto_delete":true}`},
			{"PUT", "/api/queues/prod/payroll.eu", `{`},
			{"PUT", "/api/queues/prod/new", `{"durable":true,"arguments":{"x-dead-letter-exchange":"payroll.runs"}}`},
			{"PUT", "/api/exchanges/prod/payroll.runs", `{"type":"topic"}`},
			{"POST", "/api/bindings/prod/e/events/q/payroll.eu", `{}`},
			{"DELETE", "/api/bindings/prod/e/events/q/payroll.eu/pay", ""},
			{"DELETE", "/api/queues/prod/payroll.eu/contents", ""},
			{"DELETE", "/api/queues/prod/payroll.eu", ""},
			{"DELETE", "/api/exchanges/prod/payroll.runs", ""},
			{"DELETE", "/api/vhosts/prod", ""},
		} {
			admin.Do(write[0], write[1], write[2]).Expect(401, accessRefused)
		}
		return append(replies, ask(admin, "POST", "/api/definitions", strings.ReplaceAll(topology, `"payroll.eu"}`, `"payroll.eu","auto_delete":true}`)))
	}
	present := probe()
	g.as("root").Do("DELETE", "/api/queues/prod/payroll.eu", "").Expect(204)
	g.as("root").Do("DELETE", "/api/exchanges/prod/payroll.runs", "").Expect(204)
	if diff := cmp.Diff(present, probe()); diff != "" {
		t.Error(diff)
	}
}

func TestGrantsFilterLists(t *testing.T) {
	g := startFilled(t, setup{users: alice + user("guest", `"management"`)})
	g.as("root").Post("/api/definitions/prod", `{"queues":[{"name":"a,b"},{"name":"eu.web.log"},{"name":"eu.web.pay"},{"name":"euXweb.log"}]}`).Expect(204)
	lines := []string{
		`p, user:guest, vhost:prod, queue:eu.*.log, read, allow`,
		`p, user:guest, vhost:prod, queue:a*, read, allow`,
		`p, user:guest, vhost:prod, "queue:a,b", read, deny`,
		`p, role:ops, vhost:test, *, read, allow`,
	}
	for range 2 {
		g.grant(lines...)
		expectList(t, g.as("guest"), "/api/queues", "app.orders", "app.retry", "eu.web.log")
		g.as("guest").Get("/api/queues/test/scratch").Expect(404, objectNotFound)
		g.grant(append(lines, "g, user:guest, role:ops")...)
		expectList(t, g.as("guest"), "/api/queues", "app.orders", "app.retry", "eu.web.log", "scratch")
		g.as("guest").Get("/api/queues/test/scratch").Expect(200)
	}
}

func TestRuleAgainstTheWholeRequest(t *testing.T) {
	g := startFilled(t, setup{users: alice})
	g.save("custom.rego", "package mqgate.custom\n\ndeny contains \"on leave\" if input.principal.name == \"alice\"\n")
	for _, target := range []string{"/api/overview", "/api/queues", "/api/queues/prod/app.orders", "/api/queues/prod/missing"} {
		expectEqual(t, target, g.as("alice").Get(target).Expect(401).Body, accessRefused)
	}
}

func TestRuleThatFailsHidesTheObject(t *testing.T) {
	g := startFilled(t, setup{users: alice})
	g.save("custom.rego", "package mqgate.custom\n\ndeny contains \"large\" if to_number(input.resource.name) > 5\n")
	expectList(t, g.as("alice"), "/api/queues")
	record := g.Record(g.as("alice").Get("/api/queues/prod/app.orders").Expect(404, objectNotFound))
	if !strings.Contains(strings.Join(record.Reasons, " "), "to_number") {
		t.Errorf("the record lacks the error: %s", record.JSON)
	}
	g.as("alice").Do("DELETE", "/api/queues/prod/app.orders", "").Expect(401, accessRefused)
}

func TestNamesOutliveTheConnectionsBuffer(t *testing.T) {
	g := startFilled(t, setup{users: alice})
	g.grant("p, user:alice, vhost:prod, queue:bbbb, read, deny")
	for _, name := range []string{"aaaa", "bbbb"} {
		g.as("root").Do("PUT", "/api/queues/prod/"+name, `{"durable":true}`).Expect(201)
	}
	for range 50 {
		g.as("alice").Get("/api/queues/prod/aaaa").Expect(200, `"name":"aaaa"`)
		g.as("alice").Get("/api/queues/prod/bbbb").Expect(404)
	}
}
