package limits

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
)

// slotRetry is a guess, since nobody knows when a parked pop will end.
const slotRetry = 5 * time.Second

// allowance is every counter of a tenant. All that the account asks of it is
// take, refund and settle.
type allowance struct {
	requests, messages bucket
	month              month
	parked             int64
}

func (a *allowance) take(t *Ticket, now time.Time, cellParked *atomic.Int64, cellSlots int64) Refusal {
	plan, messages := t.plan, int64(t.Messages)
	if messages > 0 {
		a.month.roll(now.Unix())
		if a.month.used > plan.MonthlyMessages-messages {
			return Refusal{Limit: MonthlyMessages}
		}
	}

	clock := now.UnixNano()
	forRequest := a.requests.wait(plan.Requests, 1, clock)
	forMessages := a.messages.wait(plan.Messages, messages, clock)
	switch {
	case forMessages > forRequest:
		return Refusal{Limit: MessageRate, RetryAfter: forMessages}
	case forRequest > 0:
		return Refusal{Limit: RequestRate, RetryAfter: forRequest}
	}

	if t.Parks {
		if a.parked >= plan.MaxParkedPops {
			return Refusal{Limit: ParkedPops, RetryAfter: slotRetry}
		}
		if !incrementBelow(cellParked, cellSlots) {
			return Refusal{Limit: CellParkedPops, RetryAfter: slotRetry}
		}
		a.parked++
	}
	a.requests.add(plan.Requests, -1)
	a.messages.add(plan.Messages, -messages)
	a.month.used += messages
	t.month = a.month.end
	return Refusal{}
}

// refund returns the ticket's tokens.
func (a *allowance) refund(t *Ticket) {
	a.requests.add(t.plan.Requests, 1)
	a.messages.add(t.plan.Messages, int64(t.Messages))
}

// settle frees the ticket's slot, and corrects the quota to what was stored.
func (a *allowance) settle(t *Ticket, stored int, cell *Cell) {
	if t.month == a.month.end {
		a.month.used += int64(stored - t.Messages)
	}
	if t.Parks {
		a.parked--
		cell.parked.Add(-1)
	}
}

func incrementBelow(counter *atomic.Int64, limit int64) bool {
	for {
		n := counter.Load()
		if n >= limit {
			return false
		}
		if counter.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// bucket is a token bucket. It starts full, and may go into debt.
type bucket struct {
	tokens float64
	filled int64 // when tokens was brought up to date, in Unix nanoseconds; 0 if never
}

// clockSkew is how far requests may come out of order. An earlier time than
// that means that the clock was set back, and must not stop the refill.
const clockSkew = int64(5 * time.Minute)

// wait refills the bucket and says how long until it allows n. More than the
// burst is allowed when it is full.
func (b *bucket) wait(rate identity.Rate, n, now int64) time.Duration {
	if rate.PerSecond == 0 || n == 0 {
		return 0
	}
	switch elapsed := now - b.filled; {
	case b.filled == 0:
		b.tokens, b.filled = float64(rate.Burst), now
	case elapsed > 0:
		b.tokens, b.filled = b.tokens+rate.PerSecond*float64(elapsed)/float64(time.Second), now
	case elapsed < -clockSkew:
		b.filled = now
	}
	b.tokens = min(b.tokens, float64(rate.Burst))

	const rounding, longest = 1e-6, float64(math.MaxInt64 / 2)
	short := float64(min(n, rate.Burst)) - b.tokens
	if short <= rounding {
		return 0
	}
	return time.Duration(min(math.Ceil(short/rate.PerSecond*float64(time.Second)), longest))
}

func (b *bucket) add(rate identity.Rate, n int64) {
	if rate.PerSecond != 0 {
		b.tokens += float64(n) // wait cuts it down to the burst
	}
}

// month counts the messages published in a calendar month, and those under way.
type month struct {
	used int64
	end  int64 // in Unix seconds
}

func (m *month) roll(now int64) {
	if now >= m.end {
		*m = month{end: time.Unix(usage.Month.Start(now), 0).UTC().AddDate(0, 1, 0).Unix()}
	}
}
