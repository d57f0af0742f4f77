package ledger

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/usage"
)

func TestSpooledUsageArrivesOnce(t *testing.T) {
	ctx, dataDir := t.Context(), t.TempDir()
	check := func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	db, err := database.Open(ctx, t.TempDir())
	check(db, err)
	defer db.Close()
	fleet, appended := NewUsage(db), 0
	start := func() *Spool {
		spool, err := OpenSpool(ctx, fleet, dataDir, slog.New(slog.DiscardHandler))
		check(spool, err)
		t.Cleanup(func() { _ = spool.Close() })
		return spool
	}
	rows := []usage.Row{{Tenant: "acme", Start: 60, Class: usage.Produce, Counts: usage.Counts{Requests: 1}}}
	// outage appends batches, of which the first reaches the fleet without an answer.
	outage := func(spool *Spool, batches int) {
		check(nil, fleet.Append(ctx, fmt.Sprint(appended), rows))
		check(db.ExecContext(ctx, `ALTER TABLE usage_journal RENAME TO away`))
		for range batches {
			check(nil, spool.Append(ctx, fmt.Sprint(appended), rows))
			if appended++; spool.send(ctx) == nil {
				t.Fatal("the outage has no effect")
			}
		}
		check(db.ExecContext(ctx, `ALTER TABLE away RENAME TO usage_journal`))
	}

	spool := start()
	outage(spool, 3)
	check(nil, spool.send(ctx))
	outage(spool, 2+mergedBatches)
	var kept int
	if check(nil, spool.local.QueryRowContext(ctx, `SELECT count(*) FROM usage_journal`).Scan(&kept)); kept != 3 {
		t.Errorf("the disk has %d batches, want 3", kept)
	}
	start() // as after a crash
	start()
	if stored, err := fleet.Report(ctx, usage.Query{By: usage.Minute}); err != nil || len(stored) != 1 || stored[0].Requests != int64(appended) {
		t.Errorf("got %+v, want %d requests: %v", stored, appended, err)
	}
}
