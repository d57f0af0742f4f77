package node

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/adapters/valkey"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/metrics"
)

const (
	// pollPeriod is how soon a node hears of another's revocations and deleted queues.
	pollPeriod = 250 * time.Millisecond
	// With pollPeriod it is under usage.Trust, so that no request for a known queue waits for a database that hangs.
	pollTimeout = 2 * time.Second
	joinTimeout = 10 * time.Second

	// Usage shows on every node within two seconds. The journal then grows fast, and is folded often.
	fleetFlushPeriod = time.Second
	fleetFoldPeriod  = time.Minute
)

// cluster is a node's part in a fleet.
type cluster struct {
	db       *sql.DB
	counters *valkey.Counters
	// fleet is nil unless the gateway is enabled.
	fleet *limits.Fleet
	// poll reads what other nodes have stored.
	poll func(context.Context) error

	failing     atomic.Bool
	failedPolls atomic.Uint64
}

// openCluster connects to both stores, so that a wrong URL stops the start.
func (n *Node) openCluster() error {
	if !n.settings.Cluster.Enabled() {
		return nil
	}
	db, err := n.database()
	if err != nil {
		return err
	}
	counters, err := valkey.Open(n.settings.Cluster.ValkeyURL.Reveal())
	if err != nil {
		return fmt.Errorf("cluster.valkey_url: %w", err)
	}
	n.onStop(func() error { counters.Close(); return nil })
	n.cluster = &cluster{db: db, counters: counters, poll: db.PingContext}
	return nil
}

// joinFleet makes the gateway share its limits, names and revocations.
func (n *Node) joinFleet(ctx context.Context, names *ledger.Names, revocations *ledger.Revocations) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	fleet, err := n.gateway.Join(ctx, n.cluster.counters, ledger.NewUsage(n.cluster.db))
	if err != nil {
		return fmt.Errorf("cluster.valkey_url: %w", err)
	}
	n.onStop(func() error { fleet.Close(); return nil })
	n.cluster.fleet = fleet
	n.cluster.poll = func(ctx context.Context) error {
		// The names come last, and in any case, so that they notice a hang in the first poll that meets it.
		unread, asked := revocations.Refresh(ctx), time.Now()
		leaving, all, err := names.Poll(ctx)
		if err == nil {
			fleet.Unlearn(leaving, all, asked)
		}
		return cmp.Or(unread, err)
	}
	return nil
}

func (n *Node) followCluster(ctx context.Context) {
	c := n.cluster
	if c == nil {
		return
	}
	n.inBackground(ctx, func(ctx context.Context) {
		ticker := time.NewTicker(pollPeriod)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			attempt, cancel := context.WithTimeout(ctx, pollTimeout)
			err := c.poll(attempt)
			if cancel(); ctx.Err() == nil {
				n.notePoll(err)
			}
		}
	})
}

func (n *Node) notePoll(err error) {
	if err != nil {
		n.cluster.failedPolls.Add(1)
	}
	switch was := n.cluster.failing.Swap(err != nil); {
	case err != nil && !was:
		n.log.Error("PostgreSQL does not answer; what needs a new durable fact gets 503", "error", err)
	case err == nil && was:
		n.log.Info("PostgreSQL is back")
	}
}

// inBackground runs work until the node stops, which ends its context and waits for it.
func (n *Node) inBackground(ctx context.Context, work func(context.Context)) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	n.onStop(func() error {
		stop()
		running.Wait()
		return nil
	})
}

func (c *cluster) metrics() (status metrics.Fleet) {
	if c == nil {
		return status
	}
	if c.fleet != nil {
		status.Nodes, status.Alone = c.fleet.Status()
	}
	status.ValkeyCalls, status.ValkeyErrors = c.counters.Calls()
	pool := c.db.Stats()
	status.PostgresFailing, status.PostgresErrors = c.failing.Load(), c.failedPolls.Load()
	status.PostgresBusy, status.PostgresWaits = pool.InUse, uint64(pool.WaitCount)
	return status
}
