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
	// A reading starts every second. Where that would keep the broker busy for
	// more than a fifth of the time, they are up to three seconds apart.
	minPeriod, maxPeriod = time.Second, 3 * time.Second
	idleFactor           = 5
	// A reading is served for freshFor, and for twice the time that it took, so
	// that a large broker has the time to give the next.
	freshFor    = 5 * time.Second
	readTimeout = 15 * time.Second
	// firstWait is how long Open waits for the first reading.
	firstWait = 2 * time.Second
)

// Broker implements [topology.Broker]. It reads the whole topology at its own
// pace, whatever the number of callers, and adds its own writes at once.
type Broker struct {
	client  *Client
	current atomic.Pointer[reading]

	// turn lets one reading run at a time, and guards lastStart and lastErr.
	turn      chan struct{}
	lastStart time.Time
	lastErr   error

	// mu guards changes of current, and missed.
	mu sync.Mutex
	// missed are the writes since the latest reading began, which it may not show.
	missed []patch

	probes singleflight.Group
	// probeMark tells this node's aliveness queues from any other.
	probeMark string

	stop    context.CancelFunc
	polling sync.WaitGroup
}

type reading struct {
	snapshot *topology.Snapshot
	expires  time.Time
}

// patch adds a write to a snapshot, which may show it already.
type patch func(*topology.Snapshot) *topology.Snapshot

// Open follows a broker until Close. One that is down is only not ready yet.
func Open(ctx context.Context, client *Client) *Broker {
	b := &Broker{client: client, turn: make(chan struct{}, 1), probeMark: rand.Text()}
	tried := make(chan struct{})
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.polling.Go(func() { b.poll(ctx, sync.OnceFunc(func() { close(tried) })) })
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

// Snapshot returns the latest reading, unless it is too old or one has failed since.
func (b *Broker) Snapshot() (*topology.Snapshot, error) {
	if latest := b.current.Load(); latest != nil && time.Now().Before(latest.expires) {
		return latest.snapshot, nil
	}
	return nil, topology.ErrNotReady
}

func (b *Broker) poll(ctx context.Context, tried func()) {
	log := b.client.options.Log
	for failure := "none tried yet"; ctx.Err() == nil; {
		start, period := time.Now(), minPeriod
		switch err := b.refresh(ctx); {
		case err == nil:
			if failure != "" {
				log.InfoContext(ctx, "RabbitMQ is ready", "url", b.client.options.ManagementURL)
			}
			failure, period = "", min(max(idleFactor*time.Since(start), minPeriod), maxPeriod)
		case ctx.Err() == nil && failure != err.Error():
			failure = err.Error()
			log.ErrorContext(ctx, "cannot read from RabbitMQ; the management API answers 503 until it can", "error", err)
		}
		tried()
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(period))):
		}
	}
}

// refresh returns once a reading that began after the call has ended. Those who
// wait at the same time share one.
func (b *Broker) refresh(ctx context.Context) error {
	asked := time.Now()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !b.lastStart.After(asked) {
		b.lastStart = time.Now()
		b.lastErr = b.replace(ctx, b.lastStart)
	}
	return b.lastErr
}

func (b *Broker) replace(ctx context.Context, start time.Time) error {
	b.mu.Lock()
	b.missed = nil
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	snapshot, err := b.read(ctx)

	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.current.Store(nil)
		return err
	}
	for _, write := range b.missed {
		snapshot = write(snapshot)
	}
	if old := b.current.Load(); old != nil {
		snapshot = sharing(old.snapshot, snapshot)
	}
	b.current.Store(&reading{snapshot, start.Add(freshFor + 2*time.Since(start))})
	return nil
}

// show makes a write that the broker has confirmed part of every later snapshot.
func (b *Broker) show(write patch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.missed = append(b.missed, write)
	if old := b.current.Load(); old != nil {
		b.current.Store(&reading{write(old.snapshot), old.expires})
	}
}

// showAll is show for a write whose effects only the broker knows. If they
// cannot be read, there is no snapshot until they can.
func (b *Broker) showAll(ctx context.Context) { _ = b.refresh(context.WithoutCancel(ctx)) }
