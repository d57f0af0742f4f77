package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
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
	// revision is the last that was read. It belongs to Refresh.
	revision int64
}

// LoadRevocations reads the set in db.
func LoadRevocations(ctx context.Context, db *sql.DB) (*Revocations, error) {
	r := &Revocations{db: db}
	return r, r.Refresh(ctx)
}

// Refresh learns of the revocations that other processes have stored. Only one
// goroutine may call it at a time.
func (r *Revocations) Refresh(ctx context.Context) error {
	var (
		text              string
		expires, revision int64
	)
	const query = `SELECT fingerprint, expires, revision FROM revoked_tokens WHERE revision > $1 ORDER BY revision`
	err := eachRow(ctx, r.db, query, []any{r.revision}, []any{&text, &expires, &revision}, func() error {
		fingerprint, err := hex.DecodeString(text)
		if err != nil || len(fingerprint) != sha256.Size {
			return fmt.Errorf("%q is no fingerprint", text)
		}
		r.expires.Store([sha256.Size]byte(fingerprint), expires)
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading revoked tokens: %w", err)
	}
	if revision > 0 && r.revision > 0 {
		r.prune(time.Now().Add(-revocationSlack).Unix())
	}
	r.revision = max(r.revision, revision)
	return nil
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
	r.prune(stale)
	return nil
}

const addRevocation = `INSERT INTO revoked_tokens (fingerprint, expires, revision)
	VALUES ($1, $2, (SELECT revision FROM revocation_revision)) ON CONFLICT DO NOTHING`

// nextRevocation holds off the revocations of every node until tx ends.
func nextRevocation(ctx context.Context, tx *database.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE revocation_revision SET revision = revision + 1`)
	return err
}

func (r *Revocations) prune(stale int64) {
	for old, until := range r.expires.Range {
		if until.(int64) < stale {
			r.expires.Delete(old)
		}
	}
}
