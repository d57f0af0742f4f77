package limits

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

const (
	// tolerance is how far the fleet may pass a rate, a quota or a number of slots.
	tolerance = 0.1
	// heartbeat is the longest that anything stays unreported.
	heartbeat = time.Second
	// gathering is how long a report that nobody waits for collects accounts.
	gathering = 25 * time.Millisecond
	// reportTimeout is the longest that a request waits for counters that hang.
	reportTimeout = time.Second
	// reportSize bounds the accounts in one call, during which the counters serve nobody else.
	reportSize = 500
	// sweepSize is how many accounts each heartbeat reports in turn, so that the
	// node also follows the quotas of tenants that are idle here.
	sweepSize = 200
	// regrouping is how long a node that lost the counters keeps to its part
	// after they answer again, while the others come back with their slots.
	regrouping = 2*heartbeat + heartbeat/2
)

// Counters are the rates, quotas and slots that the nodes of a fleet share.
type Counters interface {
	// Exchange adds a report, which also shows that the node lives.
	Exchange(ctx context.Context, report usage.Report) (usage.Standing, error)
}

// An account waits for its report in one lane or both.
const (
	laneSoon = iota
	laneLater
	lanes
)

// Fleet keeps a cell's accounts in step with those of other nodes.
type Fleet struct {
	cell     *Cell
	counters Counters
	usage    Usage
	view     atomic.Pointer[view]

	mu       sync.Mutex // taken after an account's lock, never before
	accounts map[string]*Account
	ring     []*Account // only grows
	queued   [lanes][]*Account
	// reported is closed when the next report is over, and stays so once the fleet is left.
	reported chan struct{}

	gather, urge chan struct{}
	stop         context.CancelFunc
	// trusted fires when the node has gone by its known names for too long.
	trusted *time.Timer
	running sync.WaitGroup

	// The rest belongs to the goroutine that reports.
	contact
	doubt  doubt
	rounds uint64
	swept  int // a place in ring
	buffer []usage.Spending
}

// view is the fleet as this node last heard of it. It is never changed.
type view struct {
	usage.Standing
	// parked is what the counters have of this node's pops.
	parked int64
	// credit is the fraction of each limit that this node may spend unreported.
	credit float64
	// alone is set while the node keeps to its part of each limit.
	alone bool
	// recounted is set with alone, and closes once the stored usage has been tried for the quotas.
	recounted <-chan struct{}
}

func (v *view) recounting() bool {
	select {
	case <-v.recounted:
		return false
	default:
		return v.alone
	}
}

func newView(standing usage.Standing, parked int64) *view {
	standing.Tenants = nil
	// One more part goes to what a bucket refills while a report is on its way.
	return &view{Standing: standing, parked: parked, credit: tolerance / float64(standing.Nodes+1)}
}

// part divides a limit so that the parts of all nodes add up to it.
func (v *view) part(limit int64) int64 {
	if v.Rank < limit%v.Nodes {
		return limit/v.Nodes + 1
	}
	return limit / v.Nodes
}

// Join makes the cell's limits those of a fleet, until [Fleet.Close]. Call it
// before any account is opened.
func (c *Cell) Join(ctx context.Context, counters Counters, stored Usage) (*Fleet, error) {
	standing, err := counters.Exchange(ctx, usage.Report{Sequence: 1})
	if err != nil {
		return nil, err
	}
	f := &Fleet{
		cell: c, counters: counters, usage: stored, accounts: map[string]*Account{},
		contact:  contact{sequence: 1, answered: 1, epoch: standing.Epoch},
		reported: make(chan struct{}), gather: make(chan struct{}, 1), urge: make(chan struct{}, 1),
		trusted: time.NewTimer(usage.Trust),
	}
	f.view.Store(newView(standing, 0))
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.fleet = f
	f.running.Go(func() { f.run(ctx) })
	f.running.Go(func() { f.distrust(ctx) })
	return f, nil
}

// Close makes a last report.
func (f *Fleet) Close() {
	f.stop()
	f.running.Wait()
}

// Status gives the number of nodes last heard of, and whether this one keeps to
// its part of each limit because it has lost them.
func (f *Fleet) Status() (nodes int64, alone bool) {
	view := f.view.Load()
	return view.Nodes, view.alone
}

// Unlearn makes the node ask the store again about these queues, or about
// all. The store was asked for them at the given time. Call it several times a second.
func (f *Fleet) Unlearn(leaving []usage.Leaving, all bool, asked time.Time) {
	f.trusted.Reset(usage.Trust - time.Since(asked))
	if all {
		f.unlearnAll()
		return
	}
	for _, queue := range leaving {
		f.mu.Lock()
		a := f.accounts[queue.Tenant]
		f.mu.Unlock()
		if a != nil {
			a.unlearnLeaving(queue.QueueKey)
		}
	}
}

func (f *Fleet) unlearnAll() {
	for _, a := range f.all() {
		a.unlearnLeaving("")
	}
}

// distrust makes a node that hears of no deleted queues keep asking the broker,
// since the other nodes may be giving their places away.
func (f *Fleet) distrust(ctx context.Context) {
	defer f.trusted.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.trusted.C:
			f.trusted.Reset(usage.Trust)
			f.unlearnAll()
		}
	}
}

func (f *Fleet) enrol(a *Account) {
	stored := a.allowance.month
	a.share = &share{counted: stored, quota: quota{epoch: f.view.Load().Epoch, stored: stored.used}, queues: map[string]uint64{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.accounts[a.tenant], f.ring = a, append(f.ring, a)
}

func (f *Fleet) all() []*Account {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ring
}

func (f *Fleet) enqueue(a *Account, lane int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queued[lane] = append(f.queued[lane], a); lane == laneSoon && len(f.queued[lane]) == 1 {
		nudge(f.gather)
	}
}

// hurry has the next report made at once, and returns a channel that closes after it.
func (f *Fleet) hurry(a *Account) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queued[laneSoon] = append(f.queued[laneSoon], a)
	nudge(f.urge)
	return f.reported
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
