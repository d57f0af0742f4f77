package rules

import (
	"crypto/sha256"
	"net/netip"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/memo"
)

// Facts is one question to a policy. Its strings may point into a request's
// buffers: nothing that is remembered keeps them. It also holds scratch space,
// so it serves one goroutine, and reusing it saves allocations.
type Facts struct {
	Surface         input.Surface
	Route           *input.Route
	Caller          *Caller
	OperatorEnabled bool
	Vhost           string
	Effects         input.Effects
	// Action is "" when no object is in question, and Resource is then ignored.
	Action     identity.Action
	Resource   input.Resource
	RoutingKey string
	ClientIP   netip.Addr
	// Second is the policy's clock, in Unix time.
	Second int64

	key        memo.Key
	objections []objection
}

// Caller is a principal and its tenant, prepared for one policy.
type Caller struct {
	// digests has the hash of each of the policy's callerViews, so that callers
	// whom a query cannot tell apart share its remembered answers.
	digests [][digestBytes]byte

	Principal input.Principal
	Tenant    input.Tenant
}

const digestBytes = 16

// Prepare returns a caller for use with this policy only.
func (p *Policy) Prepare(principal input.Principal, tenant input.Tenant) Caller {
	caller := Caller{Principal: principal, Tenant: tenant, digests: make([][digestBytes]byte, len(p.callerViews))}
	facts := &Facts{Caller: &caller}
	all := make([]byte, 0, len(p.callerViews)*digestBytes)
	for i, view := range p.callerViews {
		facts.key = facts.key[:0]
		for field := range view.all() {
			facts.key = field.key(facts.key, facts)
		}
		digest := sha256.Sum256(facts.key)
		caller.digests[i] = [digestBytes]byte(digest[:])
		all = append(all, digest[:digestBytes]...)
	}
	// Most callers are alike, and one list that they share stays in the processor's cache.
	if shared, found := p.digestLists.Get(all); found {
		caller.digests = shared
	} else {
		p.digestLists.Put(all, caller.digests)
	}
	return caller
}
