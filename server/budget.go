package server

import (
	"sync"
	"time"
)

const (
	// One tenant or user may hold this fraction of the budget.
	ownerShare = 4
	// A request waits this long for room.
	budgetPatience = 5 * time.Second
	// After this much of it, it may take the room of bodies that are still arriving.
	budgetCourtesy = time.Second
)

// bodyBudget bounds the memory of all buffered bodies together, and each owner's part of it.
type bodyBudget struct {
	total int64

	mu      sync.Mutex // guards the fields below, and every reservation
	used    int64
	byOwner map[string]int64
	// arriving are the reservations whose bodies are not yet read whole.
	arriving map[*reservation]struct{}
	// freed, if anyone is waiting, is closed when room is given back.
	freed chan struct{}
}

type reservation struct {
	owner string
	size  int64
	// sender is interrupted if the room goes to another.
	sender interface{ SetReadDeadline(time.Time) error }
}

func newBodyBudget(total int64) *bodyBudget {
	return &bodyBudget{total: total, byOwner: map[string]int64{}, arriving: map[*reservation]struct{}{}}
}

// reserve reports whether it got the room. The caller then owes a call of
// [bodyBudget.arrived], and one of [bodyBudget.release].
func (b *bodyBudget) reserve(r *reservation) bool {
	freed := b.take(r, false)
	if freed == nil {
		return true
	}
	courtesy, patience := time.After(budgetCourtesy), time.After(budgetPatience)
	for insist := false; freed != nil; freed = b.take(r, insist) {
		select {
		case <-freed:
		case <-courtesy:
			insist = true
		case <-patience:
			return false
		}
	}
	return true
}

// take returns nil if it took the room, and otherwise what to wait for. One
// body alone always fits, so that no setting makes a legal request impossible.
func (b *bodyBudget) take(r *reservation, insist bool) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if held := b.byOwner[r.owner]; held == 0 || held+r.size <= b.total/ownerShare {
		for insist && !b.fits(r.size) {
			insist = b.displace(held + r.size)
		}
		if b.fits(r.size) {
			b.used, b.byOwner[r.owner], b.arriving[r] = b.used+r.size, held+r.size, struct{}{}
			return nil
		}
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

func (b *bodyBudget) fits(size int64) bool { return b.used == 0 || b.used+size <= b.total }

// displace ends an unfinished upload of the owner who holds most, if that is
// more than the newcomer would. So no two owners take turns at cutting each other off.
func (b *bodyBudget) displace(newcomer int64) bool {
	var loser *reservation
	most := newcomer
	for r := range b.arriving {
		if held := b.byOwner[r.owner]; held > most {
			loser, most = r, held
		}
	}
	if loser == nil {
		return false
	}
	_ = loser.sender.SetReadDeadline(time.Now()) // It fails only if the sender is gone.
	delete(b.arriving, loser)
	b.shrink(loser, 0)
	return true
}

// arrived gives back all of a reservation beyond what was read, and reports
// whether the reservation still stands.
func (b *bodyBudget) arrived(r *reservation, read int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, stands := b.arriving[r]
	delete(b.arriving, r)
	b.shrink(r, read)
	return stands
}

func (b *bodyBudget) release(r *reservation) { b.arrived(r, 0) }

// shrink needs b.mu.
func (b *bodyBudget) shrink(r *reservation, size int64) {
	excess := r.size - size
	if excess <= 0 {
		return
	}
	r.size, b.used = size, b.used-excess
	if b.byOwner[r.owner] -= excess; b.byOwner[r.owner] == 0 {
		delete(b.byOwner, r.owner)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
