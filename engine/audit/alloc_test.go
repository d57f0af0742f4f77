//go:build !race

package audit

import (
	"testing"
	"time"

	"github.com/mqgate/mqgate/engine/input"
)

func TestAppendDoesNotAllocate(t *testing.T) {
	log, caller := openLog(t, Options{}), keyCaller("acme", "ingest")
	// The result is rounded down, so the keeper's work and a pool's rare refill do not count.
	allocations := testing.AllocsPerRun(2000, func() {
		objects := [1]Object{{Kind: input.Queue, Name: "q"}}
		_, err := log.Append(&Entry{Time: time.Now(), Basis: someBasis, Route: popRoute, Caller: caller, Verdict: allowed, Objects: objects[:]})
		check(t, err)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
