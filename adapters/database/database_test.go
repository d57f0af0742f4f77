package database_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/adapters/database"
)

func open(t *testing.T, dataDir string) *sql.DB {
	t.Helper()
	db, err := database.Open(t.Context(), dataDir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestFilesArePrivate(t *testing.T) {
	dataDir := filepath.Join(t.TempDir(), "odd ?#% name")
	open(t, dataDir)
	for name, want := range map[string]os.FileMode{".": 0o700, database.FileName: 0o600, database.FileName + "-wal": 0o600} {
		info, err := os.Stat(filepath.Join(dataDir, name))
		if err != nil {
			t.Fatal(err)
		}
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
}

func TestReaderSeesCommitsBesideAWriter(t *testing.T) {
	dataDir := t.TempDir()
	if _, err := database.OpenReadOnly(t.Context(), dataDir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("before the first start: got %v, want a missing file", err)
	}
	abandoned := errors.New("abandoned")
	err := database.InTransaction(t.Context(), open(t, dataDir), func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(t.Context(), "UPDATE topology_revision SET revision = $1", 7); err != nil {
			return err
		}
		reader, err := database.OpenReadOnly(t.Context(), dataDir)
		if err != nil {
			return err
		}
		var revision int
		if err := reader.QueryRowContext(t.Context(), "SELECT revision FROM topology_revision").Scan(&revision); err != nil || revision != 1 {
			t.Errorf("read revision %d, %v; want the committed 1", revision, err)
		}
		return errors.Join(abandoned, reader.Close())
	})
	if !errors.Is(err, abandoned) {
		t.Fatal(err)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	dataDir := t.TempDir()
	if _, err := open(t, dataDir).ExecContext(t.Context(), "INSERT INTO schema_version (version_id, is_applied) VALUES (9999, true)"); err != nil {
		t.Fatal(err)
	}
	_, writing := database.Open(t.Context(), dataDir)
	_, reading := database.OpenReadOnly(t.Context(), dataDir)
	for _, err := range []error{writing, reading} {
		if !errors.Is(err, database.ErrNewerSchema) || !strings.Contains(err.Error(), "version 9999") {
			t.Errorf("got %v, want a refusal that names the version", err)
		}
	}
}
