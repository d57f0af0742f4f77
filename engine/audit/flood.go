package audit

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
)

const (
	// refusalsPerSecond is how many of one caller's refusals get records of their own.
	refusalsPerSecond = 100
	// Without a login, a refusal counts once more for each longPathBytes of its path.
	longPathBytes = 1 << 10
	// A summary tells apart maxTallied values of a kind, and shows the commonest.
	maxTallied = 4096
	commonest  = 10
)

// floods counts refusals by caller, so that a flood cannot fill the disk.
type floods struct {
	mu      sync.Mutex
	callers map[floodKey]*flood
	closed  bool
	// unwritten holds summaries that the disk has not taken yet. Only the keeper uses it.
	unwritten []Summary
}

// floodKey has the tenant because two tenants' tokens may bear one name.
type floodKey struct {
	kind         identity.Kind
	name, tenant string
}

type flood struct {
	second   int64
	recorded int // in that second

	folded                             int
	routes, refusals, addresses, names tally
}

// foldable reports whether a flood of such entries goes into summaries. Beside
// refusals, that is OPTIONS: it needs no login and has no effect.
func (e *Entry) foldable() bool {
	return e.Refused() || e.Method == "OPTIONS" && e.Caller.Value.Principal.Kind == identity.KindAnonymous
}

// fold reports whether the refusal is past its caller's share, and counts it if so.
func (f *floods) fold(e *Entry, now time.Time) bool {
	caller := &e.Caller.Value
	key := floodKey{caller.Principal.Kind, caller.Principal.Name, caller.Tenant.Name}
	weight := 1
	if key.kind == identity.KindAnonymous {
		key = floodKey{kind: key.kind}
		weight += len(e.Path) / longPathBytes
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return false
	}
	c := f.callers[key]
	if c == nil {
		if f.callers == nil {
			f.callers = map[floodKey]*flood{}
		}
		c = new(flood)
		f.callers[floodKey{identity.Kind(strings.Clone(string(key.kind))), strings.Clone(key.name), strings.Clone(key.tenant)}] = c
	}
	if second := now.Unix(); second != c.second {
		c.second, c.recorded = second, 0
	}
	if c.recorded < refusalsPerSecond {
		c.recorded += weight
		return false
	}
	c.folded++
	route, text := &e.Route.Value, make([]byte, 0, 128)
	c.routes.add(append(append(append(append(append(text, route.Surface...), ' '), route.Method...), ' '), route.Pattern...))
	c.refusals.add(append(text, e.Why()...))
	c.addresses.add(e.ClientIP.AppendTo(text))
	c.names.add(append(text, e.Claimed...))
	return true
}

// Why is the short cause of a refusal: the limit, or else the policy's word.
func (e *Entry) Why() string { return cmp.Or(e.Limit, e.Verdict.Value.Refusal) }

// drain returns a summary for each caller with folded refusals, and forgets quiet callers.
func (f *floods) drain(now time.Time) []Summary {
	f.mu.Lock()
	defer f.mu.Unlock()
	var summaries []Summary
	for key, c := range f.callers {
		if c.folded > 0 {
			summaries = append(summaries, Summary{
				Principal: (&identity.Principal{Kind: key.kind, Name: key.name}).String(),
				Tenant:    key.tenant,
				Count:     c.folded,
				Routes:    c.routes.top(),
				Refusals:  c.refusals.top(),
				Addresses: c.addresses.top(),
				Names:     c.names.top(),
			})
			*c = flood{second: c.second, recorded: c.recorded}
		}
		if c.second != now.Unix() {
			delete(f.callers, key)
		}
	}
	return summaries
}

// close stops folding, since no later summary would be written.
func (f *floods) close() []Summary {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	return f.drain(time.Now())
}

func (l *Log) writeSummaries(summaries []Summary) error {
	f := &l.floods
	for f.unwritten = append(f.unwritten, summaries...); len(f.unwritten) > 0; f.unwritten = f.unwritten[1:] {
		summary := f.unwritten[0]
		summary.Names = slices.Clone(summary.Names) // appendNote changes them
		if err := l.appendNote(&Note{Type: TypeSummary, Summary: &summary}); err != nil {
			return err
		}
	}
	return nil
}

// tally counts texts. The counts are pointers so that a known text needs no copy.
type tally map[string]*int

func (t *tally) add(text []byte) {
	if count := (*t)[string(text)]; count != nil {
		*count++
	} else if len(text) > 0 && len(*t) < maxTallied {
		if *t == nil {
			*t = tally{}
		}
		(*t)[string(text)] = new(1)
	}
}

func (t *tally) top() []Count {
	var counts []Count
	for text, count := range *t {
		counts = append(counts, Count{text, *count})
	}
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Value, b.Value)) })
	return counts[:min(len(counts), commonest)]
}
