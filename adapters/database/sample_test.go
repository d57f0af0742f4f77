package database_test

import (
	"crypto/sha256"
	"database/sql"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/domain/usage"
)

var newSample = flag.String("new-sample", "", "store this release's database as testdata/NAME.db.zst")

const sampleTenant = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"

var (
	sampleTime  = time.Date(2027, time.January, 2, 3, 4, 0, 0, time.UTC)
	sampleToken = sha256.Sum256([]byte("a token"))
	sampleRow   = usage.Row{Tenant: sampleTenant, Start: sampleTime.Unix(), Class: usage.Produce, Counts: usage.Counts{Requests: 1, Messages: 2, BytesIn: 3, BytesOut: 4}}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func claimQueue(t *testing.T, db *sql.DB, name string) (fits bool) {
	claims := []usage.Claim{{Scope: usage.Scope{Tenant: sampleTenant}, Names: []string{name}, Cap: 1}}
	return must(ledger.NewNames(db).Claim(t.Context(), claims, sampleTime)) == nil
}

func openBroker(t *testing.T, db *sql.DB) *embedded.Broker {
	broker := must(embedded.Open(t.Context(), db, slog.New(slog.DiscardHandler)))
	t.Cleanup(broker.Close)
	return broker
}

func fill(t *testing.T, db *sql.DB) {
	ctx, store := t.Context(), ledger.NewUsage(db)
	check(store.Append(ctx, "folded", []usage.Row{sampleRow}))
	check(store.Fold(ctx))
	check(store.Append(ctx, "in the journal", []usage.Row{sampleRow}))
	claimQueue(t, db, "orders")
	check(must(ledger.LoadRevocations(ctx, db)).Revoke(ctx, sampleToken, sampleTime.AddDate(100, 0, 0), sampleTime))
	must(openBroker(t, db).Declare(ctx, topology.Objects{
		Vhosts:    []*topology.Vhost{{Name: "prod", Description: "sample"}},
		Exchanges: []*topology.Exchange{{Vhost: "prod", Name: "events", Type: "topic", Durable: true}},
		Queues:    []*topology.Queue{{Vhost: "prod", Name: "orders", Durable: true}},
		Bindings:  []*topology.Binding{&sampleBinding},
	}))
}

var sampleBinding = topology.Binding{Vhost: "prod", Source: "events", DestinationType: topology.KindQueue, Destination: "orders", RoutingKey: "#"}

func verify(t *testing.T, db *sql.DB) {
	ctx, store, want := t.Context(), ledger.NewUsage(db), sampleRow
	want.Add(sampleRow.Counts)
	if diff := cmp.Diff([]usage.Row{want}, must(store.Report(ctx, usage.Query{By: usage.Minute}))); diff != "" {
		t.Error(diff)
	}
	if got := must(store.Published(ctx, sampleTime))[sampleTenant]; got != want.Messages {
		t.Errorf("the month has %d messages, want %d", got, want.Messages)
	}
	if claimQueue(t, db, "other") || !claimQueue(t, db, "orders") {
		t.Error("the queue does not hold its place under the cap")
	}
	if !must(ledger.LoadRevocations(ctx, db)).Revoked(sampleToken) {
		t.Error("the token is not revoked")
	}
	broker := openBroker(t, db)
	if s := must(broker.Snapshot(topology.Whole)); s.Vhost("prod").Description != "sample" || s.Exchange("prod", "events").Type != "topic" || !s.Queue("prod", "orders").Durable {
		t.Error("the topology differs")
	}
	check(broker.Unbind(ctx, &sampleBinding))
}

// A sample is never replaced. Each release that changes the schema adds one.
func TestTheDatabaseOfEveryReleaseOpens(t *testing.T) {
	if *newSample != "" {
		db, packed := open(t, t.TempDir()), filepath.Join(t.TempDir(), "packed")
		fill(t, db)
		must(db.ExecContext(t.Context(), "VACUUM INTO $1", packed))
		content := must(zstd.NewWriter(nil)).EncodeAll(must(os.ReadFile(packed)), nil)
		check(os.WriteFile(filepath.Join("testdata", *newSample+".db.zst"), content, 0o600))
	}
	samples := must(filepath.Glob("testdata/*.db.zst"))
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			dataDir, content := t.TempDir(), must(must(zstd.NewReader(nil)).DecodeAll(must(os.ReadFile(sample)), nil))
			check(os.WriteFile(filepath.Join(dataDir, database.FileName), content, 0o600))
			verify(t, open(t, dataDir))
		})
	}
}
