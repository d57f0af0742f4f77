// Package limits holds tenants to their plans: rates, the monthly quota, sizes,
// parked pops, and the number of queues and partitions.
//
// A request is admitted whole or uses up nothing.
package limits

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/server/gateway/scan"
)

// Limit names a limit by its setting.
type Limit string

// The limits.
const (
	RequestRate     Limit = "requests_per_second"
	MessageRate     Limit = "messages_per_second"
	MonthlyMessages Limit = "monthly_messages"
	Queues          Limit = "max_queues"
	Partitions      Limit = "max_partitions_per_queue"
	ParkedPops      Limit = "max_parked_pops"
	CellParkedPops  Limit = "gateway.max_parked_pops"
	PayloadBytes    Limit = "max_payload_bytes"
	BatchItems      Limit = "max_batch_items"
)

// Refusal is why a request was not admitted. The zero value means that it was.
type Refusal struct {
	Limit Limit
	// RetryAfter is how long until the same request would pass, if that is known.
	RetryAfter time.Duration
	// Err is set if the limit could not be checked.
	Err error
}

// Refused reports whether there is a refusal.
func (r Refusal) Refused() bool { return r.Limit != "" }

// Names is the durable record of the queues and partitions that count against
// caps. It has the last word on whether a new one fits.
type Names interface {
	// Claim makes all the claims or none. It returns the one that does not fit, if any.
	Claim(ctx context.Context, claims []usage.Claim, now time.Time) (refused *usage.Claim, err error)
	// Release undoes a Claim. A name stays for as long as another claim holds it.
	Release(ctx context.Context, claims []usage.Claim) error
	// Reconcile brings a scope in line with the broker.
	Reconcile(ctx context.Context, listing usage.Listing) error
	// Forget drops a queue and its partitions.
	Forget(ctx context.Context, tenant, queue string) error
}

// Inventory asks the broker what a tenant has.
type Inventory interface {
	Queues(tenant string) ([]string, error)
	Partitions(tenant, queue string) ([]string, error)
}

// Cell is what the accounts of all tenants share. Do not change it once in use.
type Cell struct {
	Names     Names
	Inventory Inventory
	Log       *slog.Logger
	// MaxParked bounds the parked pops of all tenants together.
	MaxParked int64
	// Now is the clock for what is off the usual path.
	Now func() time.Time
	// fleet is nil on a single node. See [Cell.Join].
	fleet *Fleet

	parked atomic.Int64
}

// Parked counts the pops that hold a slot.
func (c *Cell) Parked() int64 { return c.parked.Load() }

// Account is what one tenant has used of its plan. It holds no plan, so it
// stays valid when the plan changes. Call [Account.Open] before anything else.
type Account struct {
	mu        sync.Mutex // guards the fields down to unlearned; never held across I/O
	allowance allowance
	share     *share // nil on a single node
	known     knownNames
	underway  *Ticket // the head of a list of the tickets that name capped things
	touched   *nameSet
	// unlearned counts how often another node has made this one drop known names.
	unlearned uint32

	cell   *Cell
	tenant string
	seed   maphash.Seed

	claiming sync.Mutex // guards listings and roster, and lets one request at a time ask the broker and the store
	listings map[usage.Scope]*listingState
	roster   *roster
}

// Open readies the account of the tenant with that UUID, which has published
// so many messages in the month of asOf.
func (a *Account) Open(cell *Cell, tenant string, published int64, asOf time.Time) {
	a.cell, a.tenant, a.seed = cell, tenant, maphash.MakeSeed()
	a.allowance.month.roll(asOf.Unix())
	a.allowance.month.used = published
	if cell.fleet != nil {
		cell.fleet.enrol(a)
	}
}

// Demand is what a request needs, beside one request token.
type Demand struct {
	Messages       int
	LargestPayload int
	// Queues and Partitions are what the request creates if they are missing.
	// Each is distinct, and must stay unchanged until the ticket is closed.
	Queues     [][]byte
	Partitions []scan.Target
	// Parks is set for a long poll.
	Parks bool
}

// Ticket is what an admitted request holds. Close it exactly once, with
// [Ticket.Cancel] or [Ticket.Settle], and do not move it until then.
type Ticket struct {
	Demand

	account    *Account
	plan       *identity.Plan
	month      int64
	claims     []usage.Claim
	unlearned  uint32 // the account's count before the claims
	linked     bool
	prev, next *Ticket
}

// Admit takes what the ticket's demand needs, or nothing.
func (a *Account) Admit(t *Ticket, plan *identity.Plan, now time.Time) Refusal {
	if refusal := t.Oversize(plan); refusal.Refused() {
		return refusal
	}
	t.account, t.plan, t.claims = a, plan, nil

	a.mu.Lock()
	var refusal Refusal
	if a.share == nil {
		refusal = a.allowance.take(t, now, &a.cell.parked, a.cell.MaxParked)
	} else {
		refusal = a.takeShared(t, now)
	}
	known := refusal.Refused() || a.track(t)
	a.mu.Unlock()

	if !known {
		if refusal = a.claim(t); refusal.Refused() {
			t.Cancel()
		}
	}
	return refusal
}

// Cancel gives everything back, for a request that never reached the broker.
func (t *Ticket) Cancel() {
	a := t.account
	a.releaseClaims(t)
	a.mu.Lock()
	if a.giveBack(t); a.share != nil {
		a.schedule()
	}
	a.untrack(t)
	a.mu.Unlock()
}

func (a *Account) giveBack(t *Ticket) {
	a.allowance.refund(t)
	a.allowance.settle(t, 0, a.cell)
	if a.share != nil {
		a.spend(t, -1)
	}
}

// Result is what the broker made of a request.
type Result uint8

// The results.
const (
	// Unknown means that the broker failed or went silent, perhaps after acting.
	Unknown Result = iota
	Accepted
	Rejected
)

// Settle closes the ticket of a request that reached the broker. Its tokens stay
// spent. The quota is charged the stored messages, or all if the result is unknown.
func (t *Ticket) Settle(result Result, stored int) {
	a := t.account
	switch result {
	case Unknown:
		stored = t.Messages
	case Rejected:
		a.releaseClaims(t)
	case Accepted:
	}
	if !t.linked && !t.Parks && stored == t.Messages {
		return
	}
	a.mu.Lock()
	if result == Accepted && t.unlearned == a.unlearned {
		for _, claim := range t.claims {
			a.learn(claim.Scope, claim.Names)
		}
	}
	a.allowance.settle(t, stored, a.cell)
	if a.share != nil && (t.Parks || stored != t.Messages) {
		a.schedule()
	}
	a.untrack(t)
	a.mu.Unlock()
}
