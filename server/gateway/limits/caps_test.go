package limits_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

func cappedRig(names limits.Names, queues, partitions int64) *rig {
	r := newRig(names)
	r.plan.MaxQueues, r.plan.MaxPartitionsPerQueue = queues, partitions
	return r
}

func TestRefusedRequestTakesNoNameOrToken(t *testing.T) {
	r := cappedRig(newStore(t), 2, 1)
	r.plan.Messages = identity.Rate{PerSecond: 0.001, Burst: 3}
	want(t, r.send(pushTo("a/1", "b/1", "c/1")), limits.Queues)
	want(t, r.send(pushTo("d/1", "e/1", "e/2")), limits.Partitions)
	unrecorded := pushTo("f/1", "g/1")
	want(t, r.admit(unrecorded), admitted)
	unrecorded.Cancel()
	want(t, r.send(pushTo("h/1", "i/1")), admitted)
}

func TestNameStaysWhileAnyRequestHoldsIt(t *testing.T) {
	r := cappedRig(newStore(t), 1, identity.Unlimited)
	first, second := pushTo("a/1"), pushTo("a/1")
	want(t, r.admit(first), admitted)
	want(t, r.admit(second), admitted)
	first.Settle(limits.Rejected, 0)
	r.advance(time.Hour)
	want(t, r.send(pushTo("b/1")), limits.Queues)
	second.Settle(limits.Rejected, 0)
	want(t, r.send(pushTo("b/1")), admitted)
}

func TestWhatTheBrokerHasCounts(t *testing.T) {
	r := cappedRig(newStore(t), 1, 2)
	r.broker.create(pushTo("old/1", "old/2", "older/1"))
	want(t, r.send(pushTo("new/1")), limits.Queues)
	want(t, r.send(pushTo("old/3")), limits.Partitions)
	want(t, r.send(pushTo("old/2", "older/2")), admitted) // though the tenant is over its cap

	r.broker.remove("old")
	r.broker.remove("older")
	r.advance(3 * time.Second)
	want(t, r.send(pushTo("new/1")), admitted)
	want(t, r.send(pushTo("old/1")), limits.Queues)
}

func TestTenantAtItsCapDoesNotFloodTheBroker(t *testing.T) {
	r := cappedRig(newStore(t), 1, 1)
	want(t, r.send(pushTo("a/1")), admitted)
	for i := range 50 {
		want(t, r.send(pushTo(fmt.Sprint(i, "/1"))), limits.Queues)
	}
	if r.broker.listings > 2 {
		t.Errorf("the broker was asked %d times", r.broker.listings)
	}
}

func TestSpooledPushCountsBeforeTheBrokerShowsIt(t *testing.T) {
	r := cappedRig(newStore(t), 1, 1)
	want(t, r.send(pushTo("a/1")), admitted)
	r.broker.remove("a")
	r.restart(0)
	want(t, r.send(pushTo("b/1")), limits.Queues)
	r.advance(time.Minute)
	want(t, r.send(pushTo("b/1")), admitted)
}

func TestWithoutTheBrokerOnlyCountedNamesPass(t *testing.T) {
	r := cappedRig(newStore(t), 5, 5)
	want(t, r.send(pushTo("a/1")), admitted)
	r.restart(0)
	r.broker.down = errors.New("down")
	want(t, r.send(pushTo("a/1")), admitted)
	for _, target := range []string{"b/1", "a/2"} {
		if got := r.send(pushTo(target)); !got.Refused() || !errors.Is(got.Err, r.broker.down) {
			t.Errorf("%s: %+v", target, got)
		}
	}
	r.broker.down = nil
	r.advance(time.Millisecond)
	want(t, r.send(pushTo("b/1", "a/2")), admitted)
}

func TestRequestDuringAListingKeepsItsQueue(t *testing.T) {
	r := cappedRig(newStore(t), 1, identity.Unlimited)
	r.broker.create(pushTo("a/1"))
	want(t, r.send(pushTo("a/1")), admitted)
	r.broker.remove("a")
	r.advance(time.Minute)
	r.broker.afterListing = func() { want(t, r.send(pushTo("a/1")), admitted) }
	want(t, r.send(pushTo("b/1")), limits.Queues)
}

func TestDeletedQueueCountsWhileAPushCanBringItBack(t *testing.T) {
	r := cappedRig(newStore(t), 1, 1)
	want(t, r.send(pushTo("a/1")), admitted)
	late := pushTo("a/1")
	want(t, r.admit(late), admitted)
	r.broker.remove("a")
	r.account.Deleted("a")
	want(t, r.send(pushTo("b/1")), limits.Queues)
	r.finish(late)
	r.broker.remove("a")
	r.account.Deleted("a")
	want(t, r.send(pushTo("b/1")), admitted)
}

// One request at a time, the caps refuse exactly what would pass them on the broker.
func TestCapsMatchTheBroker(t *testing.T) {
	store := newStore(t)
	queue := rapid.SampledFrom([]string{"a", "b", "c", "\x00"})
	target := rapid.Custom(func(t *rapid.T) string {
		return queue.Draw(t, "queue") + "/" + rapid.SampledFrom([]string{"a", "b", ""}).Draw(t, "partition")
	})
	rapid.Check(t, func(t *rapid.T) {
		r := cappedRig(store, rapid.Int64Range(0, 3).Draw(t, "queues"), rapid.Int64Range(1, 2).Draw(t, "partitions"))
		for range 10 {
			switch rapid.IntRange(0, 7).Draw(t, "step") {
			case 0:
				r.restart(0)
			case 1:
				r.advance(time.Minute)
			case 2:
				name := queue.Draw(t, "deleted")
				r.broker.remove(name)
				r.account.Deleted(name)
			default:
				ticket := pushTo(rapid.SliceOfNDistinct(target, 1, 3, rapid.ID).Draw(t, "targets")...)
				fits := wouldFit(r, ticket)
				if got := r.send(ticket); got.Err != nil || got.Refused() == fits {
					t.Fatalf("got %+v on %v", got, r.broker.queues)
				}
			}
		}
	})
}

func wouldFit(r *rig, ticket *limits.Ticket) bool {
	after := &broker{queues: map[string]map[string]bool{}}
	for queue, partitions := range r.broker.queues {
		for partition := range partitions {
			after.create(pushTo(queue + "/" + partition))
		}
	}
	after.create(ticket)
	return after.within(r.plan)
}

func (b *broker) within(plan *identity.Plan) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, partitions := range b.queues {
		if int64(len(partitions)) > plan.MaxPartitionsPerQueue {
			return false
		}
	}
	return int64(len(b.queues)) <= plan.MaxQueues
}

func TestCapsHoldUnderRaces(t *testing.T) {
	r := cappedRig(newStore(t), 3, 2)
	var clients sync.WaitGroup
	for client := range uint64(16) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(client, 1))
			for range 60 {
				queue := fmt.Sprint(random.IntN(5))
				ticket := pushTo(fmt.Sprint(queue, "/", random.IntN(4)))
				r.advance(time.Second)
				switch step := random.IntN(10); {
				case step == 0:
					r.broker.remove(queue)
					r.account.Deleted(queue)
				case r.admit(ticket).Refused():
				case step == 1:
					ticket.Cancel()
				default:
					time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
					r.finish(ticket)
				}
				if !r.broker.within(r.plan) {
					t.Error("a cap was passed")
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestKnownNamesAllocateNothing(t *testing.T) {
	r := cappedRig(newStore(t), 2, 2)
	r.plan.Requests = identity.Rate{PerSecond: 1, Burst: 1000}
	ticket := pushTo("a/1")
	want(t, r.send(ticket), admitted)
	allocations := testing.AllocsPerRun(100, func() {
		want(t, r.admit(ticket), admitted)
		ticket.Settle(limits.Accepted, 1)
	})
	if allocations > 0 {
		t.Errorf("%v allocations a request", allocations)
	}
}
