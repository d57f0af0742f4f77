package limits

import (
	"context"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

func (f *Fleet) run(ctx context.Context) {
	defer close(f.stopped)
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	var gathered <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			f.round(true)
			f.mu.Lock()
			defer f.mu.Unlock()
			close(f.answered)
			return
		case <-f.gather:
			gathered = time.After(gathering)
		case <-gathered:
			f.round(false)
		case <-f.urge:
			f.round(false)
		case <-beat.C:
			f.round(true)
		}
	}
}

// round reports the accounts that are due, and lets the requests that wait for them go on.
func (f *Fleet) round(beat bool) {
	f.mu.Lock()
	due, answered := f.queued[laneSoon], f.answered
	f.queued[laneSoon], f.answered = nil, make(chan struct{})
	if beat {
		due, f.queued[laneLater] = append(due, f.queued[laneLater]...), nil
	}
	f.mu.Unlock()
	defer close(answered)

	f.rounds++
	due = f.dequeue(due, beat)
	switch {
	case f.failing && !beat, len(due) == 0 && !beat:
		return
	case f.failing:
		// An empty report comes first, since counters that hang may still count what they are sent.
		if !f.exchange(nil) {
			return
		}
	}
	if beat && f.view.Load().alone {
		due = f.inUse()
	}
	for first := true; first || len(due) > 0; first = false {
		size := min(len(due), reportSize)
		if !f.exchange(due[:size]) {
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

// inUse gives every account that has had a request, for counters that may have lost them.
func (f *Fleet) inUse() (used []*Account) {
	for _, a := range f.all() {
		a.mu.Lock()
		if a.share.plan != nil {
			used = append(used, a)
		}
		a.mu.Unlock()
	}
	return used
}

func (f *Fleet) exchange(accounts []*Account) (ok bool) {
	view, now := f.view.Load(), f.cell.Now()
	f.buffer = f.buffer[:0]
	for _, a := range accounts {
		f.buffer = append(f.buffer, a.report(view, now))
	}
	report := usage.Report{Parked: f.cell.Parked(), Tenants: f.buffer}
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	standing, err := f.counters.Exchange(ctx, report)

	now = f.cell.Now()
	for i, a := range accounts {
		if err != nil {
			a.answer(&report.Tenants[i], nil, now)
		} else {
			a.answer(&report.Tenants[i], &standing.Tenants[i], now)
		}
	}
	f.failing = err != nil
	if f.failing || standing.Stranger {
		f.rejoin = now.Add(regrouping)
	}
	switch lost := f.failing || now.Before(f.rejoin); {
	case lost && !view.alone:
		alone := *view
		alone.alone = true
		f.view.Store(&alone)
		f.cell.Log.Error("the fleet's counters are lost; this node keeps to its part of each limit", "nodes", view.Nodes, "error", err)
	case !lost:
		if view.alone {
			f.forgetSpending()
			f.cell.Log.Info("the fleet's counters are back", "nodes", standing.Nodes)
		}
		f.view.Store(newView(standing, report.Parked))
	}
	return err == nil
}

// forgetSpending drops the tokens that came out of this node's own part.
func (f *Fleet) forgetSpending() {
	for _, a := range f.all() {
		a.mu.Lock()
		a.share.spent = tokens{}
		a.mu.Unlock()
	}
}
