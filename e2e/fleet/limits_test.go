//go:build real

package fleet_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

const hundredASecond = "requests_per_second = 100\nrequest_burst = 100"

func TestRatesHoldHoweverTrafficIsSpread(t *testing.T) {
	f := start(t, plans{
		"spread": hundredASecond, "lopsided": hundredASecond,
		"batches": "messages_per_second = 1000\nmessage_burst = 1000",
		"bursts":  "messages_per_second = 0.001\nmessage_burst = 100",
		"roomy":   "requests_per_second = 10_000\nrequest_burst = 20_000",
	})
	passed, seconds := f.flood("spread", 1, f.nodes...)
	f.wantNear("requests on all nodes", passed, 100+100*seconds)
	passed, seconds = f.flood("lopsided", 1, f.nodes[1])
	f.wantNear("requests on one node", passed, 100+100*seconds)
	passed, seconds = f.flood("batches", 50, f.nodes...)
	f.wantNear("messages in batches", 50*passed, 1000+1000*seconds)

	// Each node thinks that the bucket is full.
	if whole := f.race(9, func(n node, _ int) int { return push(as("bursts", n), batch(100)...) }); whole.of(201) != 1 {
		t.Errorf("of nine batches as large as the burst: %v, want one to pass", whole.counts)
	}

	calls := f.nodes[0].Metric("mqgate_valkey_calls_total")
	replies, stop := f.load(2*time.Millisecond, func(int) int { return push(as("roomy", f.nodes[0]), "mail") })
	f.eventually("the load has run", func() bool { return replies.of(201) >= 3000 })
	stop()
	f.wantOnly("a roomy load", replies, 201, 429)
	passed = replies.of(201)
	if calls = f.nodes[0].Metric("mqgate_valkey_calls_total") - calls; calls > float64(passed)/10 {
		t.Errorf("%d requests made %v calls to Valkey", passed, calls)
	}
}

func TestMonthlyQuotaHoldsAndOutlastsEverything(t *testing.T) {
	f := start(t, plans{"acme": "monthly_messages = 1000"})
	f.race(12, func(n node, _ int) int {
		for push(as("acme", n), batch(5)...) == 201 {
		}
		return 0
	})
	f.wantNear("messages", f.broker.Counts(tenantID("acme")).Accepted, 1000)

	for _, n := range f.nodes {
		n.Stop()
	}
	testgate.Check(t, stores.Valkey.Restart())
	f.nodes[0].Start()
	f.wantStatus("after a restart of everything", push(as("acme", f.nodes[0]), batch(101)...), 403)
}

func TestParkedSlotsHoldAndComeBack(t *testing.T) {
	f := prepare(t, plans{"one": "max_parked_pops = 1", "many": "max_parked_pops = 100", "any": ""}, "max_parked_pops = 150").grow(3)
	for _, n := range f.nodes {
		f.eventually("the one slot is free", func() bool {
			return status(as("one", n).Try(http.MethodGet, "/api/v1/pop/queue/idle?wait=true&timeout=1", "")) == 204
		})
		parked, hangUp := f.park("one", 1, n)
		if more, _ := f.park("one", 6, f.nodes...); parked+more != 1 {
			t.Errorf("%d pops are parked, want 1", parked+more)
		}
		hangUp()
	}

	parked, _ := f.park("many", 180, f.nodes...)
	f.wantNear("a tenant's parked pops", parked, 100)
	more, _ := f.park("any", 120, f.nodes...)
	f.wantNear("the cell's parked pops", parked+more, 150)
}

func TestCapsAreExactInARace(t *testing.T) {
	f := start(t, plans{"acme": "max_queues = 10", "globex": "max_queues = 5\nmax_partitions_per_queue = 4"})
	queues := f.race(60, func(n node, i int) int { return push(as("acme", n), fmt.Sprint("q", i)) })
	partitions := f.race(60, func(n node, i int) int { return push(as("globex", n), fmt.Sprint("q/p", i)) })
	if queues.of(201) != 10 || queues.of(403) != 50 || f.queues("acme") != 10 || partitions.of(201) != 4 || partitions.of(403) != 56 {
		t.Errorf("new queues got %v, and new partitions %v", queues.counts, partitions.counts)
	}

	as("globex", f.nodes[0]).Do(http.MethodDelete, "/api/v1/resources/queues/q", "").Expect(200)
	partitions = f.race(30, func(n node, i int) int { return push(as("globex", n), fmt.Sprint("q/again", i)) })
	if partitions.of(201) != 4 || partitions.of(403) != 26 {
		t.Errorf("in a queue that was deleted, new partitions got %v", partitions.counts)
	}
}

func TestAQueueDeletedElsewhereMakesRoomForOne(t *testing.T) {
	f := start(t, plans{"acme": "max_queues = 1"})
	a, b, c := as("acme", f.nodes[0]), as("acme", f.nodes[1]), as("acme", f.nodes[2])
	f.wantStatus("the first queue", push(b, "old"), 201)

	// The second node still remembers the queue, and so can bring it back.
	a.Do(http.MethodDelete, "/api/v1/resources/queues/old", "").Expect(200)
	both := f.race(2, func(n node, i int) int { return push(as("acme", n), []string{"new", "old"}[i]) })
	if both.of(201) != 1 || f.queues("acme") != 1 {
		t.Fatalf("got %v and %d queues, want one", both.counts, f.queues("acme"))
	}

	kept := map[bool]string{true: "old", false: "new"}[push(b, "old") == 201]
	f.wantStatus("the queue that won", push(b, kept), 201)
	a.Do(http.MethodDelete, "/api/v1/resources/queues/"+kept, "").Expect(200)
	f.wantStatus("a new queue right after a deletion", push(c, "third"), 201)
	f.wantStatus("the deleted queue", push(b, kept), 403)
}

func TestAChangeShowsOnEveryNode(t *testing.T) {
	f := start(t, plans{"acme": ""})
	shows := func(what string, holds func(n node) bool) time.Duration {
		t.Helper()
		began := time.Now()
		for _, n := range f.nodes {
			f.eventually(what+" shows", func() bool { return holds(n) })
		}
		return time.Since(began)
	}
	changes := map[string]func(round int) (shown func(n node) bool){
		"a logout": func(int) func(node) bool {
			token := f.token("acme")
			shows("a token", func(n node) bool { return n.Gateway.Bearer(token).Get("/auth/me").Status == 200 })
			f.nodes[0].Gateway.Bearer(token).Post("/auth/logout", "").Expect(200)
			return func(n node) bool { return n.Gateway.Bearer(token).Get("/auth/me").Status == 401 }
		},
		"the topology": func(round int) func(node) bool {
			declared := f.race(30, func(n node, i int) int {
				return status(root(n).Try(http.MethodPut, fmt.Sprint("/api/queues/%2F/q", 10*round+i%10), `{"durable":true}`))
			})
			if declared.of(201) != 10 || declared.of(204) != 20 {
				t.Errorf("ten queues declared three times at once got %v", declared.counts)
			}
			return func(n node) bool {
				var queues []struct{}
				root(n).Get("/api/queues").Expect(200).JSON(&queues)
				return len(queues) == 10*(round+1)
			}
		},
		"usage": func(round int) func(node) bool {
			f.race(30, func(n node, _ int) int { return push(as("acme", n), "mail") })
			// The command reads PostgreSQL, wherever it runs.
			return func(n node) bool { return n != f.nodes[0] || f.published(n, "acme") == 30*(round+1) }
		},
	}
	for what, change := range changes {
		// A busy machine can hold up one round.
		const limit, rounds = 2 * time.Second, 3
		var took []time.Duration
		for round := 0; len(took) == 0 || took[round-1] > limit; round++ {
			if round == rounds {
				t.Fatalf("%s showed everywhere after %v, want %v", what, took, limit)
			}
			took = append(took, shows(what, change(round)))
		}
		t.Logf("%s showed everywhere after %v", what, took)
	}
}
