package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// OpenAlone opens and migrates the SQLite file under dataDir, and keeps every
// other process out of it. The error is [os.ErrNotExist] if there is none.
func OpenAlone(ctx context.Context, dataDir string) (*sql.DB, error) {
	path := filepath.Join(dataDir, FileName)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	// The pool never gets a second connection, since callers run one query at a time.
	db, err := connect(ctx, path, migrate, url.Values{"_pragma": {"busy_timeout(1000)", "locking_mode(EXCLUSIVE)"}})
	if failed, ok := errors.AsType[*sqlite.Error](err); ok && failed.Code()&0xff == sqlite3.SQLITE_BUSY {
		return nil, fmt.Errorf("database %s is in use: stop the server that runs on it", path)
	}
	return db, err
}

// ErrMoved means that a source has moved into the fleet before, and is as it was then.
var ErrMoved = errors.New("moved already")

// sourceState changes with every use of a database but a change of its capped
// names, which the broker knows anyway.
const sourceState = `SELECT (SELECT revision FROM topology_revision) || ' ' || (SELECT revision FROM revocation_revision) || ' ' ||
	(SELECT coalesce(sum(requests), 0) FROM usage_hours) || ' ' || (SELECT coalesce(sum(length(lines)), 0) FROM usage_journal)`

// MoveOnce runs move in one transaction of the fleet's database, unless it has
// been committed for this source before.
func MoveOnce(ctx context.Context, source, fleet *sql.DB, move func(*Tx) error) error {
	var id, state string
	if _, err := source.ExecContext(ctx, `INSERT INTO move_source (id) SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM move_source)`, rand.Text()); err != nil {
		return err
	}
	if err := source.QueryRowContext(ctx, `SELECT id, (`+sourceState+`) FROM move_source`).Scan(&id, &state); err != nil {
		return err
	}
	return Write(ctx, fleet, func(tx *Tx) error {
		var then string
		err := tx.QueryRowContext(ctx, `INSERT INTO moved_sources (id, state) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING state`, id, state).Scan(&then)
		if err == nil {
			return move(tx)
		} else if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if err := tx.QueryRowContext(ctx, `SELECT state FROM moved_sources WHERE id = $1`, id).Scan(&then); err != nil {
			return err
		}
		if then != state {
			return errors.New("this node's data has moved into the fleet before, and the node has served alone since: " +
				"a second move would count its usage twice, so it needs an empty PostgreSQL database")
		}
		return ErrMoved
	})
}
