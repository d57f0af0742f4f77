// Package watch tells when files have changed and settled.
//
// It compares what stat says, through any symbolic links, so it does not matter
// how a change was made: in place, by rename, by a swapped link, or on another
// host. On Linux, inotify adds when to look, and which files a writer still has open.
package watch

import (
	"context"
	"sync"
	"time"
)

// Set is what to watch. None of it needs to exist yet.
type Set struct {
	Files []string
	// Globs are patterns of [path/filepath.Glob].
	Globs []string
	// Trees are folders, with all below them.
	//
	// In globs and trees, names that start with a dot do not count.
	Trees []string
}

const (
	tick = 100 * time.Millisecond
	// quietFor is how long files must stay the same to count as settled.
	quietFor = 300 * time.Millisecond
	// busyFor ends the wait for quiet, so that a stream of edits cannot hold back a revocation.
	busyFor = time.Second
	// pollEvery is how often to look without a hint.
	pollEvery = time.Second
)

// Watcher watches a [Set] until it is closed.
type Watcher struct {
	changes chan Change
	stop    context.CancelFunc
	stopped chan struct{}

	mu       sync.Mutex // guards all below
	set      Set
	notifier *notifier
	// reported is the state at the last signal; latest is that at the last look.
	reported, latest snapshot
	// pendingSince is zero while there is nothing to report.
	pendingSince, changedAt, nextPoll time.Time
}

// Change is a signal to load the files again.
type Change struct {
	watcher *Watcher
	set     Set
	state   snapshot
}

// Start watches a set from its present state on. The caller must close the watcher.
func Start(set Set) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{changes: make(chan Change, 1), stop: stop, stopped: make(chan struct{}), set: set, notifier: newNotifier()}
	w.reported = w.notifier.stamp(scan(set))
	w.latest = w.reported
	go w.run(ctx)
	return w
}

// Changes delivers a signal within two seconds of a change. Signals that nobody
// has taken yet merge into one.
func (w *Watcher) Changes() <-chan Change { return w.changes }

// Watch replaces the set. If that brings in other files, a signal follows,
// since they may have changed after the caller read them.
func (w *Watcher) Watch(set Set) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.set, w.nextPoll = set, time.Time{}
}

// Prompt asks for a signal even if nothing seems changed. It too waits until the files have settled.
func (w *Watcher) Prompt() {
	w.mu.Lock()
	if w.pendingSince.IsZero() {
		w.pendingSince = time.Now()
	}
	w.mu.Unlock()
	w.look()
}

// Close stops the watcher and waits for it.
func (w *Watcher) Close() {
	w.stop()
	<-w.stopped
}

// Current reports whether the files are still as they were at the signal. Ask
// after reading them: if not, what was read may be half-written, and is best
// dropped. Another signal is sure to follow then.
func (c Change) Current() bool {
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nextPoll = time.Time{}
	w.notifier.drain()
	if w.notifier.stamp(scan(c.set)).equal(c.state) {
		return true
	}
	w.pendingSince = time.Now()
	return false
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.stopped)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.look()
		case <-ctx.Done():
			w.mu.Lock()
			defer w.mu.Unlock()
			w.notifier.close()
			return
		}
	}
}

func (w *Watcher) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if hinted := w.notifier.drain(); !hinted && w.pendingSince.IsZero() && now.Before(w.nextPoll) {
		return
	}
	state := w.notifier.stamp(scan(w.set))
	w.nextPoll = now.Add(w.notifier.pollInterval(time.Since(now)))
	if !state.equal(w.latest) {
		w.changedAt = now
	}
	vanished := len(state.files) < len(w.latest.files)
	w.latest = state
	if w.pendingSince.IsZero() {
		if state.equal(w.reported) {
			return
		}
		w.pendingSince = now
	}
	// A file that has just gone may be in the middle of being replaced.
	settled := now.Sub(w.changedAt) >= quietFor || now.Sub(w.pendingSince) >= busyFor && !vanished
	if settled && !w.notifier.writing(state) {
		w.signal(state)
	}
}

func (w *Watcher) signal(state snapshot) {
	w.reported, w.pendingSince = state, time.Time{}
	select {
	case <-w.changes:
	default:
	}
	w.changes <- Change{watcher: w, set: w.set, state: state}
}
