package rabbitmq

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/domain/topology"
)

const (
	// Readings start a second apart. Where that would keep the broker busy for more
	// than a tenth of the time, they are as far apart as the feed's maxAge allows.
	minPeriod  = time.Second
	idleFactor = 10
	// A reading is served for freshFor, and for twice the time that it took, so
	// that a large broker has the time to give the next.
	freshFor    = 5 * time.Second
	readTimeout = 15 * time.Second
)

// feed is a series of readings of the broker, with this node's writes added.
type feed struct {
	// read returns nil if there is nothing that it needs to read.
	read func(context.Context) (*topology.Snapshot, topology.Depth, error)
	// report is told of the first result, and then whenever it turns out otherwise.
	report func(error)
	// maxAge is how old a reading may be by the time that the next has come.
	maxAge  time.Duration
	current atomic.Pointer[reading]
	// failing lasts from a reading that failed to one that did not.
	failing atomic.Bool

	// turn lets one reading run at a time, and guards last.
	turn chan struct{}
	last attempt

	// mu guards changes of current, and missed.
	mu sync.Mutex
	// missed are the writes since the latest reading began, which it may not show.
	missed []patch
}

type reading struct {
	snapshot *topology.Snapshot
	depth    topology.Depth
	expires  time.Time
}

type attempt struct {
	start time.Time
	// next is when the one after it is due.
	next time.Time
	err  error
}

// patch adds a write to a snapshot, which may show it already.
type patch func(*topology.Snapshot) *topology.Snapshot

// fresh returns the latest reading, or nil if it is too shallow, too old, or one has failed since.
func (f *feed) fresh(depth topology.Depth, now time.Time) *topology.Snapshot {
	if latest := f.current.Load(); latest != nil && latest.depth >= depth && now.Before(latest.expires) {
		return latest.snapshot
	}
	return nil
}

// follow takes each reading when it is due, until ctx ends. It calls tried after each.
func (f *feed) follow(ctx context.Context, tried func()) {
	for ctx.Err() == nil {
		last := f.readUnless(ctx, func(last attempt) bool { return time.Now().Before(last.next) })
		tried()
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(last.next)):
		}
	}
}

// refresh returns once a reading that began after the call has ended. Those who
// wait at the same time share one.
func (f *feed) refresh(ctx context.Context) error {
	asked := time.Now()
	return f.readUnless(ctx, func(last attempt) bool { return last.start.After(asked) }).err
}

// await returns a fresh reading, and takes one if none is. After a failure it
// keeps to the feed's pace, so that callers do not hammer a broker in trouble.
func (f *feed) await(ctx context.Context, depth topology.Depth) *topology.Snapshot {
	f.readUnless(ctx, func(last attempt) bool {
		return f.fresh(depth, time.Now()) != nil || last.err != nil && time.Now().Before(last.next)
	})
	return f.fresh(depth, time.Now())
}

// readUnless waits for its turn, and takes a reading unless the last one will do.
func (f *feed) readUnless(ctx context.Context, willDo func(last attempt) bool) attempt {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return attempt{err: ctx.Err()}
	}
	if willDo(f.last) {
		return f.last
	}
	before, start := f.last, time.Now()
	err := f.replace(ctx, start)
	took := time.Since(start)
	period := max(min(idleFactor*took, f.maxAge-took), minPeriod)
	if err != nil {
		period = took + minPeriod
	}
	f.last = attempt{start, start.Add(period), err}
	if ctx.Err() == nil && (before.start.IsZero() || errorText(before.err) != errorText(err)) {
		f.report(err)
	}
	return f.last
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (f *feed) replace(ctx context.Context, start time.Time) error {
	f.mu.Lock()
	f.missed = nil
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	snapshot, depth, err := f.read(ctx)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.failing.Store(err != nil)
	if err != nil || snapshot == nil {
		f.current.Store(nil)
		return err
	}
	for _, write := range f.missed {
		snapshot = write(snapshot)
	}
	if old := f.current.Load(); old != nil {
		snapshot = sharing(old.snapshot, snapshot)
	}
	f.current.Store(&reading{snapshot, depth, start.Add(freshFor + 2*time.Since(start))})
	return nil
}

// show makes a write that the broker has confirmed part of every later snapshot.
func (f *feed) show(write patch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.missed = append(f.missed, write)
	if old := f.current.Load(); old != nil {
		f.current.Store(&reading{write(old.snapshot), old.depth, old.expires})
	}
}
