package prefetch

import "testing"

func TestAHintReadsAndAllocatesNothing(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var local [300]byte
		Of(&local)
		Of[[4096]byte](nil)
		Within(&local, 8, 1<<16)
		Text("")
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
