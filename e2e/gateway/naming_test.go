package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
)

// wantBlocked takes request lines, one to a line.
func (c *cell) wantBlocked(credential, lines string) {
	c.Helper()
	for _, r := range ofClass("blocked", lines) {
		if got := c.want(blocked, credential, r.request); strings.TrimSpace(got.body) != `{"code":"route_blocked"}` {
			c.Errorf("%s: the body is %q", r.line, got.body)
		}
	}
}

func TestOperatorPairsComeBeforeHardBlocks(t *testing.T) {
	c := start(t, setup{gateway: "operator_enabled = true"})
	c.relayed("200", operator, get("/api/v1/system/maintenance"))
	c.relayed("200", operator, get("/metrics/prometheus"))
	for _, credential := range []string{operator, acme, key("unknown"), ""} {
		c.wantBlocked(credential, `
			DELETE /api/v1/system/maintenance
			GET /api/v1/system/maintenance/push
			GET /api/v1/systematic
			GET /api/v1/migration/status
			POST /api/v1/migrations
			GET /internal
			GET /internalish.js
			GET /api/v1/stats/refresh
			GET /metrics?format=json
			GET /status
			GET /api/v1/pop?namespace=mail
			GET /api
			GET /api/v2/push
			GET /streams
			GET /streams/v2/cycle`)
	}
}

func TestWhatRemainsIsTheDashboard(t *testing.T) {
	c := start(t, setup{})
	for _, path := range []string{"/", "/assets/app.js", "/queues/mail", "/statuses", "/apis"} {
		if got := c.want("200", key("acme-read"), get(path)); got.body != standin.Dashboard {
			t.Errorf("%s: got %q", path, got.body)
		}
		c.relayed("200", key("acme-read"), request{line: "HEAD " + path})
		c.want(forbidden, key("acme-produce"), get(path))
		c.want(unauthorized, "", get(path))
	}
}

func TestOnlyListedPairsPass(t *testing.T) {
	c := start(t, setup{})
	c.wantBlocked(acme, `
		GET /api/v1/push
		PUT /api/v1/push
		OPTIONS /api/v1/push
		POST /api/v1/push/batch
		POST /api/v1/pop/queue/mail
		GET /api/v1/pop/queue
		GET /api/v1/pop/queue/mail/peek
		GET /api/v1/pop/queue/mail/partition/eu/more
		PATCH /api/v1/resources/queues/mail
		POST /api/v1/resources/queues/mail/purge
		GET /api/v1/analytics/new-report
		POST /api/v1/consumer-groups/g
		GET /streams/v1/cycle
		POST /health
		POST /
		DELETE /assets/app.js`)
}

func TestHeadNeverPops(t *testing.T) {
	c := start(t, setup{})
	c.want("201", acme, push(item("mail")))
	for _, path := range []string{"/api/v1/pop/queue/mail", "/api/v1/pop/queue/mail/partition/Default", "/api/v1/pop", "/metrics"} {
		if got := c.want("404", acme, request{line: "HEAD " + path}); len(c.forwarded(got)) > 0 {
			t.Errorf("HEAD %s reached the broker", path)
		}
	}
	c.want("200", acme, pop("mail"))
}

func TestOtherSpellingsOfAPathAreBlocked(t *testing.T) {
	c := start(t, setup{})
	c.wantBlocked(acme, `
		GET /api/v1/pop/queue/..
		GET /api/v1/pop/queue/%2e%2E
		GET /api/v1/pop/queue/.
		GET /api/v1/resources/queues/../../status
		GET /assets/../metrics
		GET /assets/.%2e/metrics
		GET /./health
		GET //health
		GET /api/v1//dlq
		GET /assets//app.js
		GET /api/v1/dlq/
		GET /api/v1/pop/queue/mail/
		GET /metrics/
		GET /assets/
		GET /api/v1/pop/queue/a%zz
		GET /api/v1/pop/queue/a%2
		GET /api/v1/pop/queue/a%00b
		GET /api/v1/pop/queue/a%0Ab
		GET /api/v1/pop/queue/a%7Fb
		GET /api/v1/pop/queue/a%FFb
		GET /assets%2Fapp.js
		GET /api%2fv1%2fstatus
		GET /API/v1/dlq
		GET /api/v1/DLQ
		GET /%61pi/v1/dlq
		GET /api/v1/%64lq
		GET /api;x/v1/dlq
		GET /api/v1/dlq;x
		GET /Metrics
		GET /%6detrics
		GET /metrics;x
		GET /metrics/Prometheus
		GET /metrics/prometheus;x
		GET /STATUS
		GET /Internal/api/notify
		GET /Streams/v1/cycle
		GET /Auth/me`)
}

// The broker drops a fragment, and the scheme and host of a whole URL.
func TestATargetThatTheBrokerWouldShortenIsRefused(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme, tenant:acme, queue:secret, read, deny"})
	for _, target := range []string{
		"/api/v1/pop/queue/secret#x", "/api/v1/messages?queue=secret#x", "/api/v1/messages?limit=1#&queue=mail", "/metrics#x",
		"http://gateway.test/metrics", "http://gateway.test/api/v1/pop/queue/secret",
	} {
		if got := c.send(acme, get(target)); got.status < http.StatusBadRequest || len(c.forwarded(got)) > 0 {
			t.Errorf("%s: %s, and the broker received it %d times", target, got.outcome(), len(c.forwarded(got)))
		}
	}
}

func TestAParameterIsDecodedOnceAndForwardedAsSent(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-consume, tenant:acme, queue:a/b+c, read, deny"})
	consumer := key("acme-consume")
	c.want(forbidden, consumer, pop("a%2Fb%2Bc"))
	c.want(forbidden, consumer, pop("%61%2fb+c"))
	c.want("204", consumer, pop("a%252Fb%252Bc"))
	c.want("204", consumer, pop("a%2Fb%20c"))

	c.want("201", acme, push(`{"queue":"a/b+c","payload":1}`))
	const sent = "a%2Fb%2Bc?consumerGroup=a%20b+c&flag"
	if seen := c.relayed("200", acme, pop(sent)); seen.Target != "/api/v1/pop/queue/"+sent {
		t.Errorf("the broker received %s", seen.Target)
	}
}

func TestAnOperatorRouteLooksBlockedToAllButOperators(t *testing.T) {
	c := start(t, setup{})
	onCall := c.token(claims{"sub": "on-call"})
	for _, credential := range []string{operator, onCall, ""} {
		c.wantBlocked(credential, "GET /api/v1/status")
	}
	off := c.want(blocked, operator, get("/api/v1/status"))
	if record := c.records()[off.header.Get("X-Decision-Id")]; record.Class != "operator" || strings.Contains(record.Principal, "key:") {
		t.Errorf("with the switch off the key was looked at: %+v", record)
	}

	c.reconfigure("[gateway]", "[gateway]\noperator_enabled = true")
	c.soon("200", onCall, get("/api/v1/status"))
	for _, credential := range []string{acme, key("unknown"), ""} {
		c.wantBlocked(credential, "GET /api/v1/status")
	}
	c.want(forbidden, c.token(claims{"sub": "on-call", "tenant": "acme", "role": "admin"}), pop("mail"))

	c.reconfigure(`operators = ["on-call"]`, `operators = ["relief"]`)
	c.soon(blocked, onCall, get("/api/v1/status"))
}

// Such a line is no HTTP, so it is refused before it could be named.
func TestARawControlByteIsAMalformedRequest(t *testing.T) {
	c := start(t, setup{})
	for _, control := range []string{"\x00", "\t", "\x1b", "\x7f"} {
		c.want(badRequest, acme, pop("a"+control+"b"))
	}
}
