package gateway_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
)

type route struct {
	request

	class   string
	feature string
	stores  bool // it publishes a message
}

// routes are the 63 method and path pairs of the broker.
var routes = slices.Concat(
	[]route{
		{request: push(item("mail")), class: "produce", stores: true},
		{request: transaction(item("mail")), class: "produce", stores: true},
		{request: configure("mail"), class: "queue_admin"},
		{request: post("/api/v1/messages/p/t/retry", ""), class: "read", stores: true},
		{request: cycle(), class: "gated", feature: "streams"},
		{request: post("/streams/v1/queries", `{"name":"n","source_queue":"mail","config_hash":"h"}`), class: "gated", feature: "streams"},
		{request: post("/streams/v1/state/get", "{}"), class: "gated", feature: "streams"},
		{request: post("/api/v1/traces", "{}"), class: "gated", feature: "traces"},
	},
	ofClass("consume", `
		POST /api/v1/ack
		POST /api/v1/ack/batch
		POST /api/v1/lease/l/extend
		GET /api/v1/pop/queue/mail
		GET /api/v1/pop/queue/mail/partition/eu`),
	ofClass("queue_admin", `
		DELETE /api/v1/consumer-groups/g
		DELETE /api/v1/consumer-groups/g/queues/mail
		POST /api/v1/consumer-groups/g/queues/mail/partitions/eu/seek
		POST /api/v1/consumer-groups/g/queues/mail/seek
		POST /api/v1/consumer-groups/g/subscription
		DELETE /api/v1/messages/p/t
		DELETE /api/v1/resources/queues/mail`),
	ofClass("read", `
		GET /api/v1/analytics/queue-lag
		GET /api/v1/analytics/queue-ops
		GET /api/v1/analytics/queue-parked-replicas
		GET /api/v1/analytics/retention
		GET /api/v1/consumer-groups
		GET /api/v1/consumer-groups/g
		GET /api/v1/consumer-groups/lagging
		GET /api/v1/dlq
		GET /api/v1/messages
		GET /api/v1/messages/p/t
		GET /api/v1/resources/namespaces
		GET /api/v1/resources/overview
		GET /api/v1/resources/queues
		GET /api/v1/resources/queues/mail
		GET /api/v1/resources/tasks
		GET /api/v1/status/analytics
		GET /api/v1/status/queues
		GET /api/v1/status/queues/mail
		GET /api/v1/traces/p/t
		GET /api/v1/traces/by-name/n
		GET /api/v1/traces/names
		GET /auth/login
		POST /auth/logout
		GET /auth/me
		GET /health`),
	ofClass("operator", `
		GET /api/v1/analytics/postgres-stats
		GET /api/v1/analytics/system-metrics
		GET /api/v1/analytics/worker-metrics
		GET /api/v1/status
		GET /api/v1/status/buffers
		GET /api/v1/system/maintenance
		POST /api/v1/system/maintenance
		GET /api/v1/system/maintenance/pop
		POST /api/v1/system/maintenance/pop
		GET /metrics/prometheus`),
	ofClass("blocked", `
		GET /api/v1/pop
		POST /api/v1/stats/refresh
		GET /api/v1/system/shared-state
		GET /internal/api/inter-instance/stats
		POST /internal/api/notify
		GET /internal/api/shared-state/stats
		GET /metrics
		GET /status`),
)

func ofClass(class, lines string) []route {
	var list []route
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		r := route{request: request{line: strings.TrimSpace(line)}, class: class}
		if strings.HasPrefix(r.line, "POST") {
			r.body = "{}"
		}
		list = append(list, r)
	}
	return list
}

type caller struct {
	name   string
	bearer func() string // anew for each request, since one route logs a token out
	tenant string        // empty for an operator, and for one who cannot log in
	scopes string
}

func (c *cell) callers() []caller {
	withKey := func(name, tenant, scopes string) caller {
		return caller{"key " + name, func() string { return key(name) }, tenant, scopes}
	}
	withToken := func(subject, tenant, role, scopes string) caller {
		return caller{"token " + subject + " " + role, func() string { return c.token(claims{"sub": subject, "tenant": tenant, "role": role}) }, tenant, scopes}
	}
	const all = "produce consume admin read"
	return []caller{
		{name: "anonymous", bearer: func() string { return "" }},
		withKey("unknown", "", ""),
		withKey("expired", "", ""),
		withKey("acme", "acme", all),
		withKey("acme-produce", "acme", "produce"),
		withKey("acme-consume", "acme", "consume"),
		withKey("acme-admin", "acme", "admin"),
		withKey("acme-read", "acme", "read"),
		withKey("basic", "basic", all),
		withKey("basic-read", "basic", "read"),
		withKey("held", "held", all),
		withKey("frozen", "frozen", all),
		withKey("operator", "", "operator"),
		withToken("ann", "acme", "admin", all),
		withToken("ann", "acme", "producer", "produce read"),
		withToken("ann", "acme", "consumer", "consume read"),
		withToken("ann", "acme", "viewer", "read"),
		withToken("ann", "acme", "operator", ""),
		withToken("on-call", "", "", "operator"),
	}
}

func (c caller) has(anyOf ...string) bool {
	return slices.ContainsFunc(strings.Fields(c.scopes), func(scope string) bool { return slices.Contains(anyOf, scope) })
}

const served = "served"

// expected is the outcome under the shipped policy.
func expected(r route, c caller, operatorEnabled bool) string {
	opens := map[string][]string{
		"produce": {"produce"}, "consume": {"consume"}, "queue_admin": {"admin"},
		"read": {"read", "admin"}, "gated": {"produce", "consume"},
	}
	switch {
	case r.class == "operator" && operatorEnabled && c.has("operator"):
		return served
	case r.class == "operator" || r.class == "blocked":
		return blocked
	case c.has("operator"):
		return forbidden
	case c.tenant == "":
		return unauthorized
	case c.tenant == "frozen":
		return "403 cluster_suspended"
	case c.tenant == "basic" && r.feature != "":
		return "403 feature_gated"
	case !c.has(opens[r.class]...), r.stores && !c.has("produce", "admin"):
		return forbidden
	case c.tenant == "held" && r.stores:
		return "403 push_blocked"
	default:
		return served
	}
}

// sendAll sends every route as every caller.
func (c *cell) sendAll(want func(route, caller) string) {
	c.Helper()
	for _, who := range c.callers() {
		for _, r := range routes {
			c.broker.Record()
			got := c.send(who.bearer(), r.request)
			if outcome := c.classify(r, who, got); outcome != want(r, who) {
				c.Errorf("%s as %s: %s (%.100s), want %s", r.line, who.name, outcome, got.body, want(r, who))
			}
		}
		if c.Failed() {
			c.FailNow()
		}
	}
}

func (c *cell) classify(r route, who caller, got reply) string {
	seen, outcome := c.forwarded(got), got.outcome()
	own := map[string][]string{"GET /auth/me": {"200"}, "GET /auth/login": {"302"}, "POST /auth/logout": {"200", badRequest}}[r.line]
	switch {
	case len(seen) == 0 && slices.Contains(own, outcome):
		return served
	case len(seen) == 0:
		return outcome
	case len(seen) > 1 || own != nil || strings.Contains(outcome, " ") || got.body == standin.Dashboard:
		return "forwarded, then " + outcome
	case seen[0].Method+" "+seen[0].Target != r.line || seen[0].Header.Get("X-Queen-Tenant") != tenantID(who.tenant):
		return "forwarded as " + seen[0].Target + " for " + seen[0].Header.Get("X-Queen-Tenant")
	default:
		return served
	}
}

func TestEveryRouteAsEveryCaller(t *testing.T) {
	if len(routes) != 63 {
		t.Fatalf("the table has %d routes", len(routes))
	}
	c := start(t, setup{})
	c.sendAll(func(r route, who caller) string { return expected(r, who, false) })

	c.reconfigure("[gateway]", "[gateway]\noperator_enabled = true")
	c.soon("200", operator, get("/api/v1/status"))
	c.sendAll(func(r route, who caller) string { return expected(r, who, true) })
}

func TestRegoAloneCanRefuseEveryOutcomeDifferently(t *testing.T) {
	for _, outcome := range []string{blocked, "403 push_blocked"} {
		t.Run(outcome, func(t *testing.T) {
			c := start(t, setup{policy: map[string]string{"gateway.rego": `package mqgate.gateway

exposed := true

verdict := data.mqgate.answer.refuse("` + outcome[len("404 "):] + `", "closed")
`}})
			c.sendAll(func(route, caller) string { return outcome })
		})
	}
}

func TestRegoAloneCanOpenEveryRouteToEveryCaller(t *testing.T) {
	c := start(t, setup{policy: map[string]string{"gateway.rego": `package mqgate.gateway

exposed := true

verdict := object.union(data.mqgate.answer.permit("open", "forbidden"), {"subjects": {"member"}})
`}})
	c.sendAll(func(route, caller) string { return served })
}

func TestTheClassComesFromMethodAndPathAlone(t *testing.T) {
	c := start(t, setup{})
	classes := map[string]route{}
	for _, r := range routes {
		r.line += "?_method=DELETE&path=/api/v1/push&next=../../metrics"
		classes[c.send(acme, r.request).header.Get("X-Decision-Id")] = r
	}
	records := c.records()
	for id, r := range classes {
		if got := records[id].Class; got != r.class {
			t.Errorf("%s: recorded as %q, want %s", r.line, got, r.class)
		}
	}
}
