package ledger_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/usage"
)

// The minutes span the end of a month.
var anyMinute = rapid.Map(rapid.IntRange(0, 240), func(n int) time.Time { return now.Add(time.Duration(n) * time.Minute) })

var anyClass = rapid.Map(rapid.Uint8Range(0, usage.Classes-1), func(n uint8) usage.Class { return usage.Class(n) })

var anyRow = rapid.Custom(func(t *rapid.T) usage.Row {
	count := func() int64 { return rapid.Int64Range(0, 1<<40).Draw(t, "count") }
	return usage.Row{
		Tenant: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "tenant"), Start: anyMinute.Draw(t, "minute").Unix(), Class: anyClass.Draw(t, "class"),
		Counts: usage.Counts{Requests: count(), Messages: count(), BytesIn: count(), BytesOut: count()},
	}
})

// plainReport names each sum by its tenant, class and formatted period.
func plainReport(rows []usage.Row, q usage.Query) map[string]usage.Counts {
	layouts := map[usage.Period]string{usage.Minute: "2006-01-02 15:04", usage.Hour: "2006-01-02 15", usage.Day: "2006-01-02", usage.Month: "2006-01"}
	sums := map[string]usage.Counts{}
	for _, row := range rows {
		at := time.Unix(row.Start, 0).UTC()
		if (q.Tenant == "" || q.Tenant == row.Tenant) && (len(q.Classes) == 0 || slices.Contains(q.Classes, row.Class)) &&
			!at.Before(q.From) && (q.To.IsZero() || at.Before(q.To)) {
			key := row.Tenant + " " + row.Class.String() + " " + at.Format(layouts[q.By])
			sum := sums[key]
			sum.Add(row.Counts)
			sums[key] = sum
		}
	}
	return sums
}

func TestReportsAreTheSumsOfWhatWasAppended(t *testing.T) {
	dataDir := t.TempDir()
	db := open(t, dataDir)
	readOnly, err := database.OpenReadOnly(t.Context(), dataDir)
	must(t, err)
	defer readOnly.Close()
	writer, reader := ledger.NewUsage(db), ledger.NewUsage(readOnly)

	rapid.Check(t, func(t *rapid.T) {
		_, err := db.ExecContext(t.Context(), "DELETE FROM usage_journal; DELETE FROM usage_hours; DELETE FROM usage_months")
		must(t, err)
		var all []usage.Row
		for _, batch := range rapid.SliceOfN(rapid.SliceOfN(anyRow, 1, 20), 1, 4).Draw(t, "batches") {
			id := uuid.NewString()
			must(t, writer.Append(t.Context(), id, batch))
			must(t, writer.Append(t.Context(), id, batch))
			if all = append(all, batch...); rapid.Bool().Draw(t, "fold") {
				must(t, writer.Fold(t.Context()))
			}
		}

		bound := rapid.OneOf(rapid.Just(time.Time{}), anyMinute)
		query := usage.Query{
			Tenant: rapid.SampledFrom([]string{"", "a"}).Draw(t, "of"), Classes: rapid.SliceOfN(anyClass, 0, 2).Draw(t, "classes"),
			From: bound.Draw(t, "from"), To: bound.Draw(t, "to"),
			By: rapid.SampledFrom([]usage.Period{usage.Minute, usage.Hour, usage.Day, usage.Month}).Draw(t, "by"),
		}
		rows, err := reader.Report(t.Context(), query)
		must(t, err)
		want := plainReport(all, query)
		if diff := cmp.Diff(want, plainReport(rows, usage.Query{By: query.By})); diff != "" || len(rows) != len(want) {
			t.Fatalf("%d rows for %d sums: %s", len(rows), len(want), diff)
		}

		published, err := reader.Published(t.Context(), now)
		must(t, err)
		for _, row := range all {
			if row.Class != usage.Consume && time.Unix(row.Start, 0).UTC().Month() == now.Month() {
				published[row.Tenant] -= row.Messages
			}
		}
		if published["a"] != 0 || published["b"] != 0 {
			t.Fatalf("the month's messages are off by %v", published)
		}
	})
}

func TestDamagedJournalIsNeitherReadNorDropped(t *testing.T) {
	db := open(t, t.TempDir())
	_, err := db.ExecContext(t.Context(), "INSERT INTO usage_journal (batch, lines) VALUES ('x', 'a 60 produce 1 2 3')")
	must(t, err)
	store := ledger.NewUsage(db)
	folding := store.Fold(t.Context())
	_, reading := store.Report(t.Context(), usage.Query{By: usage.Day})
	for _, err := range []error{folding, reading} {
		if err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkTenThousandTenants has every tenant push and pop between any two flushes.
func BenchmarkTenThousandTenants(b *testing.B) {
	var rows []usage.Row
	for range 10_000 {
		tenant, counts := uuid.NewString(), usage.Counts{Requests: 6, Messages: 6, BytesIn: 600, BytesOut: 900}
		rows = append(rows, usage.Row{Tenant: tenant, Class: usage.Produce, Counts: counts}, usage.Row{Tenant: tenant, Class: usage.Consume, Counts: counts})
	}
	flushes := 0
	flush := func(store *ledger.Usage) {
		flushes++
		for i := range rows {
			rows[i].Start = now.Unix() + int64(flushes/20*60)
		}
		must(b, store.Append(b.Context(), uuid.NewString(), rows))
	}
	b.Run("flush", func(b *testing.B) {
		for store := ledger.NewUsage(open(b, b.TempDir())); b.Loop(); {
			flush(store)
		}
	})
	b.Run("fold five minutes", func(b *testing.B) {
		for store := ledger.NewUsage(open(b, b.TempDir())); b.Loop(); {
			b.StopTimer()
			for range 100 {
				flush(store)
			}
			b.StartTimer()
			must(b, store.Fold(b.Context()))
		}
	})
}

func TestTheLastBatchOfEachSenderIsKnownForGood(t *testing.T) {
	ctx, db := t.Context(), open(t, t.TempDir())
	store, rows := ledger.NewUsage(db), []usage.Row{{Tenant: "acme", Start: 60, Class: usage.Produce, Counts: usage.Counts{Requests: 1}}}
	var down, up usage.BatchIDs
	batches := []string{up.Next(), down.Next(), down.Next()}
	for _, batch := range batches {
		must(t, store.Append(ctx, batch, rows))
	}
	must(t, store.Fold(ctx))
	_, err := db.ExecContext(ctx, "UPDATE usage_journal SET folded_at = 1")
	must(t, err)
	must(t, store.Append(ctx, up.Next(), rows))
	must(t, store.Fold(ctx))

	must(t, store.Append(ctx, batches[2], rows))
	stored, err := store.Report(ctx, usage.Query{By: usage.Minute})
	must(t, err)
	var ids int
	must(t, db.QueryRowContext(ctx, "SELECT count(*) FROM usage_journal").Scan(&ids))
	if len(stored) != 1 || stored[0].Requests != 4 || ids != 2 {
		t.Errorf("got %+v and %d ids, want 4 requests and 2 ids", stored, ids)
	}
}
