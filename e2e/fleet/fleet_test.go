//go:build real

// Package fleet_test runs three real nodes on real PostgreSQL and Valkey, with
// the stand-in for Queen behind them.
package fleet_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testfleet"
	"github.com/mqgate/mqgate/internal/testgate"
)

// stores serve all tests. These run one at a time, since some kill the stores and some count by the clock.
var stores *testfleet.Stores

func TestMain(m *testing.M) {
	var err error
	if stores, err = testfleet.Start(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer stores.Close()
	m.Run()
}

const tokenSecret = "the gateway's tokens are signed with this"

// plans gives the limits of each tenant, which has a plan and a key of its own name.
type plans map[string]string

func key(tenant string) string      { return "qk_test_" + tenant }
func tenantID(tenant string) string { return uuid.NewSHA1(uuid.Nil, []byte(tenant)).String() }

func (p plans) config(upstream, gateway string) string {
	config := fmt.Sprintf(`
[management]
enable = true
api = "extended"
[[users]]
name = "root"
password = "root-password"
tags = ["administrator"]
[gateway]
enable = true
upstream = %q
%s
[gateway.token]
issuer = "tests"
audience = "gateway"
secret = %q
`, upstream, gateway, tokenSecret)
	for name, limits := range p {
		config += fmt.Sprintf(`[plans.%[1]s]
%[2]s
[[tenants]]
name = %[1]q
plan = %[1]q
id = %[3]q
[[keys]]
name = %[1]q
tenant = %[1]q
sha256 = %[4]q
scopes = ["produce", "consume", "admin", "read"]
`, name, limits, tenantID(name), testgate.KeyHash(key(name)))
	}
	return config
}

type node = *testgate.Gate

type fleet struct {
	*testing.T

	broker *standin.Broker
	stores testfleet.Cluster
	// config is that of a single node, and cluster what a node of the fleet adds.
	config, cluster string
	nodes           []node
}

func prepare(t *testing.T, tenants plans, gateway string) *fleet {
	t.Helper()
	broker, err := standin.Start("127.0.0.1:0")
	testgate.Check(t, err)
	t.Cleanup(broker.Close)
	cluster, err := stores.NewCluster()
	testgate.Check(t, err)
	return &fleet{T: t, broker: broker, stores: cluster, config: "shutdown_delay = '0s'\n" + tenants.config(broker.URL, gateway), cluster: cluster.Section()}
}

func start(t *testing.T, tenants plans) *fleet {
	t.Helper()
	return prepare(t, tenants, "").grow(3)
}

func (f *fleet) grow(size int) *fleet {
	f.Helper()
	for len(f.nodes) < size {
		f.nodes = append(f.nodes, testgate.Start(f, f.config+f.cluster))
	}
	f.awaitHealth()
	return f
}

func (f *fleet) eventually(what string, holds func() bool) {
	f.Helper()
	testgate.Eventually(f, what, holds)
}

func (f *fleet) awaitMetric(name string, want float64) {
	f.Helper()
	for _, n := range f.nodes {
		f.eventually(fmt.Sprint(name, " is ", want), func() bool { return n.Metric(name) == want })
	}
}

func (f *fleet) awaitHealth() {
	f.Helper()
	f.awaitMetric("mqgate_valkey_failing", 0)
	f.awaitMetric("mqgate_postgres_failing", 0)
	f.awaitMetric("mqgate_fleet_nodes", float64(len(f.nodes)))
}

func as(tenant string, n node) testgate.Client { return n.Gateway.Bearer(key(tenant)) }
func root(n node) testgate.Client              { return n.Management.Basic("root", "root-password") }

func (f *fleet) token(tenant string) string {
	return testgate.Token(f, tokenSecret, testgate.Claims{
		"iss": "tests", "aud": "gateway", "jti": uuid.NewString(), "sub": "ann", "tenant": tenant, "role": "viewer",
	})
}

// status is 0 for a request that got no reply.
func status(reply *testgate.Reply, err error) int {
	if err != nil {
		return 0
	}
	return reply.Status
}

// push sends a message to each "queue" or "queue/partition".
func push(client testgate.Client, targets ...string) int {
	items := make([]string, len(targets))
	for i, target := range targets {
		queue, partition, named := strings.Cut(target, "/")
		if !named {
			partition = "main"
		}
		items[i] = fmt.Sprintf(`{"queue":%q,"partition":%q,"payload":1}`, queue, partition)
	}
	return status(client.Try(http.MethodPost, "/api/v1/push", `{"items":[`+strings.Join(items, ",")+`]}`))
}

func batch(size int) []string { return slices.Repeat([]string{"mail"}, size) }

func (f *fleet) wantStatus(what string, got, want int) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got status %d, want %d", what, got, want)
	}
}

func (f *fleet) wantNear(what string, got int, want float64) {
	f.Helper()
	f.Logf("%s: %d, for %.0f", what, got, want)
	if float64(got) < 0.9*want || float64(got) > 1.1*want {
		f.Errorf("%s: got %d, want %.0f within 10%%", what, got, want)
	}
}

// tally counts replies by status.
type tally struct {
	mu     sync.Mutex
	counts map[int]int
}

func (t *tally) add(status int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[int]int{}
	}
	t.counts[status]++
}

func (t *tally) of(status int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[status]
}

func (f *fleet) wantOnly(what string, t *tally, statuses ...int) {
	f.Helper()
	t.mu.Lock()
	defer t.mu.Unlock()
	for status := range t.counts {
		if !slices.Contains(statuses, status) {
			f.Errorf("%s: got the statuses %v, want only %v", what, t.counts, statuses)
			return
		}
	}
}

// race sends so many requests at once, to the nodes in turn.
func (f *fleet) race(count int, send func(n node, i int) int) *tally {
	var (
		replies tally
		racers  sync.WaitGroup
	)
	for i := range count {
		racers.Go(func() { replies.add(send(f.nodes[i%len(f.nodes)], i)) })
	}
	racers.Wait()
	return &replies
}

// load has six clients send, with a pause after each request, until stop or the test's end.
func (f *fleet) load(pause time.Duration, send func(client int) int) (replies *tally, stop func()) {
	replies, done := new(tally), make(chan struct{})
	var clients sync.WaitGroup
	for client := range 6 {
		clients.Go(func() {
			for {
				replies.add(send(client))
				select {
				case <-done:
					return
				case <-time.After(pause):
				}
			}
		})
	}
	stop = sync.OnceFunc(func() { close(done); clients.Wait() })
	f.Cleanup(stop)
	return replies, stop
}

// flood pushes for a while to these nodes, and counts the pushes that pass. Its
// seconds run from the first reply to the last refusal, since tokens that come
// outside them are nobody's to take.
func (f *fleet) flood(tenant string, messages int, nodes ...node) (passed int, seconds float64) {
	f.Helper()
	const length = 3 * time.Second
	began := sync.OnceValue(time.Now)
	var lasted atomic.Int64
	replies, stop := f.load(2*time.Millisecond, func(client int) int {
		sent := time.Now()
		status := push(as(tenant, nodes[client%len(nodes)]), batch(messages)...)
		if since := sent.Sub(began()); since > length && status != 201 {
			lasted.Store(int64(since))
		}
		return status
	})
	f.eventually("the flood has lasted, and is refused", func() bool { return lasted.Load() != 0 })
	stop()
	f.wantOnly("a flood", replies, 201, 429)
	return replies.of(201), time.Duration(lasted.Load()).Seconds()
}

func (f *fleet) run(n node, args ...string) string {
	f.Helper()
	result := n.Run(args...)
	if result.Code != 0 {
		f.Fatalf("mqgate %v: %+v", args, result)
	}
	return result.Stdout
}

// published is a tenant's messages, by the usage command.
func (f *fleet) published(n node, tenant string) (messages int) {
	f.Helper()
	var rows []struct{ Messages int }
	testgate.Check(f.T, json.Unmarshal([]byte(f.run(n, "usage", "--tenant", tenant, "--class", "produce", "--json")), &rows))
	for _, row := range rows {
		messages += row.Messages
	}
	return messages
}

func (f *fleet) awaitUsage(tenant string) {
	f.Helper()
	f.eventually("the usage is what the broker stored", func() bool {
		return f.published(f.nodes[0], tenant) == f.broker.Counts(tenantID(tenant)).Accepted
	})
}

// queues counts a tenant's queues on the broker.
func (f *fleet) queues(tenant string) int {
	f.Helper()
	var list struct{ Queues []struct{} }
	as(tenant, f.nodes[0]).Get("/api/v1/resources/queues").Expect(200).JSON(&list)
	return len(list.Queues)
}

// park has clients send long polls at once, and returns how many wait when the
// rest have been refused. They wait until hangUp, or the test's end.
func (f *fleet) park(tenant string, count int, nodes ...node) (parked int, hangUp func()) {
	f.Helper()
	var (
		replies tally
		conns   []*testgate.Conn
		before  = f.broker.Parked()
	)
	for i := range count {
		conns = append(conns, nodes[i%len(nodes)].Gateway.Dial())
	}
	for _, conn := range conns {
		conn.Send("GET /api/v1/pop/queue/idle?wait=true&timeout=80000 HTTP/1.1\r\nHost: mqgate\r\nAuthorization: Bearer " + key(tenant) + "\r\n\r\n")
		go func() { replies.add(status(conn.TryReply())) }()
	}
	f.eventually("each pop is parked or refused", func() bool { return f.broker.Parked()-before+replies.of(429) == count })
	return count - replies.of(429), func() {
		f.Helper()
		for _, conn := range conns {
			conn.Close()
		}
		f.eventually("the pops have ended", func() bool { return f.broker.Parked() <= before })
	}
}
