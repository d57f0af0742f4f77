package ledger

import (
	"cmp"
	"context"
	"database/sql"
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
	shared  *sharing // nil on a single node
}

// NewNames returns the names in db.
func NewNames(db *sql.DB) *Names { return &Names{db: db} }

func parentOf(scope usage.Scope) string {
	if !scope.Partitions {
		return ""
	}
	return usage.NameKey(scope.Queue)
}

const (
	lockTenant = `INSERT INTO capped_tenants (tenant, revision) VALUES ($1, 1)
		ON CONFLICT (tenant) DO UPDATE SET revision = capped_tenants.revision + 1`
	countScope = `SELECT count(*) FROM capped_names WHERE tenant = $1 AND parent = $2`
	readScope  = `SELECT name, listed, claimed_at, missing_at FROM capped_names WHERE tenant = $1 AND parent = $2`
	holdName   = `INSERT INTO capped_names (tenant, parent, name, holds, listed, claimed_at) VALUES ($1, $2, $3, 1, $4, $5)
		ON CONFLICT (tenant, parent, name) DO UPDATE
		SET holds = capped_names.holds + 1, listed = excluded.listed, claimed_at = excluded.claimed_at, missing_at = 0`
	releaseName = `UPDATE capped_names SET holds = holds - 1 WHERE tenant = $1 AND parent = $2 AND name = $3`
	dropUnheld  = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2 AND name = $3 AND holds <= 0`
	dropName    = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2 AND name = $3`
	dropScope   = `DELETE FROM capped_names WHERE tenant = $1 AND parent = $2`
)

// errUnchanged rolls a change back, which spares the disk a sync.
var errUnchanged = errors.New("nothing to commit")

func (n *Names) change(ctx context.Context, tenant string, work func(*database.Tx) error) error {
	if n.shared == nil {
		n.writing.Lock()
		defer n.writing.Unlock()
	} else if n.shared.down.Load() {
		return errDown
	}
	err := database.Write(ctx, n.db, func(tx *database.Tx) error {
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
	err = n.change(ctx, claims[0].Tenant, func(tx *database.Tx) error {
		for i := range claims {
			fits, err := claim(ctx, tx, &claims[i], now)
			if err != nil {
				return err
			}
			if !fits {
				refused = &claims[i]
				return cmp.Or(noteRoom(ctx, tx, refused), errUnchanged)
			}
		}
		return nil
	})
	return refused, err
}

func claim(ctx context.Context, tx *database.Tx, c *usage.Claim, now time.Time) (fits bool, err error) {
	var before, after int64
	if err := tx.QueryRowContext(ctx, countScope, c.Tenant, parentOf(c.Scope)).Scan(&before); err != nil {
		return false, err
	}
	// A scope that is over its cap, after a change of plan, keeps what it has.
	room := max(c.Cap, before)
	if int64(len(c.Names)) > room {
		return false, nil
	}
	if err := tx.ExecEach(ctx, holdName, nameArgs(c, false, now.Unix())); err != nil {
		return false, err
	}
	err = tx.QueryRowContext(ctx, countScope, c.Tenant, parentOf(c.Scope)).Scan(&after)
	return after <= room, err
}

func nameArgs(c *usage.Claim, more ...any) [][]any {
	parent := parentOf(c.Scope)
	sets := make([][]any, len(c.Names))
	for i, name := range c.Names {
		sets[i] = append([]any{c.Tenant, parent, usage.NameKey(name)}, more...)
	}
	return sets
}

// Release undoes a Claim. A name stays for as long as another claim holds it.
func (n *Names) Release(ctx context.Context, claims []usage.Claim) error {
	var names [][]any
	for i := range claims {
		names = append(names, nameArgs(&claims[i])...)
	}
	return n.change(ctx, claims[0].Tenant, func(tx *database.Tx) error {
		if err := tx.ExecEach(ctx, releaseName, names); err != nil {
			return err
		}
		return tx.ExecEach(ctx, dropUnheld, names)
	})
}

// Reconcile adds the names that the broker has, and drops those that it has lost.
func (n *Names) Reconcile(ctx context.Context, listing usage.Listing) error {
	parent := parentOf(listing.Scope)
	err := n.change(ctx, listing.Tenant, func(tx *database.Tx) error {
		d, err := n.compare(ctx, tx, listing)
		if err != nil {
			return err
		}
		if len(d.found)+len(d.missing)+len(d.lost) == 0 {
			return errUnchanged
		}
		var found [][]any
		for name := range d.found {
			found = append(found, []any{listing.Tenant, parent, name, true, 0})
		}
		if err := tx.ExecEach(ctx, holdName, found); err != nil {
			return err
		}
		if err := n.shared.mark(ctx, tx, listing.Tenant, parent, d.missing); err != nil {
			return err
		}
		return drop(ctx, tx, listing.Tenant, parent, d.lost)
	})
	if err != nil && n.shared != nil {
		n.shared.lapsed.Store(true)
	}
	return err
}

// difference is how a listing differs from the stored names, by their keys.
type difference struct {
	found map[string]bool
	// missing are to be marked, which only happens in a fleet, and lost to be dropped.
	missing, lost []string
}

func (n *Names) compare(ctx context.Context, tx *database.Tx, listing usage.Listing) (difference, error) {
	var (
		d, busy              = difference{found: hashNames(listing.Names)}, hashNames(listing.Busy)
		name                 string
		wasListed            bool
		claimedAt, missingAt int64
	)
	args := []any{listing.Tenant, parentOf(listing.Scope)}
	err := eachRow(ctx, tx, readScope, args, []any{&name, &wasListed, &claimedAt, &missingAt}, func() error {
		switch {
		case d.found[name]:
			if wasListed && missingAt == 0 {
				delete(d.found, name)
			}
		case busy[name]:
		case missingAt > 0:
			if missingAt <= listing.Asked.Add(-usage.Notice).UnixMilli() {
				d.lost = append(d.lost, name)
			}
		case !wasListed && claimedAt >= listing.Settled.Unix():
		case n.shared != nil:
			d.missing = append(d.missing, name)
		default:
			d.lost = append(d.lost, name)
		}
		return nil
	})
	return d, err
}

func hashNames(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[usage.NameKey(name)] = true
	}
	return set
}

// Forget drops a queue and its partitions. In a fleet it marks them as missing.
func (n *Names) Forget(ctx context.Context, tenant, queue string) error {
	return n.change(ctx, tenant, func(tx *database.Tx) error {
		if n.shared != nil {
			_, err := tx.ExecContext(ctx, markQueue, tenant, usage.NameKey(queue), n.shared.now().UnixMilli())
			return err
		}
		return drop(ctx, tx, tenant, "", []string{usage.NameKey(queue)})
	})
}

func drop(ctx context.Context, tx *database.Tx, tenant, parent string, hashes []string) error {
	var names, scopes [][]any
	for _, hash := range hashes {
		names = append(names, []any{tenant, parent, hash})
		if parent == "" {
			scopes = append(scopes, []any{tenant, hash})
		}
	}
	if err := tx.ExecEach(ctx, dropName, names); err != nil {
		return err
	}
	return tx.ExecEach(ctx, dropScope, scopes)
}

// Queues counts those of a tenant that its cap has seen.
func (n *Names) Queues(ctx context.Context, tenant string) (count int64, err error) {
	if err = n.db.QueryRowContext(ctx, countScope, tenant, "").Scan(&count); err != nil {
		return 0, fmt.Errorf("counting queues: %w", err)
	}
	return count, nil
}
