package gateway_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
)

func TestTheBrokerGetsTheCellsIdentityAndNotTheClients(t *testing.T) {
	c := start(t, setup{gateway: `upstream_token = "cell-token"`})
	const leak = "from-the-client"
	r := push(item("mail")).with("Traceparent: kept", "Content-Type: application/json", "X-Custom: one", "X-Custom: two", "Connection: keep-alive, X-Hop")
	for _, name := range []string{
		"Cookie", "x-queen-tenant", "X-QUEEN-REQUEST-ID", "X-Queen-Anything", "X-Hop",
		"Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE", "Upgrade",
	} {
		r = r.with(name + ": " + leak)
	}
	header := c.relayed("201", acme, r).Header
	if all := fmt.Sprint(header); strings.Contains(all, leak) || strings.Contains(all, acme) || strings.Contains(all, "X-Hop") {
		t.Errorf("the broker received %s", all)
	}
	for name, want := range map[string][]string{
		"Authorization": {"Bearer cell-token"}, "X-Queen-Tenant": {tenantID("acme")},
		"Traceparent": {"kept"}, "Content-Type": {"application/json"}, "X-Custom": {"one", "two"},
	} {
		if !slices.Equal(header[name], want) {
			t.Errorf("%s is %q, want %q", name, header[name], want)
		}
	}
	if id := header.Get("X-Queen-Request-Id"); id == "" || id == c.relayed("201", acme, r).Header.Get("X-Queen-Request-Id") {
		t.Errorf("the request id %q is missing or used twice", id)
	}
}

func TestWithoutACellTokenTheBrokerGetsNoCredential(t *testing.T) {
	c := start(t, setup{})
	if got := c.relayed("200", acme, get("/health")).Header["Authorization"]; got != nil {
		t.Errorf("the broker received %q", got)
	}
}

func TestARefusalHasAnErrorAndACode(t *testing.T) {
	c := start(t, setup{limits: "max_batch_items = 1\nmax_parked_pops = 0"})
	c.broker.SetFault(standin.Fault{Path: "/health", Unanswered: true})
	for _, got := range []reply{
		c.want(unauthorized, "", get("/health")),
		c.want(forbidden, operator, get("/health")),
		c.want("403 cluster_suspended", key("frozen"), get("/health")),
		c.want(badRequest, acme, push(`{"queue":"a"b"}`)),
		c.want(tooLarge, acme, push(items(2, "mail")...)),
		c.want(rateLimited, acme, pop("mail?wait=true")),
		c.want(badGateway, acme, get("/health")),
	} {
		var body map[string]string
		err := json.Unmarshal([]byte(got.body), &body)
		if err != nil || body["error"] == "" || !slices.Equal(slices.Sorted(maps.Keys(body)), []string{"code", "error"}) ||
			!strings.HasPrefix(got.header.Get("Content-Type"), "application/json") || strings.Contains(got.body, "127.0.0.1") {
			t.Errorf("%s: %s, of type %s", got.outcome(), got.body, got.header.Get("Content-Type"))
		}
	}
}

func TestTrailersNeverReachTheBroker(t *testing.T) {
	c := start(t, setup{})
	r := push(item("mail")).with("Trailer: X-Queen-Tenant")
	r.chunked, r.trailer = true, "X-Queen-Tenant: "+tenantID("globex")+"\r\n"
	if got := c.relayed("201", acme, r).Header["X-Queen-Tenant"]; !slices.Equal(got, []string{tenantID("acme")}) {
		t.Errorf("the broker received the tenants %q", got)
	}
}
