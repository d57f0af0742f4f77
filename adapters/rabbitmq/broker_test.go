package rabbitmq

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/topology"
)

// counter is as much of RabbitMQ as it takes to count what is asked of it. Its
// one queue is "orders".
type counter struct {
	mu       sync.Mutex
	requests map[string]int
	messages int
	// broken is a path that fails.
	broken string
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	target := strings.TrimPrefix(r.URL.EscapedPath(), "/api/")
	c.requests[target]++
	queue := fmt.Sprintf(`{"vhost":"/","name":"orders","messages_ready":%d,"consumer_details":[{}]}`, c.messages)
	reply, known := map[string]string{
		"whoami": `{"tags":["administrator"]}`, "vhosts": `[{"name":"/"}]`, "vhost-limits": "[]", "overview": "{}",
		"exchanges": "[]", "bindings": "[]", "consumers": "[]", "queues": "[" + queue + "]", "queues/%2F/orders": queue,
	}[target]
	switch {
	case target == c.broken:
		w.WriteHeader(http.StatusInternalServerError)
	case r.Method == http.MethodDelete:
		c.messages = 0
	case known:
		_, _ = w.Write([]byte(reply))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (c *counter) count(target string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests[target]
}

func openCounted(t *testing.T, broken string) (*Broker, *counter) {
	c := &counter{requests: map[string]int{}, messages: 3, broken: broken}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	b := Open(t.Context(), NewClient(Options{ManagementURL: server.URL, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(b.Close)
	if err := b.vhosts.refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	return b, c
}

// periodsSince is the most readings that the pace allows.
func periodsSince(start time.Time) int { return 1 + int(time.Since(start)/minPeriod) }

func TestOnlyWhatIsAskedForIsListed(t *testing.T) {
	b, c := openCounted(t, "")
	for i, list := range []string{"exchanges", "queues", "bindings"} {
		if c.count(list) > 0 {
			t.Errorf("%s were listed before anyone asked", list)
		}
		if _, err := b.Snapshot(topology.Exchanges + topology.Depth(i)); err != nil || c.count(list) == 0 {
			t.Errorf("%s were not listed: %v", list, err)
		}
	}
	b.want(topology.Whole, b.opened.Add(-wantedFor))
	if b.showAll(t.Context()); b.lists.fresh(topology.Whole, time.Now()) != nil || b.lists.fresh(topology.Queues, time.Now()) == nil {
		t.Error("want the queues still read, and the bindings no longer")
	}
}

func TestCallersShareTheReadingOfOneQueueUntilAWrite(t *testing.T) {
	b, c := openCounted(t, "")
	expectReady := func(want int64) {
		if queue, err := b.Queue("/", "orders"); err != nil || queue.Ready.N != want || queue.Consumers.N != 1 {
			t.Errorf("got %+v, %v; want %d messages and a consumer", queue, err, want)
		}
	}
	start := time.Now()
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() { expectReady(3) })
	}
	if callers.Wait(); c.count("queues/%2F/orders") > 2*periodsSince(start) {
		t.Errorf("the broker was asked %d times", c.count("queues/%2F/orders"))
	}
	if err := b.Purge(t.Context(), "/", "orders"); err != nil {
		t.Fatal(err)
	}
	expectReady(0)
	if queue, err := b.Queue("/", "missing"); queue != nil || err != nil || c.count("queues") > 0 {
		t.Errorf("got %+v, %v and %d lists; want none", queue, err, c.count("queues"))
	}
}

func TestLookupsAreBoundedInEachPeriod(t *testing.T) {
	var l lookups
	now := time.Now()
	for i := range maxLookups + 1 {
		if got := l.of(queueName{"/", fmt.Sprint(i)}, now, nil) != nil; got != (i < maxLookups) {
			t.Fatalf("lookup %d is allowed: %t", i, got)
		}
	}
	if l.of(queueName{"/", "new"}, now.Add(minPeriod), nil) == nil {
		t.Error("the next period allows none")
	}
}

func TestQueueThatCannotBeReadAloneComesFromTheList(t *testing.T) {
	b, _ := openCounted(t, "queues/%2F/orders")
	if queue, err := b.Queue("/", "orders"); queue == nil || err != nil {
		t.Errorf("got %+v, %v", queue, err)
	}
	b, c := openCounted(t, "")
	if queue, err := b.Queue("/", ".."); queue != nil || err != nil || c.count("queues/%2F/..") > 0 {
		t.Errorf("got %+v, %v after %d requests for a path with dots", queue, err, c.count("queues/%2F/.."))
	}
}

func TestListThatFailsIsNotReadyAndNotHammered(t *testing.T) {
	b, c := openCounted(t, "queues")
	start := time.Now()
	for range 50 {
		if _, err := b.Snapshot(topology.Queues); err == nil {
			t.Fatal("got a snapshot")
		}
	}
	if _, err := b.Snapshot(topology.Vhosts); err == nil {
		t.Error("the broker counts as ready for other requests")
	}
	if c.count("queues") > periodsSince(start) {
		t.Errorf("the broker was asked %d times", c.count("queues"))
	}
}
