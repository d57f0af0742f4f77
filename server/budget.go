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
)

// bodyBudget bounds the memory of all buffered bodies together, and each owner's part of it.
type bodyBudget struct {
	total int64

	mu      sync.Mutex
	used    int64
	byOwner map[string]int64
	// freed, if anyone is waiting, is closed when room is given back.
	freed chan struct{}
}

type reservation struct {
	owner string
	size  int64
}

func newBodyBudget(total int64) *bodyBudget {
	return &bodyBudget{total: total, byOwner: map[string]int64{}}
}

func (b *bodyBudget) reserve(owner string, size int64) (reservation, bool) {
	var patience <-chan time.Time
	for {
		freed := b.take(owner, size)
		if freed == nil {
			return reservation{owner, size}, true
		}
		if patience == nil {
			patience = time.After(budgetPatience)
		}
		select {
		case <-freed:
		case <-patience:
			return reservation{}, false
		}
	}
}

// take returns nil if it took the room, and otherwise what to wait for. One
// body alone always fits, so that no setting makes a legal request impossible.
func (b *bodyBudget) take(owner string, size int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := b.byOwner[owner]
	if (b.used == 0 || b.used+size <= b.total) && (held == 0 || held+size <= b.total/ownerShare) {
		b.used, b.byOwner[owner] = b.used+size, held+size
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

// shrink gives back all of a reservation beyond size.
func (b *bodyBudget) shrink(r *reservation, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	excess := max(r.size-size, 0)
	r.size -= excess
	b.used -= excess
	if b.byOwner[r.owner] -= excess; b.byOwner[r.owner] == 0 {
		delete(b.byOwner, r.owner)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
