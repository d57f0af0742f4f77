// Package rules asks a Rego policy, through OPA, and remembers each answer
// under exactly the input that it depends on.
package rules

import (
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"

	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/memo"
)

// Policy is a compiled policy with its remembered answers. It is safe for
// concurrent use.
type Policy struct {
	compiler *ast.Compiler
	store    storage.Store
	// txn stays open: nothing writes to the store.
	txn storage.Transaction

	management, gateway, wire, admin *plan
	// callerViews are the distinct sets of a caller's fields that queries read.
	callerViews []fieldSet
	queries     int
	roleScopes  map[string][]string

	digestLists *memo.Table[[][digestBytes]byte]
	exposures   *memo.Table[bool]
	outright    *memo.Table[bool]
	objections  *memo.Table[[]objection]
	verdicts    *memo.Table[*Verdict]

	evaluations atomic.Uint64
	verdictIDs  atomic.Int64
}

func (p *Policy) plan(surface input.Surface) *plan {
	switch surface {
	case input.Gateway:
		return p.gateway
	case input.Management:
		return p.management
	case input.Wire:
		return p.wire
	case input.Admin:
		return p.admin
	}
	panic("no such surface: " + string(surface))
}

// Evaluations counts the answers that OPA worked out because none was remembered.
func (p *Policy) Evaluations() uint64 { return p.evaluations.Load() }

// RoleScopes returns the scopes that a token's role stands for.
func (p *Policy) RoleScopes(role string) []string { return p.roleScopes[role] }

// ReadsAddress reports whether a surface's decisions can depend on the client's address.
func (p *Policy) ReadsAddress(surface input.Surface) bool {
	return p.plan(surface).whole.reads.fields&addressField != 0
}

// ReadsClock reports whether a surface's decisions can depend on the time.
func (p *Policy) ReadsClock(surface input.Surface) bool {
	return p.plan(surface).whole.reads.clock
}

// ExposesByRoute reports whether [Policy.Exposed] reads nothing of a request but its route.
func (p *Policy) ExposesByRoute(surface input.Surface) bool {
	reads := p.plan(surface).exposed.reads
	return !reads.clock && reads.fields&^routeOrNodeFields == 0
}

var exposedBody = binding(ast.NewTerm(exposedRef))

// Exposed reports whether a route is worth a login. On any fault it is not.
func (p *Policy) Exposed(f *Facts) bool {
	query := &p.plan(f.Surface).exposed
	key := query.key(f)
	exposed, found := p.exposures.Get(key)
	if found {
		return exposed
	}
	p.evaluations.Add(1)
	run := p.evaluate(query.reads.fields, f)
	defer run.end()
	values, err := results(run.query(exposedBody))
	if err != nil {
		return false
	}
	exposed = len(values) == 1 && values[0].Value == ast.Boolean(true)
	p.exposures.Put(key, exposed)
	return exposed
}

// Decide returns the policy's verdict. A fault in the policy is a refusal.
func (p *Policy) Decide(f *Facts) *Verdict {
	plan := p.plan(f.Surface)
	f.objections = f.objections[:0]
	for i := range plan.groups {
		if err := p.collect(&plan.groups[i], f); isTimeout(err) {
			return p.failure(err)
		} else if err != nil {
			// The failing rule refuses only if the decision gets as far as asking it.
			f.objections = f.objections[:0]
			return p.verdict(&plan.whole, f, false)
		}
	}
	return p.verdict(&plan.rest, f, len(plan.groups) > 0)
}

// Screen returns the verdict as if no custom rule objected. It serves to turn a
// request away before the objects that those rules look at are known.
func (p *Policy) Screen(f *Facts) *Verdict {
	plan := p.plan(f.Surface)
	f.objections = f.objections[:0]
	return p.verdict(&plan.screen, f, len(plan.groups) > 0 || plan.screen.id != plan.rest.id)
}

// DecideEvery returns an allowing verdict only if no name of the resource,
// whatever it is, could be refused.
func (p *Policy) DecideEvery(f *Facts) *Verdict {
	plan := p.plan(f.Surface)
	f.Resource.Name = ""
	if plan.rest.reads.fields&nameField != 0 {
		if verdict := p.Decide(f); !verdict.Allow {
			return verdict
		}
		return p.refusal("forbidden", "the policy reads names outside plain custom rules, so it may refuse some")
	}
	f.objections = f.objections[:0]
	for i := range plan.groups {
		collect := p.collect
		if plan.groups[i].reads.fields&nameField != 0 {
			collect = p.collectPossible
		}
		if err := collect(&plan.groups[i], f); err != nil {
			return p.failure(err)
		}
	}
	return p.verdict(&plan.rest, f, len(plan.groups) > 0)
}
