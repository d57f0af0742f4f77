//go:build real

package shipping

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/depot"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/internal/testgate"
)

// The tests that use these helpers run the log and its shipper in this process, where they can set a
// short retention and choose which calls to PostgreSQL fail.

var errCut = errors.New("the connection was cut")

// cuttable is a real depot behind a connection that can fail.
type cuttable struct {
	audit.Depot
	db   *sql.DB
	down atomic.Bool
	// loseReplyEvery makes one in so many appends fail after it took effect.
	loseReplyEvery int64
	appends        atomic.Int64
}

func (c *cuttable) Append(ctx context.Context, log string, piece int64, name string, content []byte) error {
	if c.down.Load() {
		return errCut
	}
	err := c.Depot.Append(ctx, log, piece, name, content)
	if c.loseReplyEvery > 0 && c.appends.Add(1)%c.loseReplyEvery == 0 {
		return errCut
	}
	return err
}

func (c *cuttable) Read(ctx context.Context, log, name string, after int64) ([]byte, int64, error) {
	if c.down.Load() {
		return nil, 0, errCut
	}
	return c.Depot.Read(ctx, log, name, after)
}

func newDepot(t testing.TB) *cuttable {
	url, err := stores.Postgres.NewDatabase()
	testgate.Check(t, err)
	db, err := database.OpenPostgres(t.Context(), url)
	testgate.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &cuttable{Depot: depot.New(db), db: db}
}

// readShipped reads as a host that has no log of its own.
func readShipped(t *testing.T, from audit.Depot) *audit.Fleet {
	return audit.NewFleet(audit.NewReader(t.TempDir()), from)
}

type writer struct {
	*audit.Log
	t       testing.TB
	shipper *audit.Shipper
	entry   audit.Entry
}

func newWriter(t testing.TB, to audit.Depot, options audit.Options) *writer {
	options.Dir, options.Shipped = t.TempDir(), true
	log, err := audit.Open(options)
	testgate.Check(t, err)
	t.Cleanup(func() { testgate.Check(t, log.Close()) })
	shipper, err := audit.NewShipper(t.Context(), log, to)
	testgate.Check(t, err)
	return &writer{log, t, shipper, audit.Entry{
		Basis: audit.NewPart(audit.Basis{Revision: "4f1c2a9be07d", Directory: "9d03b6c1e842"}), Route: audit.NewPart(audit.Route{Surface: "gateway"}),
		Caller: audit.NewPart(audit.Caller{}), Verdict: audit.NewPart(audit.Verdict{Allow: true}), Method: "GET", Path: popPath + strings.Repeat("-", 200),
	}}
}

func (w *writer) write(at time.Time) audit.ID {
	w.entry.Time = at
	id, err := w.Append(&w.entry)
	testgate.Check(w.t, err)
	return id
}

func (w *writer) writeMany(count int) (ids []audit.ID) {
	for range count {
		ids = append(ids, w.write(time.Now()))
	}
	return ids
}

// ship runs the shipper until stop, or else the test's end.
func (w *writer) ship() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.shipper.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(stop)
	return stop
}

func wantWhole(t *testing.T, logs *audit.Fleet) *audit.FleetReport {
	t.Helper()
	report, err := logs.Verify(t.Context(), audit.VerifyOptions{}, nil)
	testgate.Check(t, err)
	for _, log := range report.Logs {
		report.Problems = append(report.Problems, log.Problems...)
	}
	if len(report.Problems) > 0 {
		t.Fatal(report.Problems)
	}
	return report
}
