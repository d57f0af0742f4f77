package server

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

type upload struct {
	reservation
	interrupted bool
}

func (u *upload) SetReadDeadline(time.Time) error {
	u.interrupted = true
	return nil
}

// begin returns nil if there is no room.
func begin(budget *bodyBudget, owner string, size int64) *upload {
	u := new(upload)
	if u.reservation = (reservation{owner, size, u}); !budget.reserve(&u.reservation) {
		return nil
	}
	return u
}

func TestOneOwnerCannotTakeTheWholeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBodyBudget(100)
		first := begin(budget, "flood", 20)
		if begin(budget, "flood", 20) != nil {
			t.Error("an owner got more than its share")
		}
		other := begin(budget, "other", 80)
		if !budget.arrived(&first.reservation, 20) || !budget.arrived(&other.reservation, 80) {
			t.Error("a body lost its room")
		}
		if begin(budget, "third", 1) != nil {
			t.Error("the total was passed")
		}

		go budget.release(&first.reservation)
		waited := begin(budget, "third", 20)
		if waited == nil {
			t.Fatal("room that was given back was not handed on")
		}
		budget.release(&waited.reservation)
		budget.release(&other.reservation)
		if budget.used != 0 || len(budget.byOwner) != 0 || len(budget.arriving) != 0 {
			t.Errorf("%d bytes of %d owners are left", budget.used, len(budget.byOwner))
		}
	})
}

func TestAStalledUploadGivesWayOnlyToAnOwnerWhoHoldsLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBodyBudget(100)
		var stalled []*upload
		for i, size := range []int64{24, 24, 24, 25} {
			stalled = append(stalled, begin(budget, fmt.Sprint("tenant", i), size))
		}
		if begin(budget, "as large", 25) != nil || begin(budget, "smaller", 10) == nil {
			t.Error("the room went to the wrong one")
		}
		for i, u := range stalled {
			if stands := budget.arrived(&u.reservation, u.size); u.interrupted != (i == 3) || stands == u.interrupted {
				t.Errorf("upload %d: interrupted %t, stands %t", i, u.interrupted, stands)
			}
		}
		if budget.used != 82 {
			t.Errorf("%d bytes are in use", budget.used)
		}
	})
}
