package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
)

// naming returns the requests that name a queue, by the action they take on it.
func naming(queue string) map[string][]request {
	query := `{"name":"n","config_hash":"h","source_queue":%q,"sink_queue":%q}`
	requests := map[string][]request{
		"write": {
			push(item("mail"), item(queue)),
			transaction(item("mail"), item(queue)),
			transaction(`{"type":"push","items":[` + item(queue) + `]}`),
			cycle(item(queue)),
			post("/streams/v1/queries", fmt.Sprintf(query, "mail", queue)),
		},
		"read": {
			pop(queue),
			pop(queue + "/partition/eu"),
			get("/api/v1/resources/queues/" + queue),
			get("/api/v1/status/queues/" + queue),
			post("/streams/v1/queries", fmt.Sprintf(query, queue, "mail")),
		},
		"configure": {
			configure(queue),
			{line: "DELETE /api/v1/resources/queues/" + queue},
			{line: "DELETE /api/v1/consumer-groups/g/queues/" + queue},
			post("/api/v1/consumer-groups/g/queues/"+queue+"/seek", "{}"),
			post("/api/v1/consumer-groups/g/queues/"+queue+"/partitions/eu/seek", "{}"),
		},
	}
	for _, path := range filteredByQueue {
		requests["read"] = append(requests["read"], get(path+"?limit=5&queue="+queue))
	}
	return requests
}

var filteredByQueue = []string{
	"/api/v1/messages", "/api/v1/dlq", "/api/v1/status/queues", "/api/v1/status/analytics", "/api/v1/analytics/retention",
	"/api/v1/analytics/queue-lag", "/api/v1/analytics/queue-ops", "/api/v1/analytics/queue-parked-replicas",
}

func (c *cell) wantAllowed(allowed bool, credential string, r request) {
	c.Helper()
	if !allowed {
		c.want(forbidden, credential, r)
	} else if got := c.send(credential, r); len(c.forwarded(got)) != 1 {
		c.Errorf("%s %s: %s, want it forwarded", r.line, r.body, got.outcome())
	}
}

func TestEveryNamedQueueIsPutToThePolicyWithItsAction(t *testing.T) {
	c := start(t, setup{grants: `
		p, key:acme, tenant:acme, queue:no-read, read, deny
		p, key:acme, tenant:acme, queue:no-write, write, deny
		p, key:acme, tenant:acme, queue:no-configure, configure, deny`})
	for _, denied := range []string{"read", "write", "configure"} {
		for action, requests := range naming("no-" + denied) {
			for _, r := range requests {
				c.wantAllowed(action != denied, acme, r)
				c.wantAllowed(true, globex, r)
			}
		}
	}
}

const payrollRule = `package mqgate.custom

deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}
`

func TestACustomRuleHoldsWhereverAQueueIsNamed(t *testing.T) {
	c := start(t, setup{policy: map[string]string{"payroll.rego": payrollRule}})
	for _, requests := range naming("payroll.eu") {
		for _, r := range requests {
			if got := c.want(forbidden, acme, r); strings.Contains(got.body, "finance") {
				t.Errorf("the client was told the reason: %s", got.body)
			}
		}
	}
	c.want(forbidden, acme, push(`{"\u0071ueue":"payroll\u002eeu","payload":1}`))
	c.want(forbidden, acme, get("/api/v1/messages?%71ueue=payroll%2Eeu"))
	c.want(forbidden, acme, get("/api/v1/messages"))
	c.want("200", acme, get("/api/v1/messages?queue=mail"))
}

func TestTheQueueParameterCountsOnlyWhereTheBrokerFiltersByIt(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme, tenant:acme, queue:top secret, *, deny"})
	for _, path := range filteredByQueue {
		c.want(forbidden, acme, get(path+"?queue=top+secret"))
		for _, query := range []string{"?queue=", "?queue", "?queue=mail&queue=mail", "?queue=mail&%71ueue=jobs"} {
			c.want(badRequest, acme, get(path+query))
		}
	}
	c.want("204", acme, pop("mail?queue=top+secret&queue="))
	c.want(forbidden, acme, get("/api/v1/resources/overview?queue=mail"))
	c.want(forbidden, acme, get("/api/v1/messages/p/t?queue=mail"))
}

func TestSpanningRoutesNeedTheActionOnEveryQueue(t *testing.T) {
	// No queue has these names: it is enough that one could.
	c := start(t, setup{grants: `
		p, key:acme, tenant:acme, queue:payroll.*, read, deny
		p, key:globex, tenant:globex, queue:ledger, configure, deny
		p, key:acme-admin, tenant:acme, queue:*.audit, write, deny`})
	reads := []string{
		"/api/v1/messages/p/t", "/api/v1/consumer-groups/g", "/api/v1/consumer-groups/lagging",
		"/api/v1/resources/namespaces", "/api/v1/resources/tasks", "/api/v1/resources/overview",
		"/api/v1/traces/p/t", "/api/v1/traces/by-name/n", "/api/v1/traces/names",
	}
	for _, path := range append(reads, filteredByQueue...) {
		c.wantAllowed(path == "/api/v1/status/queues", acme, get(path))
		c.wantAllowed(true, globex, get(path))
	}
	for _, line := range []string{"DELETE /api/v1/consumer-groups/g", "POST /api/v1/consumer-groups/g/subscription", "DELETE /api/v1/messages/p/t"} {
		c.wantAllowed(true, acme, request{line: line})
		c.wantAllowed(false, globex, request{line: line})
	}
	c.wantAllowed(false, key("acme-admin"), post("/api/v1/messages/p/t/retry", ""))
	c.wantAllowed(true, globex, post("/api/v1/messages/p/t/retry", ""))
}

func TestRoutesThatCarryOnlyIDsNeedNoGrant(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme, *, *, *, deny"})
	c.want(forbidden, acme, pop("mail"))
	for _, path := range []string{"/api/v1/ack", "/api/v1/ack/batch", "/api/v1/lease/l/extend", "/api/v1/traces", "/streams/v1/state/get"} {
		c.wantAllowed(true, acme, post(path, "{}"))
	}
}

var lists = []string{"/api/v1/resources/queues", "/api/v1/status/queues", "/api/v1/consumer-groups"}

func TestListsDropTheRowsThatTheCallerMayNotRead(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, queue:payroll.*, read, deny"})
	for _, queue := range []string{"mail", "payroll.eu", "sent"} {
		c.lease(acme, queue)
	}
	for _, path := range lists {
		if all := c.want("200", acme, get(path)).body; !strings.Contains(all, "payroll.eu") {
			t.Errorf("%s lacks a queue: %s", path, all)
		}
		some := c.want("200", key("acme-read"), get(path+"?ignored=1").with("Accept-Encoding: gzip")).body
		if strings.Contains(some, "payroll") || !strings.Contains(some, `"mail"`) || !strings.Contains(some, `"sent"`) {
			t.Errorf("%s was filtered to %s", path, some)
		}
	}
	if got := c.want("200", key("acme-read"), get(lists[0]+"?queue=mail")).body; strings.Contains(got, "payroll") {
		t.Errorf("a parameter that the broker ignores switched the filter off: %s", got)
	}
}

func TestAListOfAnUnknownShapePassesOnlyToThoseWhoMayReadAll(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, queue:payroll.*, read, deny"})
	const unknown = `{ "rows": [ "payroll.eu" ] }`
	c.broker.SetFault(standin.Fault{Body: unknown})
	for _, path := range lists {
		if got := c.want("200", acme, get(path)).body; got != unknown {
			t.Errorf("%s was changed to %s", path, got)
		}
		if got := c.want(badGateway, key("acme-read"), get(path)).body; strings.Contains(got, "payroll") {
			t.Errorf("%s showed %s", path, got)
		}
	}
}

func TestNamesOutliveTheConnectionsBuffer(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme, tenant:acme, queue:bbbb, *, deny"})
	conn, asked := c.dial(), map[string]string{}
	for range 20 {
		for _, step := range []struct {
			request
			queue, outcome string
		}{
			{pop("aaaa/partition/empty"), "aaaa", "204"}, {pop("bbbb/partition/empty"), "bbbb", forbidden},
			{push(item("aaaa")), "aaaa", "201"}, {push(item("bbbb")), "bbbb", forbidden},
		} {
			got := conn.send(acme, step.request)
			if got.outcome() != step.outcome {
				t.Fatalf("%s for %s: %s, want %s", step.line, step.queue, got.outcome(), step.outcome)
			}
			asked[got.header.Get("X-Decision-Id")] = step.queue
		}
	}
	records := c.records()
	for id, queue := range asked {
		record, other := records[id], map[string]string{"aaaa": "bbbb", "bbbb": "aaaa"}[queue]
		if record.Allow != (queue == "aaaa") || !strings.Contains(record.JSON, `"`+queue+`"`) || strings.Contains(record.JSON, `"`+other+`"`) {
			t.Errorf("the record for %s is %s", queue, record.JSON)
		}
	}
}

// The broker's tag is a digest of all rows, so it would tell when a hidden one changes.
func TestAFilteredListLosesTheBrokersETag(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, queue:payroll.*, read, deny"})
	c.broker.SetFault(standin.Fault{ETag: `"all"`})
	for credential, want := range map[string]string{acme: `"all"`, key("acme-read"): ""} {
		if got := c.want("200", credential, get(lists[0])).header.Get("ETag"); got != want {
			t.Errorf("%s got the tag %q", credential, got)
		}
	}
}
