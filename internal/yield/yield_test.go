package yield

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The bounds are far from what either habit gives: 15 turns in 16 calls, or one.
func TestAHabitYieldsOnlyWhileOthersHaveWorkToDo(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var work atomic.Int64
	var turns atomic.Int64
	var others sync.WaitGroup
	others.Go(func() {
		for ; work.Load() >= 0; runtime.Gosched() {
			turns.Add(1)
			for began := time.Now(); time.Since(began) < time.Duration(work.Load()); {
				continue
			}
		}
	})
	defer others.Wait()
	defer work.Store(-1)

	const calls = 100 * period
	var habit Habit
	turnsGiven := func(each time.Duration) int64 {
		work.Store(int64(each))
		turns.Store(0)
		for range calls {
			habit.IfBusy()
		}
		return turns.Load()
	}
	if given := turnsGiven(2 * busyAfter); given < calls/2 {
		t.Errorf("a busy neighbour got %d turns in %d calls", given, calls)
	}
	if given := turnsGiven(0); given > calls/2 {
		t.Errorf("an idle neighbour got %d turns in %d calls", given, calls)
	}
}
