package gateway_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/internal/standin"
)

func TestUsageIsWhatTheBrokerAcceptedAndDelivered(t *testing.T) {
	c := start(t, setup{})
	want := map[string]counts{}
	metered := func(row string, messages int, credential string, r request) reply {
		got := c.send(credential, r)
		want[row] = want[row].plus(counts{Requests: 1, Messages: messages, BytesIn: len(r.body), BytesOut: len(got.body)})
		return got
	}
	const once = `{"type":"push","queue":"mail","payload":{"messages":[{},{}],"status":"queued"},"transactionId":"once"}`
	const twice = `{"type":"push","queue":"sent","payload":1,"transactionId":"twice"}`

	metered("acme produce", 3, acme, push(item("mail"), item("mail"), once))
	metered("acme produce", 1, acme, push(once, item("mail")))
	metered("acme produce", 0, acme, push(`{"queue":"mail"}`))
	metered("acme produce", 0, acme, transaction(item("sent"), once))
	metered("acme produce", 2, acme, transaction(item("sent"), twice, twice))
	metered("acme gated", 3, acme, cycle(item("totals"), item("sent"), item("totals")))
	metered("acme consume", 0, acme, pop("idle"))
	c.broker.SetFault(standin.Fault{Chunked: true})
	first := metered("acme consume", 4, acme, pop("mail")).deliveries()[0]
	c.broker.SetFault(standin.Fault{})
	metered("acme consume", 0, acme, post("/api/v1/ack", first.ack("dlq")))
	metered("acme read", 1, acme, post("/api/v1/messages/"+first.PartitionID+"/"+first.TransactionID+"/retry", ""))
	metered("acme read", 0, acme, get("/api/v1/messages"))
	metered("acme queue_admin", 0, acme, configure("jobs"))
	metered("globex produce", 1, globex, push(once))

	c.gate.Stop()
	if diff := cmp.Diff(want, c.usage()); diff != "" {
		t.Errorf("usage (-want +got):\n%s", diff)
	}
	if got := c.broker.Counts(tenantID("acme")); got != (standin.Counts{Accepted: 10, Delivered: 4}) {
		t.Errorf("the broker counted %+v", got)
	}
}

func TestUsageIsStoredWhileRunningAndSurvivesACrash(t *testing.T) {
	c := start(t, setup{limits: "monthly_messages = 4"})
	c.want("201", acme, push(items(3, "mail")...))
	c.eventually("usage is stored", func() bool { return c.usage()["acme produce"].Messages == 3 })
	c.gate.Kill()
	c.gate.Start()
	c.want(overQuota, acme, push(items(2, "mail")...))
	c.want("201", acme, push(item("mail")))
	c.gate.Stop()
	if got := c.usage()["acme produce"].Messages; got != 4 {
		t.Errorf("metered %d messages, want 4", got)
	}
}

func TestAPushIsMeteredThoughItsClientHangsUp(t *testing.T) {
	c := start(t, setup{})
	c.broker.SetFault(standin.Fault{Lag: 2 * time.Second})
	for i, send := range []func(...string) request{push, transaction, cycle} {
		conn := c.dial()
		conn.begin(acme, send(item("mail")))
		c.eventually("the broker has stored it", func() bool { return c.broker.Counts(tenantID("acme")).Accepted > i })
		conn.Close()
	}
	c.gate.Stop()
	if metered := c.usage(); metered["acme produce"].Messages != 2 || metered["acme gated"].Messages != 1 {
		t.Errorf("metered %+v", metered)
	}
}

// The reply to a batch is several times its size, and must fit in memory to be metered.
func TestABatchIsBoundedWhateverThePlan(t *testing.T) {
	c := start(t, setup{})
	c.want(tooLarge, acme, push(items(100_001, "mail")...))
}
