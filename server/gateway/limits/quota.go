package limits

import (
	"context"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

// A rate forgets an error within seconds, but a quota keeps it for the month. So
// it has three sources: the fleet's counters, what each node last heard of them,
// and the usage that the nodes have stored.

const (
	// storing is how long the nodes of a fleet take to store what they have metered.
	storing        = 1250 * time.Millisecond
	recountTimeout = 2 * time.Second
)

// Usage is what the nodes of a fleet have metered and stored.
type Usage interface {
	// Published gives, by tenant, the messages stored in the month of now.
	Published(ctx context.Context, now time.Time) (map[string]int64, error)
}

// quota is what a node knows of a tenant's month in a fleet, beside the count itself.
type quota struct {
	// epoch, base and lapses are as they were when the count was heard.
	epoch, base int64
	lapses      uint64
	// stored is what the stored usage had when it was last read.
	stored int64
	// divided is the count whose remainder the nodes divide while they are apart.
	divided int64
	// reported is what the counters have been told of this node's part since.
	reported int64
}

// counted is how much of the month's use the fleet's counters have.
func (a *Account) counted() int64 {
	if a.share.counted.end != a.allowance.month.end {
		return 0
	}
	return a.share.counted.used
}

// quotaAt brings the account to the month of now.
func (a *Account) quotaAt(now time.Time) *quota {
	s := a.share
	if a.allowance.month.roll(now.Unix()); s.counted.end != a.allowance.month.end {
		s.counted, s.quota = month{end: a.allowance.month.end}, quota{epoch: s.quota.epoch, lapses: s.quota.lapses}
	}
	return &s.quota
}

// partOfQuota is the count up to which this node may go while it cannot hear the others.
func (a *Account) partOfQuota(limit int64, view *view, now time.Time) int64 {
	q := a.quotaAt(now)
	before := max(0, a.counted()-q.reported)
	return before + min(limit-before, view.part(max(0, limit-max(q.divided, q.stored))))
}

func (a *Account) pastQuotaCredit(fraction float64) bool {
	counted := a.counted()
	return over(a.allowance.month.used-counted, fraction, float64(max(0, a.share.plan.MonthlyMessages-counted)))
}

func (a *Account) reportQuota(lapses uint64, now time.Time) usage.MonthSpending {
	q := a.quotaAt(now)
	return usage.MonthSpending{
		End: a.allowance.month.end, Published: a.allowance.month.used - a.counted(), Late: q.lapses != lapses,
		Before: a.counted(), Base: q.base, Epoch: q.epoch, Stored: q.stored,
	}
}

// hearQuota takes the count that follows a report, keeping what was spent since.
// It returns nil if the month is over.
func (a *Account) hearQuota(sent *usage.MonthSpending, count, epoch int64) *quota {
	if a.allowance.month.end != sent.End {
		return nil
	}
	a.allowance.month.used += count - sent.Before - sent.Published
	q := &a.share.quota
	a.share.counted.used, q.epoch = count, epoch
	q.reported += sent.Published
	return q
}

// rejoinQuota makes the count as it stands the one to divide, should the counters be lost.
func (a *Account) rejoinQuota() {
	a.share.quota.divided, a.share.quota.reported = a.share.counted.used, 0
}

// recount reads the stored usage in the background, once it has all that was
// published until now. The channel closes after that, or after it has failed.
func (f *Fleet) recount(ctx context.Context) <-chan struct{} {
	done := make(chan struct{})
	f.running.Go(func() {
		defer close(done)
		select {
		case <-ctx.Done():
			return
		case <-time.After(storing):
		}
		ctx, cancel := context.WithTimeout(ctx, recountTimeout)
		defer cancel()
		now := f.cell.Now()
		published, err := f.usage.Published(ctx, now)
		if err != nil {
			f.cell.Log.Warn("quotas go by what this node last heard, without the stored usage", "error", err)
			return
		}
		var then month
		then.roll(now.Unix())
		for _, a := range f.all() {
			a.noteStored(month{used: published[a.tenant], end: then.end}, now)
		}
	})
	return done
}

func (a *Account) noteStored(stored month, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.quotaAt(now)
	if stored.end != a.allowance.month.end {
		return
	}
	if q.stored = max(q.stored, stored.used); q.stored > a.counted() {
		a.enqueue(laneLater)
	}
}
