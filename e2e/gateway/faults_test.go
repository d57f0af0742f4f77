package gateway_test

import (
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

func TestABrokerThatIsDownGivesBadGatewayUntilItIsBack(t *testing.T) {
	c := start(t, setup{limits: "max_parked_pops = 1\nmax_queues = 1"})
	c.want("201", acme, push(item("mail/eu")))
	_, parked := c.park(acme, "mail/partition/us")
	c.broker.Close()
	if got := parked(); got.outcome() != badGateway {
		t.Errorf("the parked pop got %s", got.outcome())
	}
	for _, r := range []request{push(item("mail")), pop("mail"), pop("mail?wait=true"), pop("mail?wait=true"), get(lists[0])} {
		c.want(badGateway, acme, r)
	}
	c.want(badGateway, globex, push(item("never-made")))

	c.replaceBroker()
	c.want("204", acme, pop("mail?wait=true&timeout=1"))
	c.want("201", globex, push(item("mail")))
}

func TestAFailedCallIsNeverRepeatedAndHoldsNothing(t *testing.T) {
	for name, failure := range map[string]struct {
		fault   standin.Fault
		outcome string
	}{
		"closed unanswered":    {standin.Fault{Unanswered: true}, badGateway},
		"cut short":            {standin.Fault{CutShort: true}, badGateway},
		"cut short, in chunks": {standin.Fault{CutShort: true, Chunked: true}, badGateway},
		"too slow":             {standin.Fault{Delay: time.Hour}, timedOut},
	} {
		t.Run(name, func(t *testing.T) {
			settings := setup{limits: "max_parked_pops = 1", sections: "[limits]\nbuffered_body_bytes = 16_777_216"}
			if failure.outcome == timedOut {
				settings.gateway = "upstream_timeout = \"3s\"\nlongpoll_margin = \"3s\""
			}
			c := start(t, settings)
			failure.fault.Path = "/api/v1/p"
			for _, r := range []request{pop("mail?autoAck=true"), pop("mail?autoAck=true&wait=true&timeout=1"), push(sizedItem("large", 5<<20))} {
				c.broker.SetFault(standin.Fault{})
				c.want("201", acme, push(item("mail"))) // leaves a connection to reuse
				c.broker.SetFault(failure.fault)
				c.relayed(failure.outcome, acme, r)
			}

			// Each of these needs all that the tenant may hold.
			c.broker.SetFault(standin.Fault{})
			c.want("204", acme, pop("idle?wait=true&timeout=1"))
			c.want("201", acme, push(sizedItem("large", 5<<20)))
		})
	}
}

func TestALargeReplyThatIsCutShortDoesNotLookWhole(t *testing.T) {
	c := start(t, setup{})
	for _, chunked := range []bool{false, true} {
		c.want("201", acme, push(sizedItem("mail", 8<<20)))
		c.broker.SetFault(standin.Fault{Path: "/api/v1/pop", CutShort: true, Chunked: chunked})
		got := c.send(acme, pop("mail?autoAck=true"))
		if (got.err == nil && got.outcome() != badGateway) || len(c.forwarded(got)) != 1 {
			t.Errorf("got %s with %d bytes, after %d attempts", got.outcome(), len(got.body), len(c.forwarded(got)))
		}
	}
}

func TestNothingIsLeftOfLongPollsThatEndBadly(t *testing.T) {
	c := start(t, setup{})
	const polls, slack = 100, 20
	goroutines, files := c.gate.Metric("go_goroutines"), c.gate.Metric("process_open_fds")
	conns := make([]*connection, polls)
	for i := range conns {
		conns[i], _ = c.park(acme, "idle")
	}
	if parked := c.gate.Metric("mqgate_parked_pops"); parked != polls {
		t.Errorf("the metric shows %v parked pops", parked)
	}
	for i, conn := range conns {
		if conn.Close(); i == polls/2 {
			c.broker.Close()
		}
	}
	c.eventually("slots, sockets and goroutines are back", func() bool {
		time.Sleep(100 * time.Millisecond)
		return c.gate.Metric("mqgate_parked_pops") == 0 &&
			c.gate.Metric("process_open_fds") <= files+slack && c.gate.Metric("go_goroutines") <= goroutines+slack
	})
}
