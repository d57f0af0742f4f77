// Package database opens the store that a node's durable state lives in, and
// keeps its schema current.
//
// Queries and migrations are written in the SQL that SQLite and PostgreSQL
// share: $1 placeholders, ON CONFLICT, RETURNING, and the types TEXT, BIGINT
// and BOOLEAN. A change of schema is a new numbered file in migrations/.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

// FileName is the name of the SQLite file under data_dir.
const FileName = "mqgate.db"

// Open opens the SQLite file under dataDir, creating both if need be, and
// migrates it. A commit is on disk when it returns. Other processes may have
// the file open at the same time.
func Open(ctx context.Context, dataDir string) (*sql.DB, error) {
	return open(ctx, dataDir, "synchronous(FULL)")
}

// OpenUnsynced is [Open] for facts that can be found out again. A commit does
// not wait for the disk: it survives a crash of the process, but maybe not one
// of the machine.
func OpenUnsynced(ctx context.Context, dataDir string) (*sql.DB, error) {
	return open(ctx, dataDir, "synchronous(NORMAL)")
}

func open(ctx context.Context, dataDir, synchronous string) (*sql.DB, error) {
	path := filepath.Join(dataDir, FileName)
	if err := createPrivate(path); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return connect(ctx, path, migrate, url.Values{
		// A transaction that takes the write lock only halfway cannot wait for it.
		"_txlock": {"immediate"},
		"_pragma": {busyTimeout, "journal_mode(WAL)", synchronous, "foreign_keys(ON)"},
	})
}

// OpenReadOnly opens the file for a command that reads beside a running server.
// The error is [os.ErrNotExist] if no server has used dataDir yet.
func OpenReadOnly(ctx context.Context, dataDir string) (*sql.DB, error) {
	path := filepath.Join(dataDir, FileName)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return connect(ctx, path, requireCurrent, url.Values{"mode": {"ro"}, "_pragma": {busyTimeout}})
}

const busyTimeout = "busy_timeout(10000)"

// createPrivate makes the file before SQLite does, which would let others read
// it. SQLite gives its side files the same mode.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Closing a descriptor drops the process's locks on a file, so one that
	// exists is left alone.
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func connect(ctx context.Context, path string, prepare schemaStep, options url.Values) (*sql.DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", path, err)
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(absolute), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, fmt.Errorf("database %s: %w", path, err)
	}
	if err := prepare(ctx, db, goose.DialectSQLite3); err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, err), db.Close())
	}
	return db, nil
}
