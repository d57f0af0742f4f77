package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/usage"
)

// In a fleet a name leaves in two steps, since other nodes let requests for it
// through from memory, and each of those can create it again. It is first
// marked as missing, which they hear of. A listing that is asked for after
// [usage.Notice], and still lacks it, drops it. A claim or a listing that has it lifts the mark.

// recall is how far back a poll reads marks.
const recall = 10 * time.Second

var errDown = errors.New("the fleet's database does not answer")

// sharing is what [Names] adds for a fleet.
type sharing struct {
	now func() time.Time
	// down lasts from a poll that failed to one that did not. Changes then fail at once.
	down atomic.Bool
	// lapsed is set when a listing could not be stored, or a poll failed: the
	// database may come back without names that this node knows.
	lapsed atomic.Bool

	// The rest belongs to Poll.
	polled time.Time
	heard  map[mark]bool
}

type mark struct {
	usage.Leaving
	at int64
}

// NewSharedNames returns the names in a database that other nodes use too.
// Call [Names.Poll] several times a second.
func NewSharedNames(db *sql.DB, now func() time.Time) *Names {
	return &Names{db: db, shared: &sharing{now: now, polled: now()}}
}

const (
	markName  = `UPDATE capped_names SET missing_at = $4 WHERE tenant = $1 AND parent = $2 AND name = $3`
	markQueue = `UPDATE capped_names SET missing_at = $3 WHERE tenant = $1 AND (parent = $2 OR (parent = '' AND name = $2))`
	lastMark  = `SELECT coalesce(max(missing_at), 0) FROM capped_names WHERE tenant = $1 AND parent = $2`
	readMarks = `SELECT DISTINCT tenant, CASE WHEN parent = '' THEN name ELSE parent END, missing_at
		FROM capped_names WHERE missing_at > 0 AND missing_at > $1`
)

func (s *sharing) mark(ctx context.Context, tx *database.Tx, tenant, parent string, keys []string) error {
	var names [][]any
	for _, key := range keys {
		names = append(names, []any{tenant, parent, key, s.now().UnixMilli()})
	}
	return tx.ExecEach(ctx, markName, names)
}

// noteRoom tells a refused claim when the marked names of its scope can be dropped.
func noteRoom(ctx context.Context, tx *database.Tx, c *usage.Claim) error {
	var last int64
	err := tx.QueryRowContext(ctx, lastMark, c.Tenant, parentOf(c.Scope)).Scan(&last)
	if last > 0 {
		c.RoomAt = time.UnixMilli(last).Add(usage.Notice)
	}
	return err
}

// Poll returns the queues that have been marked as missing, whole or in part,
// since the last call. This node must stop taking them for counted. If all is
// set it may have missed some, and that goes for every queue.
func (n *Names) Poll(ctx context.Context) (leaving []usage.Leaving, all bool, err error) {
	s := n.shared
	began, heard := s.now(), map[mark]bool{}
	var m mark
	err = eachRow(ctx, n.db, readMarks, []any{began.Add(-recall).UnixMilli()}, []any{&m.Tenant, &m.QueueKey, &m.at}, func() error {
		if heard[m] = true; !s.heard[m] {
			leaving = append(leaving, m.Leaving)
		}
		return nil
	})
	if s.down.Store(err != nil); err != nil {
		s.lapsed.Store(true)
		return nil, false, fmt.Errorf("reading deleted queues: %w", err)
	}
	all = s.lapsed.Swap(false) || s.now().Sub(s.polled) > usage.Trust
	s.polled, s.heard = began, heard
	return leaving, all, nil
}
