// Package depot keeps the copies of a fleet's audit logs in PostgreSQL, as files
// that only grow. It knows nothing of what they hold.
package depot

import (
	"context"
	"database/sql"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
)

const (
	// askTimeout is for the calls that move no content, and so notice an outage first.
	askTimeout  = 5 * time.Second
	moveTimeout = 30 * time.Second
	// A read stops after this many pieces, or once it has this many bytes.
	readPieces = 2048
	readBytes  = 4 << 20
)

// Depot is safe for concurrent use.
type Depot struct{ db *sql.DB }

// New uses a fleet's database.
func New(db *sql.DB) *Depot { return &Depot{db} }

// Logs names the logs that hold anything, in order.
func (d *Depot) Logs(ctx context.Context) ([]string, error) {
	return d.names(ctx, `SELECT log FROM audit_logs l
		WHERE EXISTS (SELECT 1 FROM audit_files f WHERE f.log = l.log AND folder = '') ORDER BY log`)
}

// Files names the files directly in a folder, or in "", that do not sort before from.
func (d *Depot) Files(ctx context.Context, log, folder, from string) ([]string, error) {
	return d.names(ctx, `SELECT name FROM audit_files WHERE log = $1 AND folder = $2 AND name >= $3`, log, folder, from)
}

func (d *Depot) names(ctx context.Context, query string, args ...any) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	rows, err := d.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

// Register adds a log if it is new, and returns how many pieces it was ever given.
func (d *Depot) Register(ctx context.Context, log string) (pieces int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err = d.db.QueryRowContext(ctx, `INSERT INTO audit_logs VALUES ($1, 0)
		ON CONFLICT (log) DO UPDATE SET pieces = audit_logs.pieces RETURNING pieces`, log).Scan(&pieces)
	return pieces, err
}

// Append adds content to a file as the log's piece of that number. It fails
// unless that is the next number, so neither a repeat nor a gap gets in.
func (d *Depot) Append(ctx context.Context, log string, piece int64, file string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	folder, name := split(file)
	result, err := d.db.ExecContext(ctx, `
		WITH next AS (UPDATE audit_logs SET pieces = $2 WHERE log = $1 AND pieces + 1 = $2 RETURNING log),
		listed AS (INSERT INTO audit_files SELECT log, $3, $4 FROM next ON CONFLICT DO NOTHING)
		INSERT INTO audit_pieces SELECT log, $5, $7, $6 FROM next`,
		log, piece, folder, name, file, content, piece*database.SaltRange+database.Salt())
	if err != nil {
		return err
	}
	if added, err := result.RowsAffected(); err != nil || added == 1 {
		return err
	}
	return fmt.Errorf("the log %s does not end before piece %d: the database was restored, or another node ships this log too", log, piece)
}

// Read returns some of a file's whole pieces after a position, with that of the
// last. It fails if the file has been written anew since it gave the position.
func (d *Depot) Read(ctx context.Context, log, file string, after int64) (content []byte, last int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	var anew bool
	err = d.db.QueryRowContext(ctx, `
		SELECT string_agg(content, ''::bytea ORDER BY piece), coalesce(max(piece), 0),
			$3::bigint > 0 AND EXISTS (SELECT 1 FROM audit_pieces WHERE log = $1 AND path = $2)
			AND NOT EXISTS (SELECT 1 FROM audit_pieces WHERE log = $1 AND path = $2 AND piece = $3)
		FROM (
			SELECT piece, content, sum(length(content)) OVER (ORDER BY piece) - length(content) AS start
			FROM audit_pieces WHERE log = $1 AND path = $2 AND piece > $3 ORDER BY piece LIMIT $4
		) AS pieces WHERE start < $5`, log, file, after, readPieces, readBytes).Scan(&content, &last, &anew)
	if anew {
		return nil, 0, fmt.Errorf("the database was restored while %s of the log %s was read", file, log)
	}
	return content, last, err
}

// Remove deletes a file, if it exists.
func (d *Depot) Remove(ctx context.Context, log, file string) error {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	folder, name := split(file)
	_, err := d.db.ExecContext(ctx, `
		WITH unlisted AS (DELETE FROM audit_files WHERE log = $1 AND folder = $2 AND name = $3)
		DELETE FROM audit_pieces WHERE log = $1 AND path = $4`, log, folder, name, file)
	return err
}

func split(file string) (folder, name string) {
	folder, name = path.Split(file)
	return strings.TrimSuffix(folder, "/"), name
}
