package rabbitmq

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/mqgate/mqgate/domain/topology"
)

const (
	// wantedFor is how long a list is kept fresh after someone has asked for it.
	wantedFor = time.Minute
	// firstWait is how long Open waits for the first reading.
	firstWait = 2 * time.Second
)

// Broker implements [topology.Broker]. It reads at its own pace, whatever the
// number of callers, and adds its own writes at once.
//
// Listing queues and bindings is hard work for RabbitMQ, so only the vhosts are
// read all the time. They also tell whether the broker is there.
type Broker struct {
	client        *Client
	vhosts, lists feed
	// asked has, for each depth, when it was last asked for, as the time since opened.
	asked   [topology.Whole + 1]atomic.Int64
	opened  time.Time
	lookups lookups

	probes singleflight.Group
	// probeMark tells this node's aliveness queues from any other.
	probeMark string

	stop    context.CancelFunc
	polling sync.WaitGroup
}

// Open follows a broker until Close. One that is down is only not ready yet.
func Open(ctx context.Context, client *Client) *Broker {
	b := &Broker{client: client, opened: time.Now(), probeMark: rand.Text()}
	// A caller waits for lists that are late, but late vhosts mean a 503.
	b.vhosts = feed{read: b.readVhosts, report: b.reportVhosts, maxAge: freshFor / 2, turn: make(chan struct{}, 1)}
	b.lists = feed{read: b.readWanted, report: b.reportLists, maxAge: freshFor, turn: make(chan struct{}, 1)}
	tried := make(chan struct{})
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.polling.Go(func() { b.vhosts.follow(ctx, sync.OnceFunc(func() { close(tried) })) })
	b.polling.Go(func() { b.lists.follow(ctx, func() {}) })
	select {
	case <-tried:
	case <-time.After(firstWait):
	}
	return b
}

// Close stops following the broker.
func (b *Broker) Close() {
	b.stop()
	b.polling.Wait()
}

func (b *Broker) reportVhosts(err error) {
	if options := b.client.options; err != nil {
		options.Log.Error("cannot read from RabbitMQ; the management API answers 503 until it can", "error", err)
	} else {
		options.Log.Info("RabbitMQ is ready", "url", options.ManagementURL)
	}
}

func (b *Broker) reportLists(err error) {
	if err != nil {
		b.client.options.Log.Error("cannot read RabbitMQ's lists; the management API answers 503 until it can", "error", err)
	}
}

// Snapshot returns the latest reading. It waits for one only if nobody has
// lately asked for that depth.
func (b *Broker) Snapshot(depth topology.Depth) (*topology.Snapshot, error) {
	now := time.Now()
	vhosts := b.vhosts.fresh(topology.Vhosts, now)
	if vhosts == nil || b.lists.failing.Load() {
		return nil, topology.ErrNotReady
	}
	b.want(depth, now)
	// Lists have their own vhosts. Those come first, so that two replies in a row agree.
	if lists := b.lists.fresh(depth, now); lists != nil {
		return lists, nil
	}
	if depth == topology.Vhosts {
		return vhosts, nil
	}
	ctx, cancel := b.whileReady()
	defer cancel()
	if lists := b.lists.await(ctx, depth); lists != nil {
		return lists, nil
	}
	return nil, topology.ErrNotReady
}

func (b *Broker) want(depth topology.Depth, now time.Time) {
	if depth > topology.Vhosts {
		b.asked[depth].Store(int64(now.Sub(b.opened)))
	}
}

// wanted is the deepest that anyone has lately asked for.
func (b *Broker) wanted() topology.Depth {
	for depth := topology.Whole; depth > topology.Vhosts; depth-- {
		if asked := time.Duration(b.asked[depth].Load()); asked > 0 && time.Since(b.opened)-asked < wantedFor {
			return depth
		}
	}
	return topology.Vhosts
}

// whileReady returns a context that ends when the broker turns out to be down or to hang.
func (b *Broker) whileReady() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*readTimeout)
	go func() {
		defer cancel()
		for b.vhosts.fresh(topology.Vhosts, time.Now()) != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(minPeriod / 4):
			}
		}
	}()
	return ctx, cancel
}

// toPatch returns the snapshot that a write must show in. It fails if there is none.
func (b *Broker) toPatch() (*topology.Snapshot, error) {
	if b.wanted() == topology.Vhosts {
		return nil, topology.ErrNotReady
	}
	return b.Snapshot(topology.Whole)
}

// show makes a write to a queue, exchange or binding part of every later read.
func (b *Broker) show(write patch) {
	b.lookups.forget()
	b.lists.show(write)
}

// showAll is show for a write whose effects only the broker knows. If they
// cannot be read, there is no snapshot until they can.
func (b *Broker) showAll(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	b.lookups.forget()
	_, _ = b.vhosts.refresh(ctx), b.lists.refresh(ctx)
}
