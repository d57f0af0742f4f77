package limits_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

func TestBatchOverTheBurstPassesAFullBucketAndLeavesDebt(t *testing.T) {
	r := newRig(nil)
	r.plan.Messages = identity.Rate{PerSecond: 10, Burst: 20}
	want(t, r.send(messages(50)), admitted)
	if got := r.send(messages(1)); got.Limit != limits.MessageRate || got.RetryAfter != 3100*time.Millisecond {
		t.Fatalf("in debt: %+v", got)
	}
	want(t, r.send(messages(0)), admitted) // Consumers are not held up.
	r.advance(4900 * time.Millisecond)
	want(t, r.send(messages(50)), limits.MessageRate)
	r.advance(100 * time.Millisecond)
	want(t, r.send(messages(50)), admitted)
}

func drawRate(t *rapid.T, name string) identity.Rate {
	return identity.Rate{PerSecond: rapid.Float64Range(0.1, 100).Draw(t, name), Burst: rapid.Int64Range(1, 20).Draw(t, name+" burst")}
}

// One account also gets refused and cancelled requests. Its twin gets only
// those that passed, and must never be better off.
func TestRefusalsCostNothingAndRetryAfterIsTrue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, twin := newRig(nil), newRig(nil)
		r.plan.Requests, r.plan.Messages = drawRate(t, "requests"), drawRate(t, "messages")
		twin.plan = r.plan
		advance := func(d time.Duration) { r.advance(d); twin.advance(d) }
		passed := 0.0
		for range 40 {
			advance(time.Duration(rapid.IntRange(0, 100).Draw(t, "pause")) * time.Millisecond)
			if cancelled := messages(rapid.IntRange(0, 30).Draw(t, "cancelled")); !r.admit(cancelled).Refused() {
				cancelled.Cancel()
			}
			n := rapid.IntRange(0, 30).Draw(t, "messages")
			refusal := r.send(messages(n))
			if refusal.Refused() && refusal.RetryAfter > time.Millisecond {
				advance(refusal.RetryAfter - time.Millisecond)
				if !twin.send(messages(n)).Refused() {
					t.Fatalf("%+v was longer than needed", refusal)
				}
				refusal.RetryAfter = time.Millisecond
			}
			if refusal.Refused() {
				advance(refusal.RetryAfter)
				refusal = r.send(messages(n))
			}
			if other := twin.send(messages(n)); refusal.Refused() || other.Refused() {
				t.Fatalf("after the wait: %+v, and the twin %+v", refusal, other)
			}
			rate := r.plan.Requests
			if passed++; passed > float64(rate.Burst)+rate.PerSecond*r.now().Sub(start).Seconds()+0.001 {
				t.Fatalf("%v requests passed", passed)
			}
		}
	})
}

func TestChangeOfPlanRefillsNothing(t *testing.T) {
	r := newRig(nil)
	r.plan.Requests = identity.Rate{PerSecond: 1, Burst: 100}
	want(t, r.send(messages(0)), admitted)
	r.plan.Requests.Burst = 1
	want(t, r.send(messages(0)), admitted)
	want(t, r.send(messages(0)), limits.RequestRate)
	r.plan.Requests.Burst = 100
	want(t, r.send(messages(0)), limits.RequestRate)
}

func TestClockSetBackDoesNotStopTheRefill(t *testing.T) {
	r := newRig(nil)
	r.plan.Requests = identity.Rate{PerSecond: 1, Burst: 1}
	want(t, r.send(messages(0)), admitted)
	r.advance(-time.Hour)
	want(t, r.send(messages(0)), limits.RequestRate)
	r.advance(time.Second)
	want(t, r.send(messages(0)), admitted)
}

func TestMonthlyQuotaCountsWhatWasStored(t *testing.T) {
	r := newRig(nil)
	r.plan.MonthlyMessages = 10
	r.restart(4)
	want(t, r.send(messages(7)), limits.MonthlyMessages)

	duplicates := messages(6)
	want(t, r.admit(duplicates), admitted)
	want(t, r.send(messages(1)), limits.MonthlyMessages) // while those are under way
	duplicates.Settle(limits.Accepted, 1)

	rejected, lost := messages(5), messages(3)
	want(t, r.admit(rejected), admitted)
	rejected.Settle(limits.Rejected, 0)
	want(t, r.admit(lost), admitted)
	lost.Settle(limits.Unknown, 0)
	want(t, r.send(messages(3)), limits.MonthlyMessages)

	overnight := messages(2)
	want(t, r.admit(overnight), admitted)
	want(t, r.send(messages(0)), admitted)
	r.advance(12 * time.Hour)
	want(t, r.send(messages(10)), admitted)
	overnight.Cancel() // It was last month's.
	want(t, r.send(messages(1)), limits.MonthlyMessages)
}

func TestSizes(t *testing.T) {
	r := newRig(nil)
	r.plan.MaxPayloadBytes, r.plan.MaxBatchItems = 100, 5
	want(t, r.send(&limits.Ticket{Demand: limits.Demand{Messages: 5, LargestPayload: 100}}), admitted)
	want(t, r.send(&limits.Ticket{Demand: limits.Demand{Messages: 1, LargestPayload: 101}}), limits.PayloadBytes)
	want(t, r.send(messages(6)), limits.BatchItems)
}

func TestParkedSlots(t *testing.T) {
	r, other := newRig(nil), newRig(nil)
	r.plan.MaxParkedPops, r.cell.MaxParked = 1, 2
	other.cell = r.cell
	other.restart(0)

	first, second := poll(), poll()
	want(t, r.admit(first), admitted)
	want(t, r.admit(poll()), limits.ParkedPops)
	want(t, other.admit(second), admitted)
	want(t, other.admit(poll()), limits.CellParkedPops)
	first.Settle(limits.Unknown, 0)
	second.Cancel()
	want(t, r.send(poll()), admitted)
	if got := r.cell.Parked(); got != 0 {
		t.Errorf("%d slots are still held", got)
	}
}

// A refund leaves the count below zero if the fleet's counters have lost the message.
func TestNoQuotaRefusesNothingWhenTheCountIsBelowZero(t *testing.T) {
	r := newRig(nil)
	r.restart(-1)
	want(t, r.send(messages(1)), admitted)
}
