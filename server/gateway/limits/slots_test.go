//go:build real

package limits_test

import (
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testfleet"
	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

func TestASlotThatIsTakenAsItIsReportedFreeIsReportedAgain(t *testing.T) {
	server := testgate.Must(testfleet.StartValkey())(t)
	t.Cleanup(func() { _ = server.Close() })
	f := newTrio(t, server.NewDatabase())
	f.a.plan.MaxParkedPops, f.b.plan.MaxParkedPops = 1, 1
	first, second := poll(), make(chan limits.Refusal, 1)
	want(t, f.a.admit(first), admitted)

	f.a.afterFreeing.Store(new(func() {
		go func() { second <- f.a.admit(poll()) }()
		time.Sleep(100 * time.Millisecond)
	}))
	first.Settle(limits.Accepted, 0)
	want(t, <-second, admitted)
	want(t, f.b.admit(poll()), limits.ParkedPops)
}
