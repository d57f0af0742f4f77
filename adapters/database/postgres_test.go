//go:build real

package database_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/internal/testfleet"
)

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
