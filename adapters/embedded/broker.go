// Package embedded is a broker that keeps topology in the node's database and
// checks it as RabbitMQ does. It speaks no AMQP, so its queues are always empty.
package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/domain/topology"
)

const (
	// pollInterval is how soon a change by another node on the same database shows.
	pollInterval = 500 * time.Millisecond
	// refreshTimeout stops a database that hangs from holding up writes for good.
	refreshTimeout = 30 * time.Second
	// probeTimeout is for reading the revision alone.
	probeTimeout = 3 * time.Second
)

// Broker implements [topology.Broker].
type Broker struct {
	db       *sql.DB
	snapshot atomic.Pointer[topology.Snapshot]
	probes   probeQueues

	// mu puts this node's changes and reloads in a line. Only they write revision.
	mu       sync.Mutex
	revision atomic.Int64
	// failing lasts from a poll that failed to one that did not.
	failing atomic.Bool

	stop    context.CancelFunc
	polling sync.WaitGroup
}

// Open loads the topology from a migrated database, which the caller closes
// after the broker.
func Open(ctx context.Context, db *sql.DB, log *slog.Logger) (*Broker, error) {
	b := &Broker{db: db}
	if err := b.refresh(ctx); err != nil {
		return nil, fmt.Errorf("loading the topology: %w", err)
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.polling.Go(func() { b.poll(ctx, log) })
	return b, nil
}

// Close stops following the database.
func (b *Broker) Close() {
	b.stop()
	b.polling.Wait()
}

// Snapshot returns the whole topology as it was last read or written.
func (b *Broker) Snapshot(topology.Depth) (*topology.Snapshot, error) { return b.snapshot.Load(), nil }

// Queue returns a queue of the snapshot, or nil.
func (b *Broker) Queue(vhost, name string) (*topology.Queue, error) {
	return b.snapshot.Load().Queue(vhost, name), nil
}

// Health passes every check for as long as the database answers.
func (b *Broker) Health(ctx context.Context, _ topology.HealthCheck) error {
	if _, err := readRevision(ctx, b.db); err != nil {
		return errors.New("the topology's database does not answer")
	}
	return nil
}

func (b *Broker) poll(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := b.refresh(ctx)
		if was := b.failing.Swap(err != nil); err != nil && !was && ctx.Err() == nil {
			log.ErrorContext(ctx, "cannot read the topology; serving the last one", "error", err)
		}
	}
}

func (b *Broker) refresh(ctx context.Context) error {
	if revision, err := readRevision(ctx, b.db); err != nil || revision == b.revision.Load() {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	return database.Write(ctx, b.db, func(tx *database.Tx) error { return b.catchUp(ctx, tx) })
}

// catchUp takes the writers' lock for the rest of tx, and loads the topology if
// another node has changed it.
func (b *Broker) catchUp(ctx context.Context, tx *database.Tx) error {
	revision, err := lockRevision(ctx, tx)
	if err != nil || revision == b.revision.Load() {
		return err
	}
	objects, err := load(ctx, tx.Tx)
	if err != nil {
		return err
	}
	b.revision.Store(revision)
	b.snapshot.Store(topology.NewSnapshot(cluster(), objects))
	return nil
}

// errUnchanged rolls back a transaction that has nothing to write.
var errUnchanged = errors.New("unchanged")

// apply lets plan describe a change to the newest topology, and then makes all
// of it durable and visible, or none.
func (b *Broker) apply(ctx context.Context, plan func(*change) error) error {
	if b.failing.Load() {
		// Do not line up for a database that hangs.
		if _, err := readRevision(ctx, b.db); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var c *change
	var revision int64
	err := database.Write(ctx, b.db, func(tx *database.Tx) (err error) {
		if err := b.catchUp(ctx, tx); err != nil {
			return err
		}
		c = newChange(b.snapshot.Load())
		if err := plan(c); err != nil {
			return err
		}
		if c.empty() {
			return errUnchanged
		}
		if err = save(ctx, tx, c.added.objects(), c.removed.objects()); err == nil {
			revision, err = lockRevision(ctx, tx)
		}
		return err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	b.revision.Store(revision)
	b.snapshot.Store(c.before.With(c.added.objects(), c.removed.objects()))
	return nil
}

// Declare applies all objects in one transaction.
func (b *Broker) Declare(ctx context.Context, objects topology.Objects) (results topology.Results, err error) {
	err = b.apply(ctx, func(c *change) error {
		results.Vhosts = each(objects.Vhosts, c.declareVhost)
		results.Exchanges = each(objects.Exchanges, c.declareExchange)
		results.Queues = each(objects.Queues, c.declareQueue)
		results.Bindings = each(objects.Bindings, c.bind)
		return nil
	})
	if err != nil {
		return topology.Results{}, err
	}
	return results, nil
}

func each[T any](objects []*T, declare func(T) (created bool, err error)) []topology.Result {
	results := make([]topology.Result, len(objects))
	for i, object := range objects {
		results[i].Created, results[i].Err = declare(*object)
	}
	return results
}

// DeleteVhost removes a vhost with everything in it.
func (b *Broker) DeleteVhost(ctx context.Context, name string) error {
	return b.apply(ctx, func(c *change) error { return c.deleteVhost(name) })
}

// DeleteExchange removes an exchange with its bindings.
func (b *Broker) DeleteExchange(ctx context.Context, vhost, name string, only topology.Conditions) error {
	return b.apply(ctx, func(c *change) error { return c.deleteExchange(vhost, name, only) })
}

// DeleteQueue removes a queue with its bindings.
func (b *Broker) DeleteQueue(ctx context.Context, vhost, name string, only topology.Conditions) error {
	return b.apply(ctx, func(c *change) error { return c.deleteQueue(vhost, name, only) })
}

// Unbind removes a binding.
func (b *Broker) Unbind(ctx context.Context, binding *topology.Binding) error {
	return b.apply(ctx, func(c *change) error { return c.unbind(binding) })
}

// Purge only checks that the queue exists and can be purged, since it is empty.
func (b *Broker) Purge(_ context.Context, vhost, name string) error {
	switch queue := b.snapshot.Load().Queue(vhost, name); {
	case queue == nil:
		return missing(topology.NotFound, topology.KindQueue, vhost, name)
	case queue.Type == topology.Stream:
		return topology.Invalid.Errorf("queue.purge not supported by stream queues %s", topology.Describe(topology.KindQueue, vhost, name))
	}
	return nil
}
