package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

func TestABadCredentialRevealsNothing(t *testing.T) {
	c := start(t, setup{})
	past := time.Now().Add(-time.Hour).Unix()
	want := c.want(unauthorized, key("unknown"), cycle()).body
	for _, credential := range []string{
		key("expired"),
		testgate.KeyHash(acme),
		c.token(claims{"sub": "ann", "tenant": "frozen", "role": "admin", "exp": past}),
		c.token(claims{"sub": "ann", "tenant": "basic", "role": "admin", "aud": "another"}),
		c.token(claims{"sub": "ann", "tenant": "nobody", "role": "admin"}),
		c.token(claims{"sub": "ann", "tenant": "held", "role": "admin"}) + "A",
	} {
		if got := c.want(unauthorized, credential, cycle()); got.body != want {
			t.Errorf("%.20s: got %s, but an unknown key gets %s", credential, got.body, want)
		}
	}
	c.want(unauthorized, "", get("/health").with("X-Queen-Tenant: "+tenantID("frozen")))
	c.want(unauthorized, "", get("/health").with("Authorization: Basic "+acme))
	c.want(unauthorized, "", get("/health").with("Cookie: queen_session="+acme))
}

func TestARevokedKeyStopsWorking(t *testing.T) {
	c := start(t, setup{})
	c.want("200", key("acme-read"), get("/health"))
	c.gate.Output("key", "revoke", "acme-read")
	c.soon(unauthorized, key("acme-read"), get("/health"))
	c.want("200", acme, get("/health"))
}

func TestTheCredentialAloneSelectsTheTenant(t *testing.T) {
	c := start(t, setup{})
	c.want("201", globex, push(item("mail")))
	c.want("204", acme, pop("mail?tenant=globex").with("x-queen-tenant: "+tenantID("globex"), "X-Queen-Act-Cluster: globex"))
	c.want("200", c.token(claims{"sub": "ann", "tenant": "globex", "role": "consumer"}), pop("mail"))
}

func TestATokenOfEightKilobytesWorks(t *testing.T) {
	c := start(t, setup{})
	c.relayed("200", c.token(claims{"sub": "ann", "tenant": "acme", "role": "viewer", "padding": strings.Repeat("x", 6200)}), get("/health"))
}

func TestEachFeatureOpensOnlyItsRoutes(t *testing.T) {
	c := start(t, setup{})
	c.reconfigure("features = []", `features = ["traces"]`)
	c.soon("201", key("basic"), post("/api/v1/traces", "{}"))
	c.want(forbidden, key("basic-read"), post("/api/v1/traces", "{}"))
	c.want("403 feature_gated", key("basic"), cycle())
}

func TestWhatARequestDoesNeedsItsScope(t *testing.T) {
	c := start(t, setup{})
	producer, consumer := key("acme-produce"), key("acme-consume")

	ack := c.lease(acme, "mail").ack("completed")
	c.want(forbidden, producer, transaction(item("sent"), ack))
	c.want(forbidden, consumer, transaction(ack))
	c.relayed("200", acme, transaction(item("sent"), ack))

	acking := post("/streams/v1/cycle", `{"query_id":"q","partition_id":"p","ack":{"count":1}}`)
	c.want(forbidden, producer, acking)
	c.relayed("200", consumer, acking)
	c.want(forbidden, consumer, cycle(item("totals")))
	c.relayed("200", producer, cycle(item("totals")))

	retry := c.deadLetter(acme, "jobs")
	c.want(forbidden, key("acme-read"), retry)
	c.want(forbidden, producer, retry)
	c.relayed("200", c.token(claims{"sub": "ann", "tenant": "acme", "role": "producer"}), retry)
	c.relayed("200", key("acme-admin"), c.deadLetter(acme, "tasks"))
}

func TestABlockedTenantDrainsAndASuspendedOneDoesNothing(t *testing.T) {
	c := start(t, setup{})
	first, second, retry := c.lease(acme, "first"), c.lease(acme, "second"), c.deadLetter(acme, "jobs")
	c.want("201", acme, push(item("mail")))

	c.reconfigure(`name = "acme"`+"\n"+`status = "active"`, `name = "acme"`+"\n"+`status = "push_blocked"`)
	c.soon("403 push_blocked", acme, push(item("probe")))
	before := c.broker.Counts(tenantID("acme"))
	for _, r := range []request{transaction(first.ack("completed"), item("sent")), cycle(item("totals")), retry} {
		c.want("403 push_blocked", acme, r)
	}
	for _, r := range []request{pop("mail"), post("/api/v1/ack", first.ack("completed")), transaction(second.ack("completed")), cycle()} {
		c.relayed("200", acme, r)
	}
	if got := c.broker.Counts(tenantID("acme")); got != (standin.Counts{Accepted: before.Accepted, Delivered: before.Delivered + 1}) {
		t.Errorf("the broker's counts went from %+v to %+v", before, got)
	}

	c.reconfigure(`name = "acme"`+"\n"+`status = "push_blocked"`, `name = "acme"`+"\n"+`status = "suspended"`)
	c.soon("403 cluster_suspended", acme, pop("mail"))
	c.want("201", globex, push(item("mail")))
}

func TestAuthRoutesAreAnsweredByTheGateway(t *testing.T) {
	c := start(t, setup{})
	viewer := c.token(claims{"sub": "ann", "tenant": "acme", "role": "viewer"})
	me := c.want("200", viewer, get("/auth/me")).body
	for _, text := range []string{"ann", "acme", "viewer"} {
		if !strings.Contains(me, text) || strings.Contains(me, `operator":true`) {
			t.Errorf("the description %s should have %q and no operator", me, text)
		}
	}
	if to := c.want("302", viewer, get("/auth/login")).header.Get("Location"); to != "/" {
		t.Errorf("login redirects to %q", to)
	}
	c.want(badRequest, acme, post("/auth/logout", ""))
	c.want("200", acme, get("/auth/me"))
	c.want("200", viewer, post("/auth/logout", ""))
	c.want(unauthorized, viewer, get("/auth/me"))
	if seen := c.broker.Requests(); len(seen) > 0 {
		t.Errorf("the broker received %s", seen[0].Target)
	}

	c.gate.Restart()
	c.want(unauthorized, viewer, get("/health"))
	c.want("200", c.token(claims{"sub": "ann", "tenant": "acme", "role": "viewer"}), get("/health"))
}
