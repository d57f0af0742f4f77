package engine

import (
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/rules"
	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/internal/sha"
)

// caller is a principal with what has been worked out about it in one state.
// With many callers each pointer is a cache miss, so its parts are inline.
type caller struct {
	prepared  sync.Once
	principal *identity.Principal
	// held is the holding last used. Most callers only ever need their first.
	held       atomic.Pointer[holding]
	firstTaken atomic.Bool
	first      holding
	rules      rules.Caller
	part       audit.Part[audit.Caller]
}

type holding struct {
	subjects string
	surface  input.Surface
	vhost    string
	grants.Holding
}

// callerPage holds the callers of neighbouring principals, so that the list of
// all pages is small enough to stay in the processor's cache.
type callerPage [callersPerPage]caller

const callersPerPage = 16

func (s *State) caller(principal *identity.Principal, scratch *memo.Key) *caller {
	if principal == identity.Anonymous {
		return s.anonymous
	}
	if c := s.configuredCaller(principal); c != nil {
		return c
	}
	*scratch = visitorKey((*scratch)[:0], principal)
	digest := sha.Sum256(*scratch)
	c, found := s.visitors.Get(digest[:])
	if !found {
		c = s.newCaller(principal)
		s.visitors.Put(digest[:], c)
	}
	return c
}

// configuredCaller returns nil for a principal that is not of the state's directory.
func (s *State) configuredCaller(principal *identity.Principal) *caller {
	all := s.Directory.Principals()
	index, ok := principal.Ordinal()
	if !ok || index >= len(all) {
		return nil
	}
	place := &s.configured[index/callersPerPage]
	page := place.Load()
	for ; page == nil; page = place.Load() {
		place.CompareAndSwap(nil, new(callerPage))
	}
	c := &page[index%callersPerPage]
	prefetch.Of(principal.Tenant)
	c.prefetch()
	if c.prepared.Do(func() { s.prepare(c, all[index]) }); c.principal != principal {
		return nil
	}
	c.part.Prefetch()
	if held := c.held.Load(); held != nil {
		held.Prefetch()
	}
	return c
}

// Expect says that the principal with this ordinal may soon ask. It changes no result.
func (s *State) Expect(index int) {
	if page := s.configured[index/callersPerPage].Load(); page != nil {
		page[index%callersPerPage].prefetch()
	}
}

func (c *caller) prefetch() {
	prefetch.Within(c, 0, unsafe.Offsetof(c.rules)+1)
	prefetch.Within(c, unsafe.Offsetof(c.part), unsafe.Sizeof(""))
}

func (s *State) newCaller(p *identity.Principal) *caller {
	c := new(caller)
	s.prepare(c, p)
	return c
}

func (s *State) prepare(c *caller, p *identity.Principal) {
	seen := s.Describe(p)
	c.principal, c.part, c.rules = p, *audit.NewPart(seen), s.Revision.rules.Prepare(seen.Principal, seen.Tenant)
}

func visitorKey(key memo.Key, p *identity.Principal) memo.Key {
	key = key.Text(string(p.Kind)).Text(p.Name).Text(p.Role).List(p.Tags).List(p.Scopes).List(p.Groups)
	key = key.Flag(p.Scoped).Number(len(p.Permissions))
	for _, entry := range p.Permissions {
		key = key.Text(entry.Vhost).Text(entry.Configure.String()).Text(entry.Write.String()).Text(entry.Read.String())
	}
	if t := p.Tenant; t != nil {
		key = key.Text(t.Name).Text(string(t.Status)).Text(t.Plan.Name).List(t.Plan.Features)
	}
	return key
}

func (s *State) holding(c *caller, verdict *rules.Verdict, facts *rules.Facts) (*holding, error) {
	held := c.held.Load()
	if held != nil && held.subjects == verdict.SubjectsKey && held.surface == facts.Surface && held.vhost == facts.Vhost {
		return held, nil
	}
	scope := "vhost:" + facts.Vhost
	if facts.Surface == input.Gateway {
		scope = "tenant:" + c.rules.Tenant.Name
	}
	if held = &c.first; c.firstTaken.Swap(true) {
		held = new(holding)
	}
	held.subjects, held.surface, held.vhost = verdict.SubjectsKey, facts.Surface, strings.Clone(facts.Vhost)
	if err := s.Revision.grants.Hold(&held.Holding, verdict.Subjects, c.principal.String(), scope); err != nil {
		return nil, err
	}
	c.held.Store(held)
	return held, nil
}
