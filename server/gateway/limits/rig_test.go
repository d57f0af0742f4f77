package limits_test

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/gateway/scan"
)

var start = time.Date(2027, time.January, 31, 12, 0, 0, 0, time.UTC)

// broker holds the queues of one tenant.
type broker struct {
	mu     sync.Mutex
	queues map[string]map[string]bool
	down   error
	// listings are of queues.
	listings, partitionListings int
	// afterListing runs between a listing's being made and its arrival.
	afterListing func()
}

func (b *broker) Queues(string) ([]string, error) {
	b.mu.Lock()
	b.listings++
	names, err, after := slices.Collect(maps.Keys(b.queues)), b.down, b.afterListing
	b.mu.Unlock()
	if after != nil {
		after()
	}
	return names, err
}

func (b *broker) Partitions(_, queue string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.partitionListings++
	return slices.Collect(maps.Keys(b.queues[queue])), b.down
}

func (b *broker) create(t *limits.Ticket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, queue := range t.Queues {
		if b.queues[string(queue)] == nil {
			b.queues[string(queue)] = map[string]bool{}
		}
	}
	for _, target := range t.Partitions {
		b.queues[string(target.Queue)][string(target.Partition)] = true
	}
}

func (b *broker) remove(queue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.queues, queue)
}

// rig is one tenant on a real store, with a clock that moves when told.
type rig struct {
	tenant  string
	plan    *identity.Plan
	broker  *broker
	cell    *limits.Cell
	account *limits.Account
	elapsed atomic.Int64
}

func newStore(t testing.TB) *ledger.Names {
	t.Helper()
	db, err := database.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return ledger.NewNames(db)
}

func newRig(names limits.Names) *rig {
	r := &rig{tenant: uuid.NewString(), plan: identity.UnlimitedPlan("test"), broker: &broker{queues: map[string]map[string]bool{}}}
	r.cell = &limits.Cell{Names: names, Inventory: r.broker, Log: slog.New(slog.DiscardHandler), MaxParked: 100, Now: r.now}
	r.restart(0)
	return r
}

func (r *rig) now() time.Time          { return start.Add(time.Duration(r.elapsed.Load())) }
func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) restart(published int64) {
	r.account = new(limits.Account)
	r.account.Open(r.cell, r.tenant, published, r.now())
}

// pushTo makes the ticket of one message to each "queue/partition".
func pushTo(targets ...string) *limits.Ticket {
	t := &limits.Ticket{Demand: limits.Demand{Messages: len(targets)}}
	for _, target := range targets {
		queue, partition, _ := strings.Cut(target, "/")
		if !slices.ContainsFunc(t.Queues, func(name []byte) bool { return string(name) == queue }) {
			t.Queues = append(t.Queues, []byte(queue))
		}
		t.Partitions = append(t.Partitions, scan.Target{Queue: []byte(queue), Partition: []byte(partition)})
	}
	return t
}

func messages(n int) *limits.Ticket { return &limits.Ticket{Demand: limits.Demand{Messages: n}} }

func poll() *limits.Ticket { return &limits.Ticket{Demand: limits.Demand{Parks: true}} }

func (r *rig) admit(t *limits.Ticket) limits.Refusal { return r.account.Admit(t, r.plan, r.now()) }

func (r *rig) finish(t *limits.Ticket) {
	r.broker.create(t)
	t.Settle(limits.Accepted, t.Messages)
}

// send takes a ticket all the way.
func (r *rig) send(t *limits.Ticket) limits.Refusal {
	refusal := r.admit(t)
	if !refusal.Refused() {
		r.finish(t)
	}
	return refusal
}

const admitted limits.Limit = ""

func want(t *testing.T, got limits.Refusal, limit limits.Limit) {
	t.Helper()
	if got.Limit != limit || got.Err != nil {
		t.Fatalf("got %+v, want the limit %q", got, limit)
	}
}
