package gateway_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
)

// slowMessages refills too slowly to matter in a test: a token in 1,000 seconds.
const slowMessages = "messages_per_second = 0.001\nmessage_burst = 5\n"

// wantRetryAfter allows for the time that a slow test has taken.
func (c *cell) wantRetryAfter(seconds int, got reply) {
	c.Helper()
	if after, err := strconv.Atoi(got.header.Get("Retry-After")); err != nil || after > seconds || after < seconds-120 {
		c.Errorf("Retry-After is %q, want about %d", got.header.Get("Retry-After"), seconds)
	}
}

func TestEachRequestTakesAToken(t *testing.T) {
	c := start(t, setup{limits: "requests_per_second = 0.001\nrequest_burst = 3"})
	c.want("201", acme, push(items(50, "mail")...))
	c.want("200", key("acme-consume"), pop("mail"))
	c.want("200", key("acme-read"), get("/health"))
	c.wantRetryAfter(1000, c.want(rateLimited, acme, get("/health")))
	c.want("200", globex, get("/health"))
}

func TestEachItemTakesAToken(t *testing.T) {
	c := start(t, setup{limits: slowMessages})
	c.want("201", acme, push(items(2, "mail")...))
	c.want("200", acme, transaction(item("mail")))
	c.want("200", acme, cycle(item("mail")))
	for _, send := range []func(...string) request{push, transaction, cycle} {
		c.wantRetryAfter(2000, c.want(rateLimited, acme, send(items(3, "mail")...)))
	}
	c.want("201", acme, push(item("mail")))
	c.want(rateLimited, acme, push(item("mail")))
	c.want("200", acme, pop("mail"))
	c.want("201", globex, push(items(5, "mail")...))
}

func TestARequestPassesOnceRetryAfterIsOver(t *testing.T) {
	c := start(t, setup{limits: "messages_per_second = 3\nmessage_burst = 5"})
	got, batch := reply{}, push(items(5, "mail")...)
	c.eventually("the bucket is empty", func() bool {
		got = c.send(acme, batch)
		return got.outcome() == rateLimited
	})
	seconds, _ := strconv.Atoi(got.header.Get("Retry-After"))
	time.Sleep(time.Duration(seconds) * time.Second)
	c.want("201", acme, batch)
}

func TestABatchLargerThanTheBurstLeavesADebt(t *testing.T) {
	c := start(t, setup{limits: slowMessages})
	c.want("201", acme, push(items(8, "mail")...))
	c.wantRetryAfter(4000, c.want(rateLimited, acme, push(item("mail"))))

	c.want("201", globex, push(item("mail")))
	c.wantRetryAfter(1000, c.want(rateLimited, globex, push(items(8, "mail")...)))
}

func TestARefusedRequestUsesUpNothing(t *testing.T) {
	c := start(t, setup{
		limits: slowMessages + "max_queues = 2\nmax_partitions_per_queue = 2\nmax_payload_bytes = 10\nmonthly_messages = 100",
		grants: "p, key:acme, tenant:acme, queue:secret, write, deny",
	})
	c.want("201", acme, push(item("mail/eu")))
	c.want(overQuota, acme, push(item("a"), item("b"), item("mail/a")))
	c.want(overQuota, acme, push(item("c"), item("mail/b"), item("mail/c")))
	c.want(forbidden, acme, push(item("d"), item("mail/d"), item("secret")))
	c.want(tooLarge, acme, push(item("e"), sizedItem("mail/e", 11)))
	c.want(rateLimited, acme, push(append(items(4, "f"), item("mail/f"))...))
	c.want("201", acme, push(append(items(3, "jobs"), item("mail/us"))...))
}

func TestEveryWayToCreateAQueueCounts(t *testing.T) {
	c := start(t, setup{limits: "max_queues = 5"})
	ways := func(prefix string) []request {
		return []request{
			push(item(prefix + "1")), transaction(item(prefix + "2")), cycle(item(prefix + "3")), pop(prefix + "4"), configure(prefix + "5"),
		}
	}
	for range 2 {
		for _, r := range ways("old") {
			c.wantAllowed(true, acme, r)
		}
		for _, r := range append(ways("new"), pop("new/partition/eu")) {
			c.want(overQuota, acme, r)
		}
	}
	c.want("201", globex, push(item("new")))

	c.want("200", acme, request{line: "DELETE /api/v1/resources/queues/old4"})
	c.want("201", acme, push(item("new")))
	c.want(overQuota, acme, pop("old4"))
}

func TestPartitionsAreCappedForEachQueue(t *testing.T) {
	c := start(t, setup{limits: "max_partitions_per_queue = 2"})
	c.want("201", acme, push(item("mail"), item("mail/eu"), item("mail/Default"), item("jobs/eu"), item("jobs/us")))
	for _, send := range []func(...string) request{push, transaction, cycle} {
		c.want(overQuota, acme, send(item("mail/us")))
		c.want(overQuota, acme, send(item("jobs")))
	}
	c.want("200", acme, request{line: "DELETE /api/v1/resources/queues/mail"})
	c.want("201", acme, push(item("mail/us"), item("mail/asia")))
}

// behindTheGateway sends a request of acme's straight to the broker.
func (c *cell) behindTheGateway(r request) {
	c.Helper()
	method, target, _ := strings.Cut(r.line, " ")
	direct, err := http.NewRequestWithContext(c.Context(), method, c.broker.URL+target, strings.NewReader(r.body))
	if err != nil {
		c.Fatal(err)
	}
	direct.Header.Set("X-Queen-Tenant", tenantID("acme"))
	response, err := http.DefaultClient.Do(direct)
	if err != nil {
		c.Fatal(err)
	}
	response.Body.Close()
}

func TestWhatIsAlreadyOnTheBrokerCounts(t *testing.T) {
	c := start(t, setup{limits: "max_queues = 2\nmax_partitions_per_queue = 2"})
	c.behindTheGateway(push(item("mail/eu"), item("mail/us"), item("jobs")))
	c.want(overQuota, acme, push(item("sent")))
	c.want(overQuota, acme, push(item("mail/asia")))
	c.want("201", acme, push(item("mail/us")))

	c.behindTheGateway(request{line: "DELETE /api/v1/resources/queues/jobs"})
	c.soon("201", acme, push(item("sent")))
}

func TestCountsSurviveARestart(t *testing.T) {
	c := start(t, setup{limits: "max_queues = 1\nmax_partitions_per_queue = 1\nmonthly_messages = 5"})
	c.want("201", acme, push(items(3, "mail/eu")...))
	c.gate.Restart()
	c.want(overQuota, acme, push(item("jobs")))
	c.want(overQuota, acme, push(item("mail/us")))
	c.want(overQuota, acme, push(items(3, "mail/eu")...))
	c.want("201", acme, push(items(2, "mail/eu")...))
}

func TestTheMonthlyQuotaStopsPublishingButNotDraining(t *testing.T) {
	c := start(t, setup{limits: "monthly_messages = 3"})
	retry := c.deadLetter(acme, "jobs")
	c.want("201", acme, push(items(2, "mail")...))
	for _, r := range []request{push(item("mail")), transaction(item("mail")), cycle(item("mail")), retry} {
		c.want(overQuota, acme, r)
	}
	c.want("200", acme, pop("mail"))
	c.want("201", globex, push(item("mail")))
}

func TestBufferedBodiesShareOneMemoryBound(t *testing.T) {
	c := start(t, setup{sections: "[limits]\nbuffered_body_bytes = 16_777_216"})
	large := push(sizedItem("mail", 9<<20))
	c.broker.SetFault(standin.Fault{Path: "/api/v1/push", Delay: time.Hour})
	wait := c.dial().begin(acme, large)
	c.eventually("the first body is at the broker", func() bool { return len(c.broker.Requests()) > 0 })
	c.broker.SetFault(standin.Fault{})

	if got := c.send(globex, large); got.status != http.StatusServiceUnavailable || len(c.forwarded(got)) > 0 {
		t.Errorf("a second large body got %s", got.outcome())
	}
	c.want("201", globex, push(item("mail")))

	c.replaceBroker()
	wait()
	c.want("201", globex, large)
}

func TestTheRecordOfALimitedRequestNamesTheLimit(t *testing.T) {
	c := start(t, setup{limits: "max_queues = 1\nmax_batch_items = 2\nmax_parked_pops = 0"})
	for limit, got := range map[string]reply{
		"max_queues":      c.want(overQuota, acme, push(item("a"), item("b"))),
		"max_batch_items": c.want(tooLarge, acme, push(items(3, "a")...)),
		"max_parked_pops": c.want(rateLimited, acme, pop("a?wait=true")),
	} {
		if record := c.records()[got.header.Get("X-Decision-Id")]; record.Limit != limit {
			t.Errorf("want %s in %s", limit, record.JSON)
		}
	}
}
