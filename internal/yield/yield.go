// Package yield lets other goroutines run first, but only while many are waiting to.
//
// On a busy server, giving way gathers like work: system calls that can be
// shared or spared. On a quiet one it only wakes an idle processor.
package yield

import (
	"runtime"
	"time"
)

const (
	// One call in this many finds out whether the server is busy.
	period = 16
	// busyAfter is longer than it takes to wake a processor and come back.
	busyAfter = 50 * time.Microsecond
	// A slow return outweighs this many quick ones, up to maxCredit. So the habit
	// outlasts a lull on a busy server, and ends soon after a stall on a quiet one.
	weight, maxCredit = 2, 8
)

// Habit is what one place in a program has learned. It serves one goroutine at a
// time, and the zero value is ready.
type Habit struct {
	calls, credit uint8
}

// Busy reports whether yielding has lately let others do some work.
func (h *Habit) Busy() bool { return h.credit > 0 }

// IfBusy yields if that has lately let others do some work.
func (h *Habit) IfBusy() {
	h.calls++
	switch turn := h.calls % period; {
	case turn == 0:
		began := time.Now()
		if runtime.Gosched(); time.Since(began) > busyAfter {
			h.credit = min(h.credit+weight, maxCredit)
		} else if h.credit > 0 {
			h.credit--
		}
	case turn == period/2:
		// Go looks at the network only when nothing is left to run, so a
		// goroutine that always finds work after yielding would hold up the rest.
	case h.Busy():
		runtime.Gosched()
	}
}
