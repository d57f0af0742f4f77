package authn

import (
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

const (
	// A client may fail failureBurst logins at once, and then failureRate a second.
	failureBurst = 50
	failureRate  = 20
	// maxWait bounds the wait for a turn, at the throttle and at the gate.
	maxWait = 5 * time.Second
	// busyPause keeps a client that is turned away from retrying in a tight loop.
	busyPause = time.Second
	// maxWaitingHashes bounds the logins that wait at the gate.
	maxWaitingHashes = 256
)

// throttle slows down the clients whose logins keep failing.
type throttle struct {
	budgets *otter.Cache[netip.Addr, *rate.Limiter]
}

func newThrottle() *throttle {
	return &throttle{otter.Must(&otter.Options[netip.Addr, *rate.Limiter]{MaximumSize: rememberedLogins})}
}

// wait returns when it is the client's turn. A client that had to queue for it
// is charged in advance.
func (t *throttle) wait(client netip.Addr, now time.Time) (charged bool, err error) {
	budget, ok := t.budgets.GetIfPresent(network(client))
	if !ok {
		return false, nil
	}
	switch left := budget.TokensAt(now); {
	case left >= 1:
		return false, nil
	case left < -failureRate*maxWait.Seconds():
		time.Sleep(busyPause)
		return false, ErrBusy
	}
	time.Sleep(min(budget.ReserveN(now, 1).DelayFrom(now), maxWait))
	return true, nil
}

func (t *throttle) charge(client netip.Addr, now time.Time) {
	budget, _ := t.budgets.SetIfAbsent(network(client), rate.NewLimiter(failureRate, failureBurst))
	budget.AllowN(now, 1)
}

// network counts an IPv6 /64 as one client, since one machine may own it all.
func network(client netip.Addr) netip.Addr {
	if client = client.Unmap(); client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

// gate bounds the memory and the share of the processors that slow hashes take.
type gate struct {
	running chan struct{}
	waiting atomic.Int32
}

func newGate() *gate {
	return &gate{running: make(chan struct{}, min(max(runtime.GOMAXPROCS(0)/2, 1), 4))}
}

func (g *gate) enter() bool {
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaitingHashes {
		return false
	}
	select {
	case g.running <- struct{}{}:
		return true
	case <-time.After(maxWait):
		return false
	}
}

func (g *gate) leave() { <-g.running }
