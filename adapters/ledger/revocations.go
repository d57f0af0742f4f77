package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
)

// revocationSlack keeps a revocation past its token's expiry, for clocks that differ.
const revocationSlack = time.Hour

// Revocations is the set of tokens that were logged out. It is asked on every
// request with a token, and so is held in memory.
type Revocations struct {
	db      *sql.DB
	expires sync.Map // from fingerprint to Unix seconds
	// last is the newest row that was read. It belongs to Refresh.
	last revocationRow

	mu sync.Mutex
	// unread has this process's revocations until Refresh has seen them stored.
	unread map[[sha256.Size]byte]bool
}

type revocationRow struct {
	fingerprint string
	revision    int64
}

// LoadRevocations reads the set in db.
func LoadRevocations(ctx context.Context, db *sql.DB) (*Revocations, error) {
	r := &Revocations{db: db, unread: map[[sha256.Size]byte]bool{}}
	return r, r.Refresh(ctx)
}

// Refresh learns of the revocations that other processes have stored, and stores
// again those that the database has lost. Only one goroutine may call it at a time.
func (r *Revocations) Refresh(ctx context.Context) error {
	r.mu.Lock()
	expected := slices.Collect(maps.Keys(r.unread))
	r.mu.Unlock()
	read, last, continues, err := r.readFrom(ctx, r.last)
	if err != nil {
		return err
	}
	if !continues || slices.ContainsFunc(expected, func(own [sha256.Size]byte) bool { return !read[own] }) {
		// The database may have been rolled back, and have used the same revisions again.
		if read, last, _, err = r.readFrom(ctx, revocationRow{}); err != nil {
			return err
		}
		if err := r.restore(ctx, read); err != nil {
			return err
		}
	}
	if last != r.last && r.last.revision > 0 {
		r.prune(time.Now().Add(-revocationSlack).Unix())
	}
	r.last = last
	r.mu.Lock()
	defer r.mu.Unlock()
	for own := range read {
		delete(r.unread, own)
	}
	return nil
}

// readFrom adds a row and those after it to the set, and reports whether that row is still there.
func (r *Revocations) readFrom(ctx context.Context, from revocationRow) (read map[[sha256.Size]byte]bool, last revocationRow, continues bool, err error) {
	const query = `SELECT fingerprint, expires, revision FROM revoked_tokens
		WHERE revision > $1 OR (revision = $1 AND fingerprint = $2) ORDER BY revision`
	var expires int64
	read, continues = map[[sha256.Size]byte]bool{}, from.revision == 0
	err = eachRow(ctx, r.db, query, []any{from.revision, from.fingerprint}, []any{&last.fingerprint, &expires, &last.revision}, func() error {
		fingerprint, err := hex.DecodeString(last.fingerprint)
		if err != nil || len(fingerprint) != sha256.Size {
			return fmt.Errorf("%q is no fingerprint", last.fingerprint)
		}
		r.expires.Store([sha256.Size]byte(fingerprint), expires)
		read[[sha256.Size]byte(fingerprint)], continues = true, continues || last == from
		return nil
	})
	if err != nil {
		err = fmt.Errorf("reading revoked tokens: %w", err)
	}
	return read, last, continues, err
}

// restore stores the revocations that are still needed and only in memory.
func (r *Revocations) restore(ctx context.Context, stored map[[sha256.Size]byte]bool) error {
	r.prune(time.Now().Add(-revocationSlack).Unix())
	var lost [][sha256.Size]byte
	var rows [][]any
	for key, expires := range r.expires.Range {
		if fingerprint := key.([sha256.Size]byte); !stored[fingerprint] {
			lost, rows = append(lost, fingerprint), append(rows, []any{hex.EncodeToString(fingerprint[:]), expires})
		}
	}
	if len(lost) == 0 {
		return nil
	}
	err := database.Write(ctx, r.db, func(tx *database.Tx) error {
		if err := nextRevocation(ctx, tx); err != nil {
			return err
		}
		return tx.ExecEach(ctx, addRevocation, rows)
	})
	if err != nil {
		return fmt.Errorf("storing revoked tokens again: %w", err)
	}
	r.expect(lost...)
	return nil
}

func (r *Revocations) expect(fingerprints ...[sha256.Size]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, fingerprint := range fingerprints {
		r.unread[fingerprint] = true
	}
}

// Revoked reports whether the token with this fingerprint was logged out.
func (r *Revocations) Revoked(fingerprint [sha256.Size]byte) bool {
	_, revoked := r.expires.Load(fingerprint)
	return revoked
}

// Revoke adds a token until it expires, and drops those that long have.
func (r *Revocations) Revoke(ctx context.Context, fingerprint [sha256.Size]byte, expires, now time.Time) error {
	stale := now.Add(-revocationSlack).Unix()
	err := database.Write(ctx, r.db, func(tx *database.Tx) error {
		if err := nextRevocation(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM revoked_tokens WHERE expires < $1`, stale); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, addRevocation, hex.EncodeToString(fingerprint[:]), expires.Unix())
		return err
	})
	if err != nil {
		return fmt.Errorf("revoking a token: %w", err)
	}
	r.expires.Store(fingerprint, expires.Unix())
	r.expect(fingerprint)
	r.prune(stale)
	return nil
}

const addRevocation = `INSERT INTO revoked_tokens (fingerprint, expires, revision)
	VALUES ($1, $2, (SELECT revision FROM revocation_revision)) ON CONFLICT DO NOTHING`

// nextRevocation holds off the revocations of every node until tx ends. Its
// step is random, so that a token which is revoked again after a rollback gets another revision.
func nextRevocation(ctx context.Context, tx *database.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE revocation_revision SET revision = revision + $1`, 1+database.Salt())
	return err
}

func (r *Revocations) prune(stale int64) {
	for old, until := range r.expires.Range {
		if until.(int64) < stale {
			r.expires.Delete(old)
			r.mu.Lock()
			delete(r.unread, old.([sha256.Size]byte))
			r.mu.Unlock()
		}
	}
}
