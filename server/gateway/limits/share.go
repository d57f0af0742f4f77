package limits

import (
	"math"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
)

// In a fleet, an account's allowance is a copy of the fleet's counters. The node
// spends from it as a single node would, and reports in the background. What it
// may spend unreported is its credit: its part of a tenth of each limit. A request
// that goes past the credit waits for the report, and is judged again on the answer.

const (
	// slotsLife is how long other nodes' parked pops are believed when they refuse one here.
	slotsLife = 100 * time.Millisecond
	// attempts bounds how often a request competes with other nodes' for the last of something.
	attempts = 3
)

// share is what an account adds in a fleet. The account's lock guards it.
type share struct {
	// Every request touches the fields down to queued, which fit one cache line.

	// plan is that of the latest request.
	plan *identity.Plan
	// unconfirmed is what has been spent and is in no answer yet.
	unconfirmed tokens
	// since is when spending began after the last report was made, in Unix nanoseconds, or 0.
	since int64
	// counted is the month as the counters last gave it.
	counted month
	// parked is the least that the counters have of this node.
	parked int64
	queued [lanes]bool

	// sending is the part of unconfirmed that a report under way has.
	sending tokens
	quota   quota
	// elsewhere counts the parked pops of other nodes.
	elsewhere int64
	answered  time.Time
	round     uint64 // the last in which it was reported

	// narrowed is what requests are held to, if that is less than the plan.
	narrowed identity.Plan
	// queues gives the digest of each queue with known names, by its key in the store.
	queues map[string]uint64
}

type tokens struct{ requests, messages int64 }

// takeShared is [allowance.take] for the whole fleet. It gives up the account's lock while it waits.
func (a *Account) takeShared(t *Ticket, now time.Time) Refusal {
	refusal := a.takeFromCopy(t, now)
	if !refusal.Refused() && !t.Parks && !a.halfSpent() {
		a.enqueue(laneLater)
		return refusal
	}
	if (refusal.Limit == ParkedPops || refusal.Limit == CellParkedPops) && a.slotsMayBeFree(t, now) {
		refusal = a.takeFromCopy(t, a.awaitReport())
	}
	for attempt := 1; !refusal.Refused() && a.pastCredit(t); attempt++ {
		now = a.awaitReport()
		// Requests that waited together come by one at a time, so just those that fit stay.
		a.giveBack(t)
		if refusal = a.takeFromCopy(t, now); !refusal.Refused() {
			break
		}
		// Other nodes count what was taken until they hear that it is back. What
		// stood in its way may have been such a thing of theirs.
		if now = a.awaitReport(); attempt < attempts {
			refusal = a.takeFromCopy(t, now)
		}
	}
	if view := a.cell.fleet.view.Load(); view.recounting() && !refusal.Refused() && t.Messages > 0 && a.pastQuotaCredit(view.credit) {
		// This node may have missed what others published just before the counters were lost.
		a.giveBack(t)
		refusal = a.takeFromCopy(t, a.await(view.recounted))
	}
	a.schedule() // After a refusal too, or the copy would never learn that there is room again.
	return refusal
}

func (a *Account) pastCredit(t *Ticket) bool {
	view := a.cell.fleet.view.Load()
	return !view.alone && a.exceeds(view.credit, t.Parks)
}

func (a *Account) takeFromCopy(t *Ticket, now time.Time) Refusal {
	s, view, plan := a.share, a.cell.fleet.view.Load(), t.plan
	s.plan = plan
	cellSlots := a.cell.MaxParked - view.ParkedElsewhere
	if view.alone {
		t.plan, cellSlots = a.partOf(plan, view, now), view.part(a.cell.MaxParked)
	} else if t.Parks && s.elsewhere > 0 {
		s.narrowed = *plan
		s.narrowed.MaxParkedPops -= s.elsewhere
		t.plan = &s.narrowed
	}
	refusal := a.allowance.take(t, now, &a.cell.parked, cellSlots)
	if t.plan = plan; !refusal.Refused() {
		if s.since == 0 {
			s.since = now.UnixNano()
		}
		a.spend(t, 1)
	}
	return refusal
}

// partOf is this node's part of a plan, for when it cannot hear the others.
func (a *Account) partOf(plan *identity.Plan, view *view, now time.Time) *identity.Plan {
	part := &a.share.narrowed
	*part = *plan
	for _, rate := range []*identity.Rate{&part.Requests, &part.Messages} {
		rate.PerSecond, rate.Burst = rate.PerSecond/float64(view.Nodes), max(1, view.part(rate.Burst))
	}
	part.MonthlyMessages = a.partOfQuota(plan.MonthlyMessages, view, now)
	part.MaxParkedPops = view.part(plan.MaxParkedPops)
	return part
}

// spend notes the ticket's tokens as taken, or for the sign -1 as returned.
func (a *Account) spend(t *Ticket, sign int64) {
	a.share.unconfirmed.requests += sign
	a.share.unconfirmed.messages += sign * int64(t.Messages)
}

// slotsMayBeFree reports whether only old news of other nodes keeps a pop from parking.
func (a *Account) slotsMayBeFree(t *Ticket, now time.Time) bool {
	return !a.cell.fleet.view.Load().alone && now.Sub(a.share.answered) > slotsLife &&
		a.allowance.parked < t.plan.MaxParkedPops && a.cell.Parked() < a.cell.MaxParked
}

// exceeds reports whether the counters have yet to confirm more than this fraction of any limit.
func (a *Account) exceeds(fraction float64, slots bool) bool {
	s := a.share
	return over(s.unconfirmed.requests, fraction, size(s.plan.Requests)) ||
		over(s.unconfirmed.messages, fraction, size(s.plan.Messages)) || a.pastQuotaCredit(fraction) ||
		slots && (over(a.allowance.parked-s.parked, fraction, float64(s.plan.MaxParkedPops)) ||
			over(a.cell.Parked()-a.cell.fleet.view.Load().parked, fraction, float64(a.cell.MaxParked)))
}

func over(amount int64, fraction, limit float64) bool {
	return math.Abs(float64(amount)) > fraction*limit
}

func (a *Account) halfSpent() bool {
	return a.exceeds(a.cell.fleet.view.Load().credit/2, a.allowance.parked != a.share.parked)
}

// size is what a rate's tolerance is a tenth of: its burst, or a second's worth.
func size(rate identity.Rate) float64 {
	if rate.PerSecond == 0 {
		return math.MaxFloat64
	}
	return max(rate.PerSecond, float64(rate.Burst))
}

// schedule has the account reported: soon if half its credit is gone, so that
// steady traffic never waits.
func (a *Account) schedule() {
	if !a.share.queued[laneSoon] && a.halfSpent() {
		a.enqueue(laneSoon)
	} else {
		a.enqueue(laneLater)
	}
}

func (a *Account) enqueue(lane int) {
	if !a.share.queued[lane] {
		a.share.queued[lane] = true
		a.cell.fleet.enqueue(a, lane)
	}
}

// awaitReport returns, with the time, once a report of the account is answered or has failed.
func (a *Account) awaitReport() time.Time {
	a.share.queued[laneSoon] = true
	return a.await(a.cell.fleet.hurry(a))
}

func (a *Account) await(done <-chan struct{}) time.Time {
	a.mu.Unlock()
	<-done
	a.mu.Lock()
	return a.cell.Now()
}

// report makes the account's part of a report. Follow it with [Account.answer] or [Account.unanswered].
func (a *Account) report(view *view, lapses uint64, now time.Time) usage.Spending {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.share
	spendingFor := time.Duration(now.UnixNano() - s.since)
	s.sending, s.since = s.unconfirmed, 0
	s.parked = min(s.parked, a.allowance.parked) // Other nodes may take the freed slots before the answer is here.
	bucket := func(b *bucket, rate identity.Rate, spent int64) usage.BucketSpending {
		if rate.PerSecond == 0 {
			return usage.BucketSpending{}
		}
		b.wait(rate, 1, now.UnixNano())
		return usage.BucketSpending{
			PerSecond: rate.PerSecond, Burst: float64(rate.Burst), Spent: float64(spent), Left: b.tokens,
			Refilled: max(0, min(rate.PerSecond*spendingFor.Seconds(), view.credit*size(rate))),
		}
	}
	spending := usage.Spending{Tenant: a.tenant, Parked: a.allowance.parked, Month: a.reportQuota(lapses, now)}
	if !view.alone && s.plan != nil { // Alone, the tokens came out of this node's own part.
		spending.Requests = bucket(&a.allowance.requests, s.plan.Requests, s.sending.requests)
		spending.Messages = bucket(&a.allowance.messages, s.plan.Messages, s.sending.messages)
	}
	return spending
}

func (s *share) dropSending() {
	s.unconfirmed.requests -= s.sending.requests
	s.unconfirmed.messages -= s.sending.messages
	s.sending = tokens{}
}

// answer brings the copy up to date, keeping what was spent since the report.
func (a *Account) answer(sent *usage.Spending, balance *usage.Balance, from *contact, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.share
	s.dropSending()
	if sent.Requests.PerSecond != 0 {
		a.allowance.requests = bucket{tokens: balance.Requests - float64(s.unconfirmed.requests), filled: now.UnixNano()}
	}
	if sent.Messages.PerSecond != 0 {
		a.allowance.messages = bucket{tokens: balance.Messages - float64(s.unconfirmed.messages), filled: now.UnixNano()}
	}
	if q := a.hearQuota(&sent.Month, balance.Published, from.epoch); q != nil {
		if q.base, q.lapses = balance.Base, from.lapses; !from.lost(now) {
			a.rejoinQuota()
		}
	}
	s.parked, s.elsewhere, s.answered = sent.Parked, balance.ParkedElsewhere, now
}

// unanswered gives up on a report's tokens. Its messages stay due, unless [Account.arrived] follows.
func (a *Account) unanswered() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.share.dropSending()
}

// arrived notes that a report which got no answer was counted in this epoch.
func (a *Account) arrived(sent *usage.MonthSpending, epoch int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hearQuota(sent, sent.Before+sent.Published, epoch)
}
