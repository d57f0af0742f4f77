package limits

import (
	"context"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

// contact is how a node's reports have fared.
type contact struct {
	// sequence is the last report, and answered the last that got an answer, in epoch.
	sequence, answered, epoch int64
	failing                   bool
	// lapses counts how often reports began to fail.
	lapses uint64
	// rejoin is when the other nodes have had time to come back too.
	rejoin time.Time
}

func (c *contact) lost(now time.Time) bool { return c.failing || now.Before(c.rejoin) }

// doubt is a report that got no answer, and may have been counted all the same.
type doubt struct {
	accounts []*Account
	report   usage.Report
}

func (f *Fleet) run(ctx context.Context) {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	var gathered <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			f.round(ctx, true)
			f.mu.Lock()
			defer f.mu.Unlock()
			close(f.reported)
			return
		case <-f.gather:
			gathered = time.After(gathering)
		case <-gathered:
			f.round(ctx, false)
		case <-f.urge:
			f.round(ctx, false)
		case <-beat.C:
			f.round(ctx, true)
		}
	}
}

// round reports the accounts that are due, and lets the requests that wait for them go on.
func (f *Fleet) round(ctx context.Context, beat bool) {
	f.mu.Lock()
	due, reported := f.queued[laneSoon], f.reported
	f.queued[laneSoon], f.reported = nil, make(chan struct{})
	if beat {
		due, f.queued[laneLater] = append(due, f.queued[laneLater]...), nil
		for range min(len(f.ring), sweepSize) {
			f.swept = (f.swept + 1) % len(f.ring)
			due = append(due, f.ring[f.swept])
		}
	}
	f.mu.Unlock()
	defer close(reported)

	f.rounds++
	due = f.dequeue(due, beat)
	switch {
	case f.failing && !beat, len(due) == 0 && !beat:
		return
	case f.failing:
		// An empty report comes first. It shuts out those that are still on their way, and its answer says which arrived.
		if !f.exchange(ctx, nil) {
			return
		}
	}
	if beat && f.view.Load().alone {
		due = f.inUse()
	}
	for first := true; first || len(due) > 0; first = false {
		size := min(len(due), reportSize)
		if !f.exchange(ctx, due[:size]) {
			return
		}
		due = due[size:]
	}
}

// dequeue takes the accounts out of their lanes, and returns each once.
func (f *Fleet) dequeue(accounts []*Account, beat bool) []*Account {
	distinct := accounts[:0]
	for _, a := range accounts {
		a.mu.Lock()
		s := a.share
		if s.round != f.rounds {
			distinct = append(distinct, a)
		}
		s.round, s.queued[laneSoon], s.queued[laneLater] = f.rounds, false, s.queued[laneLater] && !beat
		a.mu.Unlock()
	}
	return distinct
}

// inUse gives every account that has had a request or has a count, for counters that may have lost them.
func (f *Fleet) inUse() (used []*Account) {
	for _, a := range f.all() {
		a.mu.Lock()
		if a.share.plan != nil || a.allowance.month.used > 0 || a.share.quota.stored > 0 {
			used = append(used, a)
		}
		a.mu.Unlock()
	}
	return used
}

func (f *Fleet) exchange(ctx context.Context, accounts []*Account) (ok bool) {
	view, now := f.view.Load(), f.cell.Now()
	f.buffer = f.buffer[:0]
	for _, a := range accounts {
		f.buffer = append(f.buffer, a.report(view, f.lapses, now))
	}
	f.sequence++
	report := usage.Report{Sequence: f.sequence, Answered: f.answered, Epoch: f.epoch, Parked: f.cell.Parked(), Tenants: f.buffer}
	if report.Parked < view.parked { // as for an account's
		freed := *view
		freed.parked = report.Parked
		f.view.Store(&freed)
		report.Parked = max(report.Parked, f.cell.Parked()) // with those that came before the store
	}
	attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	standing, err := f.counters.Exchange(attempt, report)

	if now = f.cell.Now(); err != nil || standing.Stranger {
		f.rejoin = now.Add(regrouping)
	}
	if err != nil {
		f.noteFailure(accounts, report)
	} else {
		f.noteAnswer(accounts, report, &standing, now)
	}
	switch lost := f.lost(now); {
	case lost && !view.alone:
		alone := *view
		alone.alone, alone.recounted = true, f.recount(ctx)
		f.view.Store(&alone)
		f.cell.Log.Error("the fleet's counters are lost; this node keeps to its part of each limit", "nodes", view.Nodes, "error", err)
	case !lost:
		if view.alone {
			f.leaveParts()
			f.recount(ctx) // for what nodes published that have not come back
			f.cell.Log.Info("the fleet's counters are back", "nodes", standing.Nodes)
		}
		f.view.Store(newView(standing, report.Parked))
	}
	return err == nil
}

func (f *Fleet) noteFailure(accounts []*Account, report usage.Report) {
	for _, a := range accounts {
		a.unanswered()
	}
	if len(accounts) > 0 {
		f.doubt, f.buffer = doubt{accounts, report}, nil
	}
	if !f.failing {
		f.failing, f.lapses = true, f.lapses+1
	}
}

func (f *Fleet) noteAnswer(accounts []*Account, report usage.Report, standing *usage.Standing, now time.Time) {
	f.failing, f.answered, f.epoch = false, report.Sequence, standing.Epoch
	if standing.Counted == f.doubt.report.Sequence {
		for i, a := range f.doubt.accounts {
			a.arrived(&f.doubt.report.Tenants[i].Month, standing.CountedIn)
		}
	}
	f.doubt = doubt{}
	for i, a := range accounts {
		a.answer(&report.Tenants[i], &standing.Tenants[i], &f.contact, now)
	}
}

// leaveParts drops the tokens that came out of this node's own part, and ends its part of each quota.
func (f *Fleet) leaveParts() {
	for _, a := range f.all() {
		a.mu.Lock()
		a.share.unconfirmed = tokens{}
		a.rejoinQuota()
		a.mu.Unlock()
	}
}
