package limits

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

const (
	// listingLife is how long the broker's word is taken for a scope. It bounds
	// how often a tenant that is at its cap makes the broker list its queues.
	listingLife = 2 * time.Second
	// claimGrace is how long a new name counts before the broker shows it. A
	// push that the broker spooled to disk creates its queue only later.
	claimGrace      = 30 * time.Second
	storeTimeout    = 10 * time.Second
	longestRoomWait = usage.Notice + time.Second
)

// listingState is the last attempt to reconcile a scope.
type listingState struct {
	asked, at time.Time
	err       error
	// unstored is set if err is that of a fleet's store, and the broker did answer.
	unstored  bool
	spared    bool   // the broker was not asked, since it lacks the queue
	claimed   bool   // a name was claimed since
	unlearned uint32 // the account's count before it
}

// claim makes room for the names of a ticket that are not known.
func (a *Account) claim(t *Ticket) Refusal {
	refused, err := a.claimInTurn(t, time.Time{})
	if err != nil && t.unlearned != a.timesUnlearned() {
		// Without the store only the broker's word lets a name pass, and the node has just dropped it.
		refused, err = a.claimInTurn(t, time.Time{})
	}
	if refused != nil && err == nil && !refused.RoomAt.IsZero() {
		// What the tenant has just deleted in a fleet counts a little longer.
		time.Sleep(min(refused.RoomAt.Sub(a.cell.Now()), longestRoomWait))
		refused, err = a.claimInTurn(t, refused.RoomAt)
	}
	switch {
	case refused == nil && err == nil:
		return Refusal{}
	case scopeOf(refused).Partitions:
		return Refusal{Limit: Partitions, Err: err}
	default:
		return Refusal{Limit: Queues, Err: err}
	}
}

// claimInTurn goes by no listing that was asked for before since.
func (a *Account) claimInTurn(t *Ticket, since time.Time) (refused *usage.Claim, err error) {
	arrived := a.cell.Now()
	a.claiming.Lock()
	defer a.claiming.Unlock()
	t.unlearned = a.timesUnlearned()
	maps.DeleteFunc(a.listings, func(_ usage.Scope, state *listingState) bool {
		return arrived.Sub(state.at) >= listingLife || (state.err != nil && !state.unstored && arrived.After(state.at)) ||
			state.asked.Before(since) || state.unlearned != t.unlearned
	})

	a.spareListings(t)
	refused, err = a.tryClaim(t)
	if state := a.listings[scopeOf(refused)]; refused != nil && state != nil && (state.claimed || state.spared) {
		// The scope has filled up since the broker was asked, or was never listed. Ask before refusing.
		delete(a.listings, refused.Scope)
		refused, err = a.tryClaim(t)
	}
	if state := a.listings[scopeOf(refused)]; refused != nil && state != nil && state.spared {
		// So was a second one, and there may be many more.
		a.unspare()
		return a.tryClaim(t)
	}
	return refused, err
}

func scopeOf(claim *usage.Claim) usage.Scope {
	if claim == nil {
		return usage.Scope{}
	}
	return claim.Scope
}

func (a *Account) tryClaim(t *Ticket) (refused *usage.Claim, err error) {
	listErr := a.reconcileFor(t)
	claims := a.unknown(t)
	if len(claims) == 0 {
		return nil, nil
	}
	if listErr != nil {
		// Without the broker's word, only the names that count already may pass.
		for i := range claims {
			claims[i].Cap = 0
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if refused, err = a.cell.Names.Claim(ctx, claims, a.cell.Now()); err != nil {
		return nil, err
	} else if refused != nil {
		return refused, listErr
	}
	t.claims = claims
	for _, claim := range claims {
		if state := a.listings[claim.Scope]; state != nil && listErr == nil {
			state.claimed = true
		}
	}
	return nil, nil
}

// unknown gives the claims that a ticket needs, the one for queues first.
func (a *Account) unknown(t *Ticket) []usage.Claim {
	a.mu.Lock()
	defer a.mu.Unlock()
	var claims []usage.Claim
	index := map[usage.Scope]int{}
	add := func(scope usage.Scope, name []byte, limit int64) {
		if _, begun := index[scope]; !begun {
			index[scope] = len(claims)
			claims = append(claims, usage.Claim{Scope: scope, Cap: limit})
		}
		claim := &claims[index[scope]]
		claim.Names = append(claim.Names, string(name))
	}
	for _, queue := range t.Queues {
		if capped(t.plan.MaxQueues) && !a.knowsQueue(queue) {
			add(usage.Scope{Tenant: a.tenant}, queue, t.plan.MaxQueues)
		}
	}
	for _, target := range t.Partitions {
		if capped(t.plan.MaxPartitionsPerQueue) && !a.knowsPartition(target.Queue, target.Partition) {
			scope := usage.Scope{Tenant: a.tenant, Partitions: true, Queue: string(target.Queue)}
			add(scope, target.Partition, t.plan.MaxPartitionsPerQueue)
		}
	}
	return claims
}

// reconcileFor asks the broker about each scope in which the ticket has an unknown name.
func (a *Account) reconcileFor(t *Ticket) (err error) {
	for _, claim := range a.unknown(t) {
		if claim.Partitions && !a.listable(t, claim.Queue) {
			continue
		}
		state := a.listings[claim.Scope]
		if state == nil {
			state = &listingState{asked: a.cell.Now(), unlearned: a.timesUnlearned()}
			state.err, state.at = a.reconcile(claim.Scope, state), a.cell.Now()
			a.noteListing(claim.Scope, state)
		}
		if err = cmp.Or(state.err, err); state.err != nil && !state.unstored {
			break
		}
	}
	return err
}

func (a *Account) noteListing(scope usage.Scope, state *listingState) {
	if a.listings == nil {
		a.listings = map[usage.Scope]*listingState{}
	}
	a.listings[scope] = state
}

// listable is false for a queue that the broker has just been seen to lack, and
// for the one with the empty name, which no path can address.
func (a *Account) listable(t *Ticket, queue string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return queue != "" && (a.listsAbsent(t) || a.knowsQueue([]byte(queue)))
}

func (a *Account) reconcile(scope usage.Scope, state *listingState) (err error) {
	listing := usage.Listing{Scope: scope, Asked: state.asked, Settled: state.asked.Add(-claimGrace)}
	a.mu.Lock()
	a.touched = a.namesUnderway(scope)
	a.mu.Unlock()

	if scope.Partitions {
		listing.Names, err = a.cell.Inventory.Partitions(a.tenant, scope.Queue)
	} else {
		listing.Names, err = a.cell.Inventory.Queues(a.tenant)
	}
	listed := a.digests(scope, listing.Names)

	// From here on, a request for a name that the store may drop finds it
	// unknown and waits its turn. Those that came earlier are in Busy.
	a.mu.Lock()
	listing.Busy, a.touched = slices.Collect(maps.Keys(a.touched.names)), nil
	if err == nil {
		a.unlearnAllBut(scope, listed)
	}
	a.mu.Unlock()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	err = a.cell.Names.Reconcile(ctx, listing)
	a.mu.Lock()
	defer a.mu.Unlock()
	// While a fleet's store is down, what the broker has may pass: it creates
	// nothing. The node unlearns it all when the store is back.
	state.unstored = err != nil && a.share != nil
	if (err == nil || state.unstored) && state.unlearned == a.unlearned {
		a.learn(scope, listing.Names)
	}
	return err
}

func (a *Account) releaseClaims(t *Ticket) {
	if len(t.claims) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if err := a.cell.Names.Release(ctx, t.claims); err != nil {
		a.cell.Log.Warn("names that were never created count until the broker is next asked", "tenant", a.tenant, "error", err)
	}
	t.claims = nil
}

// Deleted makes a queue that the broker has deleted stop counting, unless a
// request that is under way can create it again.
func (a *Account) Deleted(queue string) {
	a.claiming.Lock()
	defer a.claiming.Unlock()
	clear(a.listings)
	a.mu.Lock()
	a.unlearnQueue(a.queueDigest(queue))
	_, busy := a.namesUnderway(usage.Scope{}).names[queue]
	a.mu.Unlock()
	if busy {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if err := a.cell.Names.Forget(ctx, a.tenant, queue); err != nil {
		a.cell.Log.Warn("a deleted queue counts until the broker is next asked", "tenant", a.tenant, "error", err)
	}
}
