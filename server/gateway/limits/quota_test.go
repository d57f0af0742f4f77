//go:build real

package limits_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/valkey-io/valkey-go"

	"github.com/mqgate/mqgate/adapters/valkey"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/testfleet"
	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

const monthly = 900

// link is a node's connection to a real Valkey, which can fail.
type link struct {
	*valkey.Counters
	down atomic.Bool
	// loseAnswer takes the link down once a report with messages has been counted, and
	// delay once it has been sent. That one arrives on a call of late.
	loseAnswer, delay atomic.Bool
	late              chan func()
	// heard is the count in the latest answer.
	heard atomic.Int64
	// afterFreeing runs once, between the arrival of a report with no parked pop and its answer.
	afterFreeing atomic.Pointer[func()]
}

func (l *link) Exchange(ctx context.Context, report usage.Report) (usage.Standing, error) {
	publishes := len(report.Tenants) > 0 && report.Tenants[0].Month.Published > 0
	if publishes && !l.down.Load() && l.delay.Swap(false) {
		l.down.Store(true)
		report.Tenants = []usage.Spending{report.Tenants[0]}
		l.late <- func() { _, _ = l.Counters.Exchange(context.Background(), report) }
	}
	if l.down.Load() {
		return usage.Standing{}, errCut
	}
	standing, err := l.Counters.Exchange(ctx, report)
	if len(report.Tenants) > 0 && report.Tenants[0].Parked == 0 {
		if after := l.afterFreeing.Swap(nil); after != nil {
			(*after)()
		}
	}
	if publishes && l.loseAnswer.Swap(false) {
		l.down.Store(true)
		return usage.Standing{}, errCut
	}
	if len(standing.Tenants) > 0 {
		l.heard.Store(standing.Tenants[0].Published)
	}
	return standing, err
}

type member struct {
	*rig
	*link
	fleet *limits.Fleet
}

// trio is three nodes with one tenant, and the usage that they have stored.
type trio struct {
	*testing.T

	url     string
	admin   client.Client
	a, b, c *member

	stored    atomic.Int64
	usageDown atomic.Bool
}

func (f *trio) Published(context.Context, time.Time) (map[string]int64, error) {
	if f.usageDown.Load() {
		return nil, errCut
	}
	return map[string]int64{"acme": f.stored.Load()}, nil
}

func (f *trio) check(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func newTrio(t *testing.T, url string) *trio {
	f := &trio{T: t, url: url}
	options, err := client.ParseURL(url)
	f.check(err)
	f.admin, err = client.NewClient(options)
	f.check(err)
	t.Cleanup(f.admin.Close)
	f.a, f.b, f.c = f.start(), f.start(), f.start()
	f.await(false, f.a, f.b, f.c)
	f.usageDown.Store(true) // unless a test needs it
	return f
}

func (f *trio) start() *member {
	counters, err := valkey.Open(f.url)
	f.check(err)
	f.Cleanup(counters.Close)
	m := &member{rig: newRig(nil), link: &link{Counters: counters, late: make(chan func(), 1)}}
	m.tenant, m.plan.MonthlyMessages, m.cell.Now = "acme", monthly, func() time.Time { return start.Add(time.Since(launched)) }
	m.fleet, err = m.cell.Join(f.Context(), m.link, f)
	f.check(err)
	f.Cleanup(m.fleet.Close)
	m.restart(f.stored.Load())
	return m
}

var launched = time.Now()

func (f *trio) await(alone bool, members ...*member) {
	f.Helper()
	for _, m := range members {
		testgate.Eventually(f, "the node has lost or found the others", func() bool {
			nodes, isAlone := m.fleet.Status()
			return isAlone == alone && nodes >= int64(len(members))
		})
	}
}

func (f *trio) cut(members ...*member) {
	for _, m := range members {
		m.down.Store(true)
	}
	f.await(true, members...)
}

// mend lets the nodes report again, one after the other.
func (f *trio) mend(members ...*member) {
	for _, m := range members {
		m.heard.Store(-1)
		m.down.Store(false)
		testgate.Eventually(f, "the node has reported", func() bool { return m.heard.Load() >= 0 })
	}
	f.await(false, members...)
}

func (f *trio) command(words ...string) string {
	text, err := f.admin.Do(f.Context(), f.admin.B().Arbitrary(words...).Build()).ToString()
	f.check(err)
	return text
}

// backUp returns a step that takes Valkey back to this moment.
func (f *trio) backUp() (restore func()) {
	dumps := f.command("EVAL", `local all = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do all[key] = redis.call('DUMP', key) end
		return cmsgpack.pack(all)`, "0")
	return func() {
		f.command("FLUSHDB")
		f.command("EVAL", `for key, dump in pairs(cmsgpack.unpack(ARGV[1])) do redis.call('RESTORE', key, 0, dump) end return ''`, "0", dumps)
	}
}

func (f *trio) passes(m *member, count int) bool {
	passed := !m.send(messages(count)).Refused()
	if passed {
		f.stored.Add(int64(count))
	}
	return passed
}

func (f *trio) push(m *member, count int) {
	if f.Helper(); !f.passes(m, count) {
		f.Fatalf("%d messages were refused after %d", count, f.stored.Load())
	}
}

// wantExact finds that just what is left of the quota passes.
func (f *trio) wantExact(m *member) {
	f.Helper()
	left := monthly - int(f.stored.Load())
	if f.passes(m, left+1) {
		f.Fatalf("%d messages passed, with %d left", left+1, left)
	}
	f.push(m, left)
}

func (f *trio) wantNoMoreThanTheQuota() {
	f.Helper()
	for _, m := range []*member{f.b, f.c, f.a} {
		for f.passes(m, 30) {
		}
	}
	if got := f.stored.Load(); got > monthly || got < monthly-90 {
		f.Errorf("%d messages passed, under a quota of %d", got, monthly)
	}
}

func TestTheQuotaHoldsThroughOutages(t *testing.T) {
	server, err := testfleet.StartValkey()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var running sync.WaitGroup // They mostly wait, so all run at once.
	defer running.Wait()
	for name, test := range outages {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(newTrio(t, server.NewDatabase())) }) })
	}
}

var outages = map[string]func(*trio){
	"idle nodes follow the count": func(f *trio) {
		f.push(f.a, 720)
		testgate.Pass(3 * time.Second)
		f.cut(f.a, f.b, f.c)
		f.wantNoMoreThanTheQuota()
	},
	"the stored usage has what idle nodes missed": func(f *trio) {
		f.usageDown.Store(false)
		f.b.down.Store(true)
		f.c.down.Store(true)
		f.push(f.a, 720)
		f.a.down.Store(true)
		f.wantNoMoreThanTheQuota()
	},
	"a part is not renewed while the others come back": func(f *trio) {
		f.cut(f.a, f.b, f.c)
		f.push(f.a, 300)
		f.a.down.Store(false)
		testgate.Eventually(f, "the node has reported", func() bool { return f.a.heard.Load() == 300 })
		time.Sleep(50 * time.Millisecond)
		passed := f.passes(f.a, 100)
		if _, alone := f.a.fleet.Status(); passed && alone {
			f.Error("the node spent more than its third")
		}
	},
	"an empty Valkey is filled, the least informed node first": func(f *trio) {
		f.push(f.b, 60)
		f.cut(f.b)
		f.push(f.a, 300)
		f.push(f.b, 100)
		f.cut(f.a, f.c)
		f.push(f.a, 50)
		f.command("FLUSHDB")
		f.mend(f.b, f.a)
		f.wantExact(f.a)
	},
	"an empty Valkey is filled, a new node first": func(f *trio) {
		f.push(f.a, 300)
		f.cut(f.a, f.b, f.c)
		f.push(f.a, 100)
		f.command("FLUSHDB")
		f.push(f.start(), 50)
		f.mend(f.a)
		f.wantExact(f.a)
	},
	"Valkey comes back with old data": func(f *trio) {
		f.push(f.a, 90)
		restore := f.backUp()
		f.push(f.a, 90)
		f.push(f.b, 120)
		f.cut(f.a, f.b, f.c)
		f.push(f.a, 100)
		restore()
		f.mend(f.a, f.b)
		f.wantExact(f.b)
	},
	"a node starts while another is cut off": func(f *trio) {
		f.push(f.a, 300)
		f.cut(f.a)
		f.push(f.a, 100)
		f.push(f.start(), 50)
		f.mend(f.a)
		f.wantExact(f.a)
	},
	"a node never comes back": func(f *trio) {
		f.usageDown.Store(false)
		f.push(f.a, 90)
		f.cut(f.a, f.b, f.c)
		f.push(f.a, 100)
		f.push(f.c, 200)
		f.mend(f.a)
		for deadline := time.Now().Add(10 * time.Second); f.a.heard.Load() < 390 && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
		f.wantExact(f.a)
	},
	"an answer is lost": func(f *trio) {
		f.a.loseAnswer.Store(true)
		f.push(f.a, 200)
		f.mend(f.a)
		f.wantExact(f.b)
	},
	"a report arrives after its successor": func(f *trio) {
		f.a.delay.Store(true)
		f.push(f.a, 200)
		f.mend(f.a)
		(<-f.a.late)()
		f.wantExact(f.b)
	},
}
