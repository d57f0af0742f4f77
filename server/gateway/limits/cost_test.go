package limits_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

// roomy is the counters and the usage of a fleet in which nothing runs out.
type roomy struct{}

func (roomy) Exchange(_ context.Context, report usage.Report) (usage.Standing, error) {
	standing := usage.Standing{Nodes: 3}
	for _, s := range report.Tenants {
		standing.Tenants = append(standing.Tenants, usage.Balance{Requests: s.Requests.Burst, Messages: s.Messages.Burst})
	}
	return standing, nil
}

func (roomy) Published(context.Context, time.Time) (map[string]int64, error) { return nil, nil }

func (r *rig) join(tb testing.TB) *limits.Fleet {
	fleet, err := r.cell.Join(tb.Context(), roomy{}, roomy{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(fleet.Close)
	r.restart(0)
	return fleet
}

func BenchmarkAdmit(b *testing.B) {
	for _, mode := range []string{"single", "fleet"} {
		b.Run(mode, func(b *testing.B) {
			r := newRig(nil)
			if mode == "fleet" {
				r.join(b)
			}
			rate := identity.Rate{PerSecond: 1e9, Burst: 1e9}
			r.plan.Requests, r.plan.Messages, r.plan.MonthlyMessages = rate, rate, 1e12
			accounts := make([]*limits.Account, 1000)
			for i, place := range rand.Perm(len(accounts)) {
				accounts[place] = new(limits.Account)
				accounts[place].Open(r.cell, fmt.Sprint(i), 0, start)
			}
			ticket := messages(1)
			for i := 0; b.Loop(); i++ {
				if refusal := accounts[i%len(accounts)].Admit(ticket, r.plan, start); refusal.Refused() {
					b.Fatal(refusal)
				}
				ticket.Settle(limits.Accepted, 1)
			}
		})
	}
}
