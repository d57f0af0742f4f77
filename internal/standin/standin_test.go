package standin_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

const (
	acme   = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"
	globex = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f12"
)

type client struct {
	*testing.T

	broker *standin.Broker
	tenant string
}

func start(t *testing.T) client {
	t.Helper()
	broker, err := standin.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return client{t, broker, acme}
}

func (c client) send(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(c.Context(), method, c.broker.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Queen-Tenant", c.tenant)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, reply), err
}

// want checks that the status and body hold a text, and returns the body.
func (c client) want(text, method, path, body string) string {
	c.Helper()
	reply, err := c.send(method, path, body)
	if err != nil || !strings.Contains(reply, text) {
		c.Errorf("%s %s: got %s, error %v; want %s", method, path, reply, err, text)
		return ""
	}
	return reply[len("200 "):]
}

func (c client) wantCounts(accepted, delivered int) {
	c.Helper()
	if got := c.broker.Counts(c.tenant); got != (standin.Counts{Accepted: accepted, Delivered: delivered}) {
		c.Errorf("counted %+v, want %d accepted and %d delivered", got, accepted, delivered)
	}
}

// lease pops one message and returns its partition's id and the members of an ack.
func (c client) lease(query string) (partitionID, ack string) {
	c.Helper()
	var reply struct {
		Messages []struct{ TransactionID, PartitionID, LeaseID string }
	}
	if err := json.Unmarshal([]byte(c.want("200 ", "GET", "/api/v1/pop/queue/mail?batch=1"+query, "")), &reply); err != nil {
		c.Fatal(err)
	}
	m := reply.Messages[0]
	return m.PartitionID, fmt.Sprintf(`"transactionId":%q,"partitionId":%q,"leaseId":%q`, m.TransactionID, m.PartitionID, m.LeaseID)
}

const twoMails = `{"items":[{"queue":"mail","payload":1,"transactionId":"m1"},{"queue":"mail","payload":2,"transactionId":"m2"}]}`

func TestMessagesAreLeasedAndAcknowledgedPerTenant(t *testing.T) {
	c := start(t)
	other := client{t, c.broker, globex}
	c.want(`"status":"queued"`, "POST", "/api/v1/push", twoMails)
	c.want(`"status":"duplicate"`, "POST", "/api/v1/push", twoMails)
	other.want("204 ", "GET", "/api/v1/pop/queue/mail", "")

	_, first := c.lease("")
	c.want("204 ", "GET", "/api/v1/pop/queue/mail", "")
	other.want(`"success":false`, "POST", "/api/v1/ack", "{"+first+"}")
	c.want(`"leaseReleased":true`, "POST", "/api/v1/ack/batch", `{"acknowledgments":[{`+first+"}]}")
	c.want(`"data":2`, "GET", "/api/v1/pop/queue/mail?autoAck=true", "")
	c.want(`"data":1`, "GET", "/api/v1/pop/queue/mail/partition/Default?consumerGroup=audit", "")
	c.wantCounts(2, 4)
	other.wantCounts(0, 0)
}

func TestAnExpiredLeaseIsDeliveredAgain(t *testing.T) {
	c := start(t)
	c.want("201 ", "POST", "/api/v1/push", twoMails)
	_, expired := c.lease("&leaseSeconds=1")
	c.want(`"data":1`, "GET", "/api/v1/pop/queue/mail?wait=true", "")
	c.want("expired lease", "POST", "/api/v1/ack", "{"+expired+"}")
}

func TestALongPollWakesForAPush(t *testing.T) {
	c := start(t)
	done := make(chan string)
	go func() { done <- c.want(`"data":1`, "GET", "/api/v1/pop/queue/mail?wait=true", "") }()
	for c.broker.Parked() == 0 && !t.Failed() {
		time.Sleep(time.Millisecond)
	}
	c.want("201 ", "POST", "/api/v1/push", twoMails)
	<-done
}

func TestATransactionIsAllOrNothing(t *testing.T) {
	c := start(t)
	c.want("201 ", "POST", "/api/v1/push", twoMails)
	_, ack := c.lease("")
	const push = `{"type":"push","queue":"sent","data":1,"transactionId":"s1"}`
	c.want(`"success":false`, "POST", "/api/v1/transaction", `{"operations":[`+push+`,{"type":"ack","transactionId":"unknown"}]}`)
	c.wantCounts(2, 1)
	c.want(`"duplicate":true`, "POST", "/api/v1/transaction", `{"operations":[`+push+`,`+push+`,{"type":"ack",`+ack+`}]}`)
	c.want(`"data":2`, "GET", "/api/v1/pop/queue/mail", "")
	c.wantCounts(3, 2)
}

func TestADeadLetterCanBeRetriedOnce(t *testing.T) {
	c := start(t)
	c.want("201 ", "POST", "/api/v1/push", twoMails)
	partition, ack := c.lease("")
	c.want(`"dlq":true`, "POST", "/api/v1/ack", `{"status":"dlq",`+ack+"}")
	c.want(`"total":1`, "GET", "/api/v1/dlq?queue=mail", "")
	c.want(`"status":"queued"`, "POST", "/api/v1/messages/"+partition+"/m1/retry", "")
	c.want("404 ", "POST", "/api/v1/messages/"+partition+"/m1/retry", "")
	c.wantCounts(3, 1)
}

func TestACycleKeepsStateAndAnswersOncePerPartition(t *testing.T) {
	c := start(t)
	const shard = `"query_id":"q","partition_id":"p"`
	c.want(`"push_results":[{"queue":"totals","partition":"Default","status":"queued"}]`, "POST", "/streams/v1/cycle",
		`{`+shard+`,"state_ops":[{"type":"upsert","key":"k","value":5}],"push_items":[{"queue":"totals"},{"queue":""},{"queue":"totals"}]}`)
	c.want(`{"key":"k","value":5}`, "POST", "/streams/v1/state/get", `{`+shard+`,"keys":["k"]}`)
	c.wantCounts(2, 0)
}

func TestFaultsBreakOnlyTheirPath(t *testing.T) {
	c := start(t)
	for _, fault := range []standin.Fault{{Unanswered: true}, {CutShort: true}, {CutShort: true, Chunked: true}} {
		fault.Path = "/api/v1/configure"
		c.broker.SetFault(fault)
		if reply, err := c.send("POST", fault.Path, `{"queue":"a/b"}`); err == nil {
			t.Errorf("%+v: answered %s", fault, reply)
		}
		c.want(`"deleted":true`, "DELETE", "/api/v1/resources/queues/a%2Fb", "")
	}
}
