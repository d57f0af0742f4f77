package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/memo"
)

// State is one revision with one directory: all that a request sees. It is safe
// for concurrent use.
type State struct {
	Revision  *Revision
	Directory *identity.Directory

	// serial tells it from every other state of this process, and is never zero.
	serial uint64
	basis  *audit.Part[audit.Basis]
	// configured has a place for each of the directory's principals; visitors
	// keeps the others. Both fill on first use.
	configured []atomic.Pointer[callerPage]
	visitors   *memo.Table[*caller]
	// anonymous is who every request starts as.
	anonymous *caller
	patience  time.Duration
	views     *otter.Cache[viewKey, *View]
}

var states atomic.Uint64

// NewState pairs a revision with a directory.
func NewState(revision *Revision, directory *identity.Directory) *State {
	s := &State{
		Revision:   revision,
		Directory:  directory,
		serial:     states.Add(1),
		basis:      audit.NewPart(audit.Basis{Revision: revision.id, Directory: directory.Version(), OperatorEnabled: directory.OperatorEnabled}),
		configured: make([]atomic.Pointer[callerPage], len(directory.Principals())/callersPerPage+1),
		visitors:   memo.New[*caller](1 << 16),
		views:      newViewCache(),
		patience:   decisionPatience,
	}
	s.anonymous = s.newCaller(identity.Anonymous)
	return s
}

// Basis names the state as its records do.
func (s *State) Basis() audit.Basis { return s.basis.Value }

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
