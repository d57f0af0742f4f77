package engine

import (
	"fmt"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/nameset"
)

// What follows tells which callers, routes and names a state cannot tell apart,
// so that a survey of all of them need ask about only one of each sort.

// CallerLikeness is the same for two principals that differ, on a surface, in
// nothing but the grants on their own names.
func (s *State) CallerLikeness(surface input.Surface, p *identity.Principal) string {
	likeness := s.Revision.rules.CallerLikeness(surface, &s.newCaller(p).rules)
	if p.Scoped {
		likeness += fmt.Sprintf("%q", p.Permissions)
	}
	return likeness
}

// GrantLikeness is the same for two principals, named as in grants, whose own
// names bring them the same lines in a scope.
func (r *Revision) GrantLikeness(principal, scope string) (string, error) {
	if r.grants == nil {
		return "", nil
	}
	return r.grants.Likeness(principal, scope)
}

// RouteLikeness is the same for two routes of a surface on which the same
// question gets the same outcome.
func (r *Revision) RouteLikeness(route *Route) string {
	return fmt.Sprint(r.rules.RouteLikeness(route.Surface, &route.Route), route.Effects, route.Partial, route.MustSee)
}

// ReadsNames reports whether the Rego of a surface looks at the names of objects.
func (r *Revision) ReadsNames(surface input.Surface) bool { return r.rules.ReadsName(surface) }

// ReadsRoutingKey reports whether a surface's decisions can depend on the routing key.
func (r *Revision) ReadsRoutingKey(surface input.Surface) bool {
	return r.rules.ReadsRoutingKey(surface)
}

// Screen returns the refusal that a request gets before its query and body are read, or nil.
func (s *State) Screen(q *Question) *Decision { return s.screen(q) }

// Refine splits parts until [State.DecideObject] allows all names of a part, in
// the object's place, or none.
func (s *State) Refine(q *Question, object Object, names *nameset.Names, parts []nameset.Set) ([]nameset.Set, error) {
	parts, err := s.refine(q, q.Route, object, names, parts)
	if err != nil || !q.Route.MustSee {
		return parts, err
	}
	object.Action = identity.Read
	return s.refine(q, q.Route.seenIn[object.Kind], object, names, parts)
}

func (s *State) refine(q *Question, route *Route, object Object, names *nameset.Names, parts []nameset.Set) (_ []nameset.Set, err error) {
	policy, facts := s.Revision.rules, s.facts(q)
	facts.Route, facts.Action, facts.Resource.Kind = &route.Route, object.Action, object.Kind
	if object.Vhost != "" {
		facts.Vhost = object.Vhost
	}
	var matched []nameset.Set
	if q.Principal.Scoped && policy.ReadsPermitted(route.Surface) {
		matched = matchPattern(q.Principal.PatternFor(object.Action, facts.Vhost), names)
		parts = nameset.Refine(parts, matched...)
	}
	permitted := func(part nameset.Set) bool { return len(matched) == 0 || matched[0].Has(part.First()) }

	refined := make([]nameset.Set, 0, 2*len(parts))
	for _, part := range parts {
		facts.Resource.Permitted = permitted(part)
		alike, err := policy.Refine(facts, names, []nameset.Set{part})
		if err != nil {
			return nil, err
		}
		for _, part := range alike {
			facts.Resource.Name = names.List[part.First()]
			verdict := policy.Decide(facts)
			if !verdict.Allow || s.Revision.grants == nil {
				refined = append(refined, part)
				continue
			}
			held, err := s.holding(q.scratch.caller, verdict, facts)
			if err != nil {
				return nil, err
			}
			allow, deny := held.Distinctions(string(object.Action), string(object.Kind), names)
			refined = append(refined, nameset.Refine([]nameset.Set{part}, allow, deny)...)
		}
	}
	return refined, nil
}

// matchPattern returns the names that a user's pattern matches, and those on which it gives up.
func matchPattern(pattern identity.Pattern, names *nameset.Names) []nameset.Set {
	sets, _ := names.Remember(nil, pattern.String(), func() ([]nameset.Set, error) {
		matched, failed := names.None(), names.None()
		for i, name := range names.List {
			if matches, err := pattern.Matches(name); err != nil {
				failed.Add(i)
			} else if matches {
				matched.Add(i)
			}
		}
		return []nameset.Set{matched, failed}, nil
	})
	return sets
}

// Spelled calls found with the objects that the policy's text names, each with
// the pattern of the scopes in which it does, and returns the vhosts that it
// names. A name with a star is an example of those that fit it.
func (r *Revision) Spelled(found func(scope string, kind input.Kind, name string)) (vhosts []string) {
	kinds := []input.Kind{input.Queue, input.Exchange}
	for _, name := range r.rules.SpelledNames() {
		for _, kind := range kinds {
			found("*", kind, name)
		}
	}
	vhosts = r.rules.SpelledVhosts()
	if r.grants == nil {
		return vhosts
	}
	for scope, object := range r.grants.Targets() {
		if vhost, exists := grants.Example(scope, "vhost:"); exists {
			vhosts = append(vhosts, vhost)
		}
		for _, kind := range kinds {
			if name, exists := grants.Example(object, string(kind)+":"); exists {
				found(scope, kind, name)
			}
		}
	}
	return vhosts
}
