package server

import (
	"testing"
	"testing/synctest"
)

func TestOneOwnerCannotTakeTheWholeBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBodyBudget(100)
		first, _ := budget.reserve("flood", 20)
		if _, ok := budget.reserve("flood", 20); ok {
			t.Error("an owner got more than its share")
		}
		other, ok := budget.reserve("other", 80)
		if !ok {
			t.Error("another owner was refused")
		}
		if _, ok := budget.reserve("third", 1); ok {
			t.Error("the total was passed")
		}

		go budget.shrink(&first, 0)
		waited, ok := budget.reserve("third", 20)
		if !ok {
			t.Error("room that was given back was not handed on")
		}
		budget.shrink(&waited, 0)
		budget.shrink(&other, 0)
		if budget.used != 0 || len(budget.byOwner) != 0 {
			t.Errorf("%d bytes of %d owners are left", budget.used, len(budget.byOwner))
		}
	})
}
