package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

// eagerCollector makes reading the metrics a few times enough for a collection.
var eagerCollector = []string{"GOGC=10"}

// watchHeap returns what waits until the heap is back where it is now.
func (c *cell) watchHeap() (wantBack func()) {
	const metric, slack = "go_memstats_heap_alloc_bytes", 6 << 20
	c.lease(acme, "first")
	before := c.gate.Metric(metric)
	return func() {
		c.Helper()
		now := before
		defer func() { c.Logf("the heap went from %.0f to %.0f bytes", before, now) }()
		c.eventually("the heap is back", func() bool {
			now = c.gate.Metric(metric)
			return now <= before+slack
		})
	}
}

// Each kind of request moves more than the slack, so that no one of them can stay behind.
func TestTheHeapReturnsAfterBrokerFaults(t *testing.T) {
	c := start(t, setup{gateway: `upstream_timeout = "3s"`, env: eagerCollector})
	wantBack := c.watchHeap()
	const clients, size = 4, 3 << 20
	large := push(sizedItem("mail", size))
	round := func(requests ...request) {
		var waits []func() reply
		for _, r := range requests {
			for range clients {
				waits = append(waits, c.dial().begin(acme, r)) // The connections stay open.
			}
		}
		for _, wait := range waits {
			if got := wait(); got.err == nil && got.body != "" && got.outcome() != badGateway && got.outcome() != timedOut {
				t.Errorf("got %s", got.outcome())
			}
		}
		c.broker.Record()
	}
	long := strings.Repeat(" ", 2*size)
	for _, fault := range []standin.Fault{
		{Unanswered: true}, {CutShort: true, Body: long}, {CutShort: true, Chunked: true, Body: long}, {Delay: time.Hour},
	} {
		c.broker.SetFault(fault)
		round(large)
		round(pop("mail?batch=1&autoAck=true"), get(lists[0]))
	}
	c.broker.Close()
	round(large)
	wantBack()
}

func TestAnIdleConnectionKeepsNoLongReply(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, queue:secret, read, deny", env: eagerCollector})
	wantBack := c.watchHeap()
	c.broker.SetFault(standin.Fault{Path: lists[0], Body: `{"queues":[{"name":"mail","task":"` + strings.Repeat("x", 3<<20) + `"}]}`})
	for range 4 {
		for _, credential := range []string{acme, key("acme-read")} {
			if got := c.dial().send(credential, get(lists[0])); got.status != 200 || len(got.body) < 3<<20 {
				t.Fatalf("got %s with %d bytes", got.outcome(), len(got.body))
			}
		}
	}
	wantBack()
}
