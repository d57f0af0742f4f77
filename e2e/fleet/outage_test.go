//go:build real

package fleet_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testfleet"
	"github.com/mqgate/mqgate/internal/testgate"
)

type store interface {
	Kill()
	Restart() error
	Freeze() (thaw func(), err error)
}

// inEachOutage runs a test with a store that crashes, and with one that hangs.
func inEachOutage(t *testing.T, s store, test func(t *testing.T, fail func() (mend func()))) {
	t.Run("killed", func(t *testing.T) {
		test(t, func() func() {
			s.Kill()
			return once(t, func() { testgate.Check(t, s.Restart()) })
		})
	})
	t.Run("frozen", func(t *testing.T) {
		test(t, func() func() {
			thaw, err := s.Freeze()
			testgate.Check(t, err)
			return once(t, thaw)
		})
	})
}

// steady keeps a tenant pushing to all nodes. Its end wants every push to have passed, and been metered.
func (f *fleet) steady(tenant string) (end func()) {
	replies, stop := f.load(30*time.Millisecond, func(client int) int { return push(as(tenant, f.nodes[client%3]), "mail") })
	f.eventually("the load runs", func() bool { return replies.of(201) > 30 })
	return func() {
		f.Helper()
		stop()
		f.wantOnly("steady traffic", replies, 201)
		f.awaitUsage(tenant)
	}
}

const roomy = "requests_per_second = 5000\nrequest_burst = 5000\nmonthly_messages = 1_000_000\nmax_queues = 10\nmax_partitions_per_queue = 10"

func TestWithoutValkeyEachNodeKeepsToItsPart(t *testing.T) {
	inEachOutage(t, stores.Valkey, func(t *testing.T, fail func() func()) {
		f := start(t, plans{
			"steady": roomy, "during": "requests_per_second = 150\nrequest_burst = 150", "after": hundredASecond,
			"parks": "max_parked_pops = 4", "monthly": "monthly_messages = 90",
		})
		end := f.steady("steady")
		f.wantStatus("a third of the quota", push(as("monthly", f.nodes[0]), batch(30)...), 201)
		f.awaitUsage("monthly")
		mend := fail()
		f.awaitMetric("mqgate_valkey_failing", 1)

		passed, seconds := f.flood("during", 1, f.nodes[0])
		f.wantNear("requests on one node of three", passed, 50+50*seconds)
		if parked, _ := f.park("parks", 12, f.nodes...); parked != 4 {
			t.Errorf("%d pops are parked, want 4", parked)
		}
		f.wantStatus("more than the node's part of the quota", push(as("monthly", f.nodes[0]), batch(21)...), 403)
		f.wantStatus("the same where the tenant was idle", push(as("monthly", f.nodes[2]), batch(21)...), 403)
		f.wantStatus("its part", push(as("monthly", f.nodes[0]), batch(20)...), 201)

		mend()
		f.awaitHealth()
		passed, seconds = f.flood("after", 1, f.nodes[0])
		f.wantNear("requests afterwards", passed, 100+100*seconds)
		if parked, _ := f.park("parks", 6, f.nodes...); parked != 0 {
			t.Errorf("the slots taken in the outage are forgotten: %d more pops are parked", parked)
		}
		f.wantStatus("more than the quota has left", push(as("monthly", f.nodes[1]), batch(41)...), 403)
		f.eventually("what the quota has left passes", func() bool { return push(as("monthly", f.nodes[1]), batch(40)...) == 201 })
		end()
	})
}

func TestWithoutPostgresKnownQueuesGoOn(t *testing.T) {
	inEachOutage(t, stores.Postgres, func(t *testing.T, fail func() func()) {
		f := start(t, plans{"steady": roomy, "acme": "max_queues = 2\nmax_partitions_per_queue = 2"})
		end := f.steady("steady")
		a, b, token := f.nodes[0], f.nodes[1], f.token("acme")
		f.wantStatus("a queue", push(as("acme", a), "known"), 201)
		root(a).Do(http.MethodPut, "/api/queues/%2F/known", `{"durable":true}`).Expect(201)
		mend := fail()
		f.awaitMetric("mqgate_postgres_failing", 1)
		a.AwaitLog("cannot read the topology")

		f.wantStatus("a queue that only another node has seen", push(as("acme", b), "known"), 201)
		f.wantStatus("a new queue", push(as("acme", b), "new"), 503)
		f.wantStatus("a new partition", push(as("acme", b), "known/new"), 503)
		root(a).Get("/api/queues/%2F/known").Expect(200)
		f.wantOnly("a logout and a declaration", f.race(2, func(_ node, i int) int {
			if i == 0 {
				return status(a.Gateway.Bearer(token).Try(http.MethodPost, "/auth/logout", ""))
			}
			return status(root(a).Try(http.MethodPut, "/api/queues/%2F/new", `{"durable":true}`))
		}), 503)

		mend()
		f.awaitHealth()
		f.wantStatus("a new queue", push(as("acme", b), "new"), 201)
		f.wantStatus("one too many", push(as("acme", a), "newer"), 403)
		a.Gateway.Bearer(token).Post("/auth/logout", "").Expect(200)
		root(a).Do(http.MethodPut, "/api/queues/%2F/new", `{"durable":true}`).Expect(201)
		end()
	})
}

func TestAKilledNodesSlotsComeBack(t *testing.T) {
	f := start(t, plans{"steady": roomy, "parks": "max_parked_pops = 5"})
	replies, stop := f.load(30*time.Millisecond, func(client int) int { return push(as("steady", f.nodes[client%2]), "mail") })
	if parked, _ := f.park("parks", 5, f.nodes[2]); parked != 5 {
		t.Fatalf("%d pops are parked, want 5", parked)
	}
	poll := func() int {
		return status(as("parks", f.nodes[0]).Try(http.MethodGet, "/api/v1/pop/queue/idle?wait=true&timeout=1", ""))
	}
	f.wantStatus("a sixth pop", poll(), 429)

	f.nodes[2].Kill()
	killed := time.Now()
	f.eventually("a slot is free", func() bool { time.Sleep(100 * time.Millisecond); return poll() == 204 })
	if waited := time.Since(killed); waited > 30*time.Second {
		t.Errorf("the slots came back after %v", waited)
	}
	f.nodes[2].Start()
	f.awaitHealth()
	if parked, _ := f.park("parks", 9, f.nodes...); parked != 5 {
		t.Errorf("%d pops are parked, want 5", parked)
	}
	stop()
	f.wantOnly("traffic to the other nodes", replies, 201)
}

func TestWrongStoresStopTheStart(t *testing.T) {
	good, err := stores.NewCluster()
	testgate.Check(t, err)
	wrongPassword := func(url string) string { return strings.Replace(url, "@", "-wrong@", 1) }
	nobody := testgate.FreeAddress(t)
	for want, cluster := range map[string]testfleet.Cluster{
		"password authentication failed": {PostgresURL: wrongPassword(good.PostgresURL), ValkeyURL: good.ValkeyURL},
		"PostgreSQL at " + nobody:        {PostgresURL: strings.Replace(good.PostgresURL, stores.Postgres.Address, nobody, 1), ValkeyURL: good.ValkeyURL},
		"as %2F":                         {PostgresURL: strings.Replace(good.PostgresURL, "mqgate:", "mqgate:1/", 1), ValkeyURL: good.ValkeyURL},
		"WRONGPASS":                      {PostgresURL: good.PostgresURL, ValkeyURL: wrongPassword(good.ValkeyURL)},
		"Valkey at " + nobody:            {PostgresURL: good.PostgresURL, ValkeyURL: strings.Replace(good.ValkeyURL, stores.Valkey.Address, nobody, 1)},
		"cannot read the Valkey URL":     {PostgresURL: good.PostgresURL, ValkeyURL: strings.Replace(good.ValkeyURL, "@", "%zz@", 1)},
	} {
		result := testgate.New(t, cluster.Section()).Run("serve")
		if result.Code != 2 || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, testfleet.Password) {
			t.Errorf("got %+v, want %q and no password", result, want)
		}
	}
}

// once makes a step that also runs at the test's end, unless it has run by then.
func once(t *testing.T, step func()) func() {
	step = sync.OnceFunc(step)
	t.Cleanup(step)
	return step
}
