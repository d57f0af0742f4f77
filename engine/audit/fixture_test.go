package audit

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

func openLog(t testing.TB, options Options) *Log {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	log, err := Open(options)
	check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

var (
	someBasis = NewPart(Basis{Revision: "3f9a1c0be2d47785", Directory: "a41c77e09b3d5f12"})
	popRoute  = NewPart(Route{input.Gateway, input.Route{Class: "consume", Method: "GET", Pattern: "/api/v1/pop/queue/{queue}"}})
	allowed   = NewPart(Verdict{Allow: true, Lines: []string{"gateway.rego:31", "grants.csv:3"}})
	forbidden = NewPart(Verdict{Refusal: "forbidden", Reasons: []string{"payroll is for the finance team"}})
)

func keyCaller(tenant, name string) *Part[Caller] {
	return NewPart(Caller{
		input.Principal{Kind: identity.KindKey, Name: name, Scopes: []string{"consume", "produce"}},
		input.Tenant{Name: tenant, Plan: "pro", Status: identity.Active},
	})
}

func pop(caller *Part[Caller], queue string, verdict *Part[Verdict]) *Entry {
	return &Entry{
		Time: time.Now(), Basis: someBasis, Route: popRoute, Caller: caller, Verdict: verdict,
		Method: "GET", Path: "/api/v1/pop/queue/" + queue, ClientIP: netip.MustParseAddr("10.1.2.3"),
		Objects: []Object{{Action: identity.Read, Kind: input.Queue, Name: queue, Permitted: true, Refused: !verdict.Value.Allow}},
	}
}

// traffic is pops by 10,000 keys of 1,000 tenants on 100 queues, in random order.
func traffic() []*Entry {
	random := rand.New(rand.NewPCG(1, 2))
	callers := make([]*Part[Caller], 10_000)
	for i := range callers {
		callers[i] = keyCaller(fmt.Sprintf("tenant-%d", i/10), fmt.Sprintf("key-%d", i))
	}
	entries := make([]*Entry, 1<<15)
	for i := range entries {
		entries[i] = pop(callers[random.IntN(len(callers))], fmt.Sprintf("orders.%d", random.IntN(100)), allowed)
	}
	return entries
}

func appendPops(t testing.TB, log *Log, count int) []ID {
	t.Helper()
	ids := make([]ID, count)
	for i := range ids {
		var err error
		ids[i], err = log.Append(pop(keyCaller("acme", "ingest"), fmt.Sprint("q", i), allowed))
		check(t, err)
	}
	return ids
}

func localKeys(t failer, dir string) []ed25519.PublicKey {
	keys, err := ReadPublicKeys(PublicKeyPath(Options{Dir: dir}.KeyPath()))
	check(t, err)
	return keys
}

func verify(t failer, dir string, heads ...Head) *Report {
	t.Helper()
	report, err := NewReader(dir).Verify(context.Background(), VerifyOptions{Keys: localKeys(t, dir), Heads: heads})
	check(t, err)
	return report
}

func verifyWhole(t failer, dir string, heads ...Head) *Report {
	t.Helper()
	report := verify(t, dir, heads...)
	if len(report.Problems) > 0 {
		t.Fatalf("verification found %+v", report.Problems)
	}
	return report
}

func records(t failer, dir string, filter Filter) (found []*Record) {
	t.Helper()
	for record, err := range NewReader(dir).Records(context.Background(), filter) {
		check(t, err)
		found = append(found, record.Clone())
	}
	return found
}

func idsOf(records []*Record) (ids []ID) {
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	return ids
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitPacked waits until only the live segment is without its index.
func awaitPacked(t testing.TB, dir string) {
	t.Helper()
	eventually(t, "the closed segments are packed", func() bool {
		all, plain, err := folder(dir).segments()
		check(t, err)
		return len(plain) == 1 && !slices.ContainsFunc(all[:len(all)-1], func(id segmentID) bool {
			index, _ := readIndex(folder(dir), id)
			return index == nil
		})
	})
}

// inRuns fills a log with a segment for each run, of which the last is plain.
func inRuns(t testing.TB, runs int, fill func(log *Log, run int)) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for run := range runs {
		log := openLog(t, Options{Dir: dir})
		fill(log, run)
		awaitPacked(t, dir)
		check(t, log.Close())
	}
	return dir
}

func activityOf(t failer, reader *Reader, filter Filter) *Activity {
	t.Helper()
	found, err := reader.Search(context.Background(), Search{Filter: filter, Limit: 1, Count: true, Budget: time.Hour})
	check(t, err)
	return found.Activity
}
