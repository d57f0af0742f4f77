package engine

import (
	"crypto/sha256"
	"slices"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/rules"
)

// State is one revision with one directory: all that a request sees. It is safe
// for concurrent use.
type State struct {
	Revision  *Revision
	Directory *identity.Directory

	basis *audit.Part[audit.Basis]
	// configured has a place for each of the directory's principals; visitors
	// keeps the others. Both fill on first use.
	configured []atomic.Pointer[caller]
	visitors   *memo.Table[*caller]
	// anonymous is who every request starts as.
	anonymous *caller
	views     *otter.Cache[viewKey, *View]
}

// NewState pairs a revision with a directory.
func NewState(revision *Revision, directory *identity.Directory) *State {
	s := &State{
		Revision:   revision,
		Directory:  directory,
		basis:      audit.NewPart(audit.Basis{Revision: revision.id, Directory: directory.Version(), OperatorEnabled: directory.OperatorEnabled}),
		configured: make([]atomic.Pointer[caller], len(directory.Principals())),
		visitors:   memo.New[*caller](1 << 16),
		views:      newViewCache(),
	}
	s.anonymous = s.newCaller(identity.Anonymous)
	return s
}

// Basis names the state as its records do.
func (s *State) Basis() audit.Basis { return s.basis.Value }

// caller is a principal with what has been worked out about it in one state.
// With many callers each pointer is a cache miss, so its parts are inline.
type caller struct {
	principal *identity.Principal
	// held is the holding last used. Most callers only ever need one.
	held  atomic.Pointer[holding]
	rules rules.Caller
	part  audit.Part[audit.Caller]
}

type holding struct {
	subjects string
	surface  input.Surface
	vhost    string
	grants.Holding
}

func (s *State) caller(principal *identity.Principal, scratch *memo.Key) *caller {
	if index, ok := principal.Ordinal(); ok && index < len(s.configured) {
		if c := s.configured[index].Load(); c != nil && c.principal == principal {
			return c
		}
		if s.Directory.Principals()[index] == principal {
			c := s.newCaller(principal)
			s.configured[index].Store(c)
			return c
		}
	}
	if principal == identity.Anonymous {
		return s.anonymous
	}
	*scratch = visitorKey((*scratch)[:0], principal)
	digest := sha256.Sum256(*scratch)
	c, found := s.visitors.Get(digest[:])
	if !found {
		c = s.newCaller(principal)
		s.visitors.Put(digest[:], c)
	}
	return c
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

func (s *State) newCaller(p *identity.Principal) *caller {
	seen := s.Describe(p)
	return &caller{principal: p, part: *audit.NewPart(seen), rules: s.Revision.rules.Prepare(seen.Principal, seen.Tenant)}
}

// Describe returns a principal as the policy sees it, with the scopes of its role.
func (s *State) Describe(p *identity.Principal) audit.Caller {
	scopes := p.Scopes
	if p.Role != "" {
		scopes = slices.Concat(scopes, s.Revision.rules.RoleScopes(p.Role))
	}
	seen := audit.Caller{
		Principal: input.Principal{
			Kind: p.Kind, Name: p.Name, Scoped: p.Scoped,
			Tags: orEmpty(p.Tags), Scopes: orEmpty(scopes), Groups: orEmpty(p.Groups), Vhosts: p.Vhosts(),
		},
		Tenant: input.Tenant{Features: []string{}},
	}
	if t := p.Tenant; t != nil {
		seen.Tenant = input.Tenant{Name: t.Name, Plan: t.Plan.Name, Features: orEmpty(t.Plan.Features), Status: t.Status}
	}
	return seen
}

func orEmpty(list []string) []string {
	if list == nil {
		return []string{}
	}
	return list
}
