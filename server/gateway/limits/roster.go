package limits

import (
	"maps"
	"time"

	"github.com/mqgate/mqgate/domain/usage"
)

// manyListings is how many queues may have their partitions listed within
// listingLife before it pays to ask which queues there are.
const manyListings = 4

// roster is the broker's list of a tenant's queues.
type roster struct {
	asked  time.Time
	queues nameDigests
}

// spareListings takes the partitions of queues that the broker lacks for listed,
// so that many new queues cost one listing and not one each.
func (a *Account) spareListings(t *Ticket) {
	var unlisted []usage.Scope
	for _, claim := range a.unknown(t) {
		if claim.Partitions && a.listings[claim.Scope] == nil && a.listsAbsent(t) {
			unlisted = append(unlisted, claim.Scope)
		}
	}
	now, all := a.cell.Now(), usage.Scope{Tenant: a.tenant}
	if a.roster != nil && now.Sub(a.roster.asked) >= listingLife {
		a.roster = nil
	}
	if a.roster == nil {
		if len(unlisted) == 0 || len(unlisted)+len(a.listings) <= manyListings {
			return
		}
		names, err := a.cell.Inventory.Queues(a.tenant)
		if err != nil {
			return // Each is then asked for, and the first failure ends that.
		}
		a.roster = &roster{asked: now, queues: a.digests(all, names)}
	}
	for _, scope := range unlisted {
		if _, exists := a.roster.queues[a.queueDigest(scope.Queue)]; !exists {
			a.noteListing(scope, &listingState{asked: a.roster.asked, at: a.roster.asked, spared: true, unlearned: t.unlearned})
		}
	}
}

// listsAbsent is false where the listing for the queue cap already spares the
// queues that the broker lacks. In a fleet it cannot, since their partitions
// count until a listing of their own drops them.
func (a *Account) listsAbsent(t *Ticket) bool { return a.share != nil || !capped(t.plan.MaxQueues) }

// unspare has the spared scopes listed after all.
func (a *Account) unspare() {
	maps.DeleteFunc(a.listings, func(_ usage.Scope, state *listingState) bool { return state.spared })
}
