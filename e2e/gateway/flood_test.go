package gateway_test

import (
	"fmt"
	"strings"
	"testing"
)

// manyQueues is a small push that names that many queues.
func manyQueues(count int) request {
	each := make([]string, count)
	for i := range each {
		each[i] = item(fmt.Sprint("q", i))
	}
	return push(each...)
}

func TestCostlyRequestsAreRateLimitedEvenIfTheyAreRefused(t *testing.T) {
	large := push(sizedItem("mail", 100_000))
	malformed := post("/api/v1/push", large.body+"}")
	chunked := malformed
	chunked.chunked = true
	c := start(t, setup{
		limits: "requests_per_second = 0.001\nrequest_burst = 7\nmax_payload_bytes = 100_000\nmax_queues = 20",
		grants: "p, key:acme, tenant:acme, queue:q30, write, deny",
	})
	steps := []struct {
		request

		outcome string
	}{
		{large, "201"},
		{manyQueues(19), "201"},
		{malformed, badRequest},
		{chunked, badRequest},
		{push(sizedItem("mail", 100_001)), tooLarge},
		{manyQueues(30), overQuota},
		{manyQueues(31), forbidden},
	}
	for _, step := range steps {
		c.want(step.outcome, acme, step.request)
	}
	for _, step := range steps {
		c.wantRetryAfter(1000, c.want(rateLimited, acme, step.request))
	}
	c.want("201", globex, large)
}

func TestALargeBodyIsNotAwaitedWithoutARequestToken(t *testing.T) {
	c := start(t, setup{limits: "requests_per_second = 0.001\nrequest_burst = 1"})
	c.want("200", acme, get("/health"))
	c.gate.Gateway.Dial().
		Send("POST /api/v1/push HTTP/1.1\r\nHost: gateway.test\r\nAuthorization: Bearer "+acme+"\r\nContent-Length: 16000000\r\n\r\n{").
		Reply().Expect(429, "rate_limited")
}

func TestTheNamesOfAnOversizedBatchAreNeitherDecidedNorRecorded(t *testing.T) {
	c := start(t, setup{limits: "max_batch_items = 100"})
	got := c.want(tooLarge, acme, manyQueues(5000))
	record := c.gate.Output("explain", "--id", c.want("201", acme, manyQueues(100)).header.Get("X-Decision-Id"), "--json")
	if !strings.Contains(record, "q99") {
		t.Errorf("an allowed batch is recorded as %.300s", record)
	}
	if record := c.gate.Run("explain", "--id", got.header.Get("X-Decision-Id"), "--json").Stdout; record == "" || strings.Contains(record, "q99") {
		t.Errorf("the refused batch is recorded as %d bytes: %.300s", len(record), record)
	}
}
