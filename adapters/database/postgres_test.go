//go:build real

package database_test

import (
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/mqgate/mqgate/adapters/database"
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
