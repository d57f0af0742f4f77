//go:build real

package database_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/depot"
	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/testfleet"
)

func move(t *testing.T, source, fleet *sql.DB) error {
	return database.MoveOnce(t.Context(), source, fleet, func(tx *database.Tx) error {
		must(ledger.Move(t.Context(), source, tx))
		must(embedded.Move(t.Context(), source, tx))
		return nil
	})
}

const sampleLog, sampleFile = "host-1", "index/1.json"

// A sample is never replaced. Each release that changes the schema adds one.
func openSamples(t *testing.T, server *testfleet.Postgres) {
	ctx := t.Context()
	if *newSample != "" {
		url := must(server.NewDatabase())
		db := must(database.OpenPostgres(ctx, url))
		defer db.Close()
		fill(t, db)
		must(depot.New(db).Register(ctx, sampleLog))
		check(depot.New(db).Append(ctx, sampleLog, 1, sampleFile, []byte("\x00one ")))
		content := zstd.EncodeTo(nil, []byte(must(server.Dump(url))))
		check(os.WriteFile(filepath.Join("testdata", *newSample+".sql.zst"), content, 0o600))
	}
	samples := must(filepath.Glob("testdata/*.sql.zst"))
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			url := must(server.NewDatabase())
			check(server.Restore(url, string(must(zstd.DecodeTo(nil, must(os.ReadFile(sample)))))))
			db := must(database.OpenPostgres(ctx, url))
			defer db.Close()
			verify(t, db)
			logs := depot.New(db)
			check(logs.Append(ctx, sampleLog, must(logs.Register(ctx, sampleLog))+1, sampleFile, []byte("two")))
			content, _, err := logs.Read(ctx, sampleLog, sampleFile, 0)
			if files := must(logs.Files(ctx, sampleLog, "index", "")); err != nil || string(content) != "\x00one two" || len(files) != 1 {
				t.Errorf("the log has the files %q, with %q: %v", files, content, err)
			}
		})
	}
}

func TestPostgres(t *testing.T) {
	server, err := testfleet.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	url, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	refuses := func(url, want string) {
		t.Helper()
		_, err := database.OpenPostgresReadOnly(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testfleet.Password) {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
	refuses(url, "no node has used")
	refuses(strings.Replace(url, "@", "-wrong@", 1), "password authentication failed")
	refuses(strings.Replace(url, "/fleet", "/missing", 1), "does not exist")
	refuses(url+"&connect_timeout=soon", "cannot read the PostgreSQL URL")

	var starts sync.WaitGroup
	for range 6 {
		starts.Go(func() {
			if db, err := database.OpenPostgres(t.Context(), url); err != nil {
				t.Errorf("one of several starts at once: %v", err)
			} else {
				_ = db.Close()
			}
		})
	}
	starts.Wait()

	t.Run("moved data is the same, however often it is moved, folded and sent", func(t *testing.T) {
		source, fleet := open(t, t.TempDir()), must(database.OpenPostgres(t.Context(), url))
		defer fleet.Close()
		fill(t, source)
		for _, want := range []error{nil, database.ErrMoved} {
			if err := move(t, source, fleet); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		var folds sync.WaitGroup
		for range 4 {
			folds.Go(func() { check(ledger.NewUsage(fleet).Fold(t.Context())) })
		}
		folds.Wait()
		// A node that never heard its batch confirmed sends it again.
		check(ledger.NewUsage(fleet).Append(t.Context(), "in the journal", []usage.Row{sampleRow}))
		verify(t, fleet)
	})

	t.Run("the database of every release opens", func(t *testing.T) { openSamples(t, server) })

	server.Kill()
	refuses(url, "PostgreSQL at "+server.Address)
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	db, err := database.OpenPostgresReadOnly(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), "INSERT INTO schema_version (version_id, is_applied) VALUES (9999, true)"); err != nil {
		t.Fatal(err)
	}
	refuses(url, "version 9999")
	if _, err := database.OpenPostgres(t.Context(), url); !errors.Is(err, database.ErrNewerSchema) {
		t.Errorf("got %v, want a refusal of the newer schema", err)
	}
}
