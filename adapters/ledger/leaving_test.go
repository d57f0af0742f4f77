package ledger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/usage"
)

// pair is two nodes on one database, with a tenant that may have one queue.
type pair struct {
	*testing.T

	now  time.Time
	a, b *ledger.Names
}

var queuesOfAcme = usage.Scope{Tenant: "acme"}

func newPair(t *testing.T) *pair {
	p, db := &pair{T: t, now: time.Unix(1_800_000_000, 0)}, open(t, t.TempDir())
	clock := func() time.Time { return p.now }
	p.a, p.b = ledger.NewSharedNames(db, clock), ledger.NewSharedNames(db, clock)
	p.list(p.now, "old")
	return p
}

func (p *pair) list(asked time.Time, names ...string) {
	must(p, p.a.Reconcile(p.Context(), usage.Listing{Scope: queuesOfAcme, Names: names, Asked: asked, Settled: asked.Add(-time.Minute)}))
}

func (p *pair) claim(name string) (refused *usage.Claim) {
	refused, err := p.a.Claim(p.Context(), []usage.Claim{{Scope: queuesOfAcme, Names: []string{name}, Cap: 1}}, p.now)
	must(p, err)
	return refused
}

func TestASharedNameCountsUntilAllHaveHadTimeToHear(t *testing.T) {
	for name, lose := range map[string]func(*pair){
		"deleted":  func(p *pair) { must(p, p.a.Forget(p.Context(), "acme", "old")) },
		"unlisted": func(p *pair) { p.list(p.now) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			lose(p)
			for _, want := range [][]usage.Leaving{{{Tenant: "acme", QueueKey: usage.NameKey("old")}}, nil} {
				if leaving, all, err := p.b.Poll(t.Context()); err != nil || all || !slices.Equal(leaving, want) {
					t.Errorf("the other node hears %v, %v, %v; want %v", leaving, all, err, want)
				}
			}
			refused := p.claim("new")
			if refused == nil || !refused.RoomAt.After(p.now) {
				t.Fatalf("got %+v, want a refusal until later", refused)
			}

			p.now = p.now.Add(time.Hour)
			if p.list(refused.RoomAt.Add(-time.Millisecond)); p.claim("new") == nil {
				t.Fatal("a listing that was asked for too early made room")
			}
			if p.list(refused.RoomAt); p.claim("new") != nil {
				t.Error("there is no room at the time that was given")
			}
			if _, all, err := p.b.Poll(t.Context()); !all {
				t.Errorf("a node that has not polled for an hour keeps what it knows (%v)", err)
			}
		})
	}
}

func TestASharedNameThatIsUsedAgainStays(t *testing.T) {
	for name, use := range map[string]func(*pair){
		"claimed": func(p *pair) { p.claim("old") },
		"listed":  func(p *pair) { p.list(p.now, "old") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			must(t, p.b.Forget(t.Context(), "acme", "old"))
			use(p)
			p.now = p.now.Add(5 * time.Second)
			if p.list(p.now); p.claim("new") == nil {
				t.Error("its old mark let it be dropped at once")
			}
		})
	}
}
