package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/usage"
)

// Names counts each tenant's queues and partitions. Claims are exact however
// many processes share the database.
type Names struct {
	db *sql.DB
	// writing lines up this process's writers, which SQLite would make poll for their turn.
	writing sync.Mutex
}

// NewNames returns the names in db.
func NewNames(db *sql.DB) *Names { return &Names{db: db} }

func hashName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

func parentOf(scope usage.Scope) string {
	if !scope.Partitions {
		return ""
	}
	return hashName(scope.Queue)
}

const (
	lockTenant = `INSERT INTO capped_tenants (tenant, revision) VALUES ($1, 1)
		ON CONFLICT (tenant) DO UPDATE SET revision = capped_tenants.revision + 1`
	countScope = `SELECT count(*) FROM capped_names WHERE tenant = $1 AND parent = $2`
	readScope  = `SELECT name, listed, claimed_at FROM capped_names WHERE tenant = $1 AND parent = $2`
	holdName   = `INSERT INTO capped_names (tenant, parent, name, holds, listed, claimed_at) VALUES ($1, $2, $3, 1, $4, $5)
		ON CONFLICT (tenant, parent, name) DO UPDATE
		SET holds = capped_names.holds + 1, listed = excluded.listed, claimed_at = excluded.claimed_at`
	releaseName = `UPDATE capped_names SET holds = holds - 1 WHERE tenant = $1 AND parent = $2 AND name = $3`
	dropUnheld  = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2 AND name = $3 AND holds <= 0`
	dropName    = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2 AND name = $3`
	dropScope   = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2`
)

// errUnchanged rolls a change back, which spares the disk a sync.
var errUnchanged = errors.New("nothing to commit")

func (n *Names) change(ctx context.Context, tenant string, work func(*sql.Tx) error) error {
	n.writing.Lock()
	defer n.writing.Unlock()
	err := database.InTransaction(ctx, n.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, lockTenant, tenant); err != nil {
			return err
		}
		return work(tx)
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// Claim makes all of one tenant's claims or none. It returns the one that does not fit, if any.
func (n *Names) Claim(ctx context.Context, claims []usage.Claim, now time.Time) (refused *usage.Claim, err error) {
	err = n.change(ctx, claims[0].Tenant, func(tx *sql.Tx) error {
		for i := range claims {
			fits, err := claim(ctx, tx, &claims[i], now)
			if err != nil {
				return err
			}
			if !fits {
				refused = &claims[i]
				return errUnchanged
			}
		}
		return nil
	})
	return refused, err
}

func claim(ctx context.Context, tx *sql.Tx, c *usage.Claim, now time.Time) (fits bool, err error) {
	var before, after int64
	if err := tx.QueryRowContext(ctx, countScope, c.Tenant, parentOf(c.Scope)).Scan(&before); err != nil {
		return false, err
	}
	// A scope that is over its cap, after a change of plan, keeps what it has.
	room := max(c.Cap, before)
	if int64(len(c.Names)) > room {
		return false, nil
	}
	if err := execEach(ctx, tx, holdName, nameArgs(c, false, now.Unix())); err != nil {
		return false, err
	}
	err = tx.QueryRowContext(ctx, countScope, c.Tenant, parentOf(c.Scope)).Scan(&after)
	return after <= room, err
}

func nameArgs(c *usage.Claim, more ...any) [][]any {
	parent := parentOf(c.Scope)
	sets := make([][]any, len(c.Names))
	for i, name := range c.Names {
		sets[i] = append([]any{c.Tenant, parent, hashName(name)}, more...)
	}
	return sets
}

// Release undoes a Claim. A name stays for as long as another claim holds it.
func (n *Names) Release(ctx context.Context, claims []usage.Claim) error {
	var names [][]any
	for i := range claims {
		names = append(names, nameArgs(&claims[i])...)
	}
	return n.change(ctx, claims[0].Tenant, func(tx *sql.Tx) error {
		if err := execEach(ctx, tx, releaseName, names); err != nil {
			return err
		}
		return execEach(ctx, tx, dropUnheld, names)
	})
}

// Reconcile adds the names that the broker has, and drops those that it has lost.
func (n *Names) Reconcile(ctx context.Context, listing usage.Listing) error {
	parent, listed, busy := parentOf(listing.Scope), hashNames(listing.Names), hashNames(listing.Busy)
	return n.change(ctx, listing.Tenant, func(tx *sql.Tx) error {
		var (
			name      string
			wasListed bool
			claimedAt int64
			lost      []string
		)
		err := eachRow(ctx, tx, readScope, []any{listing.Tenant, parent}, []any{&name, &wasListed, &claimedAt}, func() error {
			switch {
			case listed[name] && wasListed:
				delete(listed, name)
			case !listed[name] && !busy[name] && (wasListed || claimedAt < listing.Settled.Unix()):
				lost = append(lost, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if len(listed) == 0 && len(lost) == 0 {
			return errUnchanged
		}
		var found [][]any
		for name := range listed {
			found = append(found, []any{listing.Tenant, parent, name, true, 0})
		}
		if err := execEach(ctx, tx, holdName, found); err != nil {
			return err
		}
		return drop(ctx, tx, listing.Tenant, parent, lost)
	})
}

func hashNames(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[hashName(name)] = true
	}
	return set
}

// Forget drops a queue and its partitions.
func (n *Names) Forget(ctx context.Context, tenant, queue string) error {
	return n.change(ctx, tenant, func(tx *sql.Tx) error {
		return drop(ctx, tx, tenant, "", []string{hashName(queue)})
	})
}

func drop(ctx context.Context, tx *sql.Tx, tenant, parent string, hashes []string) error {
	var names, scopes [][]any
	for _, hash := range hashes {
		names = append(names, []any{tenant, parent, hash})
		if parent == "" {
			scopes = append(scopes, []any{tenant, hash})
		}
	}
	if err := execEach(ctx, tx, dropName, names); err != nil {
		return err
	}
	return execEach(ctx, tx, dropScope, scopes)
}

// Queues counts those of a tenant that its cap has seen.
func (n *Names) Queues(ctx context.Context, tenant string) (count int64, err error) {
	if err = n.db.QueryRowContext(ctx, countScope, tenant, "").Scan(&count); err != nil {
		return 0, fmt.Errorf("counting queues: %w", err)
	}
	return count, nil
}
