package gateway_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

func TestAParkedPopHoldsASlotOfItsTenantAndOfTheCell(t *testing.T) {
	c := start(t, setup{limits: "max_parked_pops = 2", gateway: "max_parked_pops = 3"})
	_, woken := c.park(acme, "mail")
	c.park(key("acme-consume"), "idle")
	for _, query := range []string{"wait=true", "%77ait=tru%65", "batch=1&wait=true&timeout=1"} {
		if got := c.want(rateLimited, acme, pop("idle?"+query)); got.header.Get("Retry-After") == "" {
			t.Error("the refusal has no Retry-After")
		}
	}
	for _, query := range []string{"", "wait=false", "await=true", "consumerGroup=wait%3Dtrue"} {
		c.want("204", acme, pop("idle?"+query))
	}
	c.park(globex, "idle")
	c.want(rateLimited, globex, pop("idle?wait=true"))

	c.want("201", acme, push(item("mail")))
	if got := woken(); len(got.deliveries()) != 1 {
		t.Errorf("the parked pop got %s %s", got.outcome(), got.body)
	}
	c.soon("204", globex, pop("idle?wait=true&timeout=1"))
	c.soon("204", acme, pop("idle?wait=true&timeout=1"))
}

func TestARepeatedWaitOrTimeoutIsRefused(t *testing.T) {
	c := start(t, setup{})
	for _, query := range []string{"wait=false&wait=true", "wait=true&%77ait=true", "wait=true&timeout=1&timeout=90000", "timeout=1&timeou%74=2"} {
		c.want(badRequest, acme, pop("mail?"+query))
	}
}

// wantTimeout checks the timeout with which a long poll reaches the broker.
func (c *cell) wantTimeout(want, query string) {
	c.Helper()
	_, forwarded, _ := strings.Cut(c.relayed("204", acme, pop("idle?consumerGroup=a%2Bb&"+query)).Target, "?")
	values, err := url.ParseQuery(forwarded)
	if err != nil || !slices.Equal(values["timeout"], []string{want}) || values.Get("consumerGroup") != "a+b" || values.Get("wait") != "true" {
		c.Errorf("%s was forwarded as %s, want the timeout %s", query, forwarded, want)
	}
}

func TestALongerWaitIsLoweredToTheMaximum(t *testing.T) {
	c := start(t, setup{gateway: `longpoll_max = "200ms"`})
	c.wantTimeout("50", "wait=true&timeout=50")
	c.wantTimeout("200", "timeout=600000&wait=true")
	c.wantTimeout("200", "wait=true&%74imeout=18446744073709551615")
	c.wantTimeout("200", "wait=true")
}

func TestALongPollHasItsOwnDeadline(t *testing.T) {
	t.Run("past the usual one", func(t *testing.T) {
		c := start(t, setup{gateway: `upstream_timeout = "50ms"`})
		c.want("204", acme, pop("idle?wait=true&timeout=1500"))
	})
	t.Run("its timeout plus the margin", func(t *testing.T) {
		c := start(t, setup{gateway: "upstream_timeout = \"1h\"\nlongpoll_max = \"1h\"\nlongpoll_margin = \"100ms\""})
		c.broker.SetFault(standin.Fault{Delay: time.Hour})
		c.want(timedOut, acme, pop("idle?wait=true&timeout=100"))
	})
}

func TestTheEnvironmentOfQueensProxyOverridesTheSettings(t *testing.T) {
	t.Run("operator and maximum", func(t *testing.T) {
		c := start(t, setup{
			gateway: "operator_enabled = false\nlongpoll_max = \"1h\"",
			env:     []string{"QUEEN_PROXY_OPERATOR_ENABLED=true", "QUEEN_PROXY_LONGPOLL_MAX_MS=150"},
		})
		c.relayed("200", operator, get("/api/v1/status"))
		c.wantTimeout("150", "wait=true&timeout=5000")
	})
	t.Run("margin", func(t *testing.T) {
		c := start(t, setup{gateway: `longpoll_margin = "1h"`, env: []string{"QUEEN_PROXY_LONGPOLL_MARGIN_MS=100"}})
		c.broker.SetFault(standin.Fault{Delay: time.Hour})
		c.want(timedOut, acme, pop("idle?wait=true&timeout=100"))
	})
}

func TestAClientThatHangsUpFreesItsSlotAndClaimsNothing(t *testing.T) {
	c := start(t, setup{limits: "max_parked_pops = 1"})
	conn, _ := c.park(acme, "mail")
	c.want(rateLimited, acme, pop("mail?wait=true&timeout=1"))
	conn.Close()
	c.eventually("the upstream call is closed", func() bool { return c.broker.Parked() == 0 })
	c.soon("204", acme, pop("mail?wait=true&timeout=1"))
	c.lease(acme, "mail")
}

func TestAPopReplyOfAnySizeIsRelayedAndCounted(t *testing.T) {
	c := start(t, setup{})
	const messages, size = 9, 8 << 20 // beyond the 64 MiB at which Queen's proxy gives up
	for range messages {
		c.behindTheGateway(push(sizedItem("mail", size)))
		c.broker.Record()
	}
	got := c.want("200", acme, pop("mail?autoAck=true"))
	if len(got.body) < messages*size || strings.Count(got.body, `"transactionId"`) != messages {
		t.Errorf("received %d bytes", len(got.body))
	}
	c.gate.Stop()
	if metered := c.usage()["acme consume"]; metered.Messages != messages || metered.BytesOut != len(got.body) {
		t.Errorf("metered %+v for %d bytes", metered, len(got.body))
	}
}

func TestParkedPopsLeaveConnectionsForOtherRequests(t *testing.T) {
	c := start(t, setup{})
	const parked = 600 // more than the 512 connections of fasthttp's own client
	for range parked {
		c.dial().begin(acme, pop("idle?wait=true&timeout=90000"))
	}
	c.eventually("all are parked", func() bool { return c.broker.Parked() == parked })
	c.lease(globex, "mail")
	c.lease(acme, "mail")
}
