//go:build real

// Package shipping tests the audit log of a fleet, on a real PostgreSQL.
package shipping

import (
	"database/sql"
	"encoding/json"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/internal/testfleet"
	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	apiKey    = "qk_shipping_0123456789abcdef0123456789abcdef"
	principal = "key:acme-reader"
	popPath   = "/api/v1/pop/queue/orders"
	lag       = "mqgate_audit_shipping_lag_seconds"
)

// stores serve all tests. One that crashes them does not run in parallel.
var stores *testfleet.Stores

func TestMain(m *testing.M) {
	var err error
	if stores, err = testfleet.Start(); err != nil {
		log.Fatal(err)
	}
	defer stores.Close()
	m.Run()
}

type fleet struct {
	t *testing.T
	// alone configures a single node, and joined one of the fleet.
	alone, joined string
	url           string
	// auditor has the configuration but never serves, so it sees only PostgreSQL.
	auditor *testgate.Gate
}

func newFleet(t *testing.T, auditSettings string) *fleet {
	t.Helper()
	broker := testgate.StartQueen(t)
	cluster, err := stores.NewCluster()
	testgate.Check(t, err)
	f := &fleet{t: t, url: cluster.PostgresURL, alone: testgate.OneReader(broker.URL, apiKey) + "[audit]\n" + auditSettings + "\n"}
	f.joined = f.alone + cluster.Section()
	f.auditor = testgate.New(t, f.joined)
	return f
}

func (f *fleet) start() *testgate.Gate { return testgate.Start(f.t, f.joined) }

func (f *fleet) database() *sql.DB {
	db, err := database.OpenPostgres(f.t.Context(), f.url)
	testgate.Check(f.t, err)
	f.t.Cleanup(func() { _ = db.Close() })
	return db
}

func idsOf(t *testing.T, ndjson string) (ids []string) {
	t.Helper()
	for line := range strings.Lines(ndjson) {
		var record struct{ ID string }
		testgate.Check(t, json.Unmarshal([]byte(line), &record))
		ids = append(ids, record.ID)
	}
	return ids
}

// awaitShipped waits until the last id of each node is in PostgreSQL.
func (f *fleet) awaitShipped(ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		testgate.Eventually(f.t, id+" is shipped", func() bool {
			time.Sleep(200 * time.Millisecond)
			return f.auditor.Run("audit", "query", "--id", id).Code == 0
		})
	}
}

// wantOnce verifies the fleet's log, and looks in it for each id.
func (f *fleet) wantOnce(ids []string) {
	f.t.Helper()
	f.auditor.Output("audit", "verify")
	times := map[string]int{}
	for _, id := range idsOf(f.t, f.auditor.Output("audit", "query", "--json", "--principal", principal)) {
		times[id]++
	}
	for _, id := range ids {
		if times[id] != 1 {
			f.t.Fatalf("%q is in the fleet's log %d times", id, times[id])
		}
		times[id] = 0 // No two replies may have it.
	}
}

// pop makes requests, and returns their ids.
func pop(gate *testgate.Gate, count int) (ids []string) {
	for range count {
		ids = append(ids, gate.Gateway.Bearer(apiKey).Get(popPath).Header.Get("X-Decision-Id"))
	}
	return ids
}

// load is clients that keep the ids they see, whether or not their node is up.
type load struct {
	mu      sync.Mutex
	ids     []string
	stopped chan struct{}
	clients sync.WaitGroup
}

func startLoad(t *testing.T, nodes []*testgate.Gate) *load {
	l := &load{stopped: make(chan struct{})}
	for _, node := range slices.Concat(nodes, nodes) {
		client := node.Gateway.Bearer(apiKey)
		l.clients.Go(func() {
			for range 50_000 {
				select {
				case <-l.stopped:
					return
				case <-t.Context().Done():
					return
				case <-time.After(2 * time.Millisecond):
				}
				if reply, err := client.Try(http.MethodGet, popPath, ""); err == nil {
					l.mu.Lock()
					l.ids = append(l.ids, reply.Header.Get("X-Decision-Id"))
					l.mu.Unlock()
				}
			}
		})
	}
	return l
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.ids)
}

func (l *load) await(t *testing.T, more int) {
	t.Helper()
	enough := l.count() + more
	testgate.Eventually(t, "more requests are answered", func() bool { return l.count() >= enough })
}

func (l *load) stop() []string {
	close(l.stopped)
	l.clients.Wait()
	return l.ids
}
