package engine

import (
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/rules"
)

// Exposed reports whether the question's route is worth a login.
func (s *State) Exposed(q *Question) bool {
	if q.Route.exposedIn.Load() == s.serial {
		return true
	}
	exposed := s.Revision.rules.Exposed(s.facts(q))
	if exposed && s.Revision.rules.ExposesByRoute(q.Route.Surface) {
		q.Route.exposedIn.Store(s.serial)
	}
	return exposed
}

// Decide answers a question without recording it. Every object must be allowed,
// unless the route is partial: then the refused ones are only marked. The lists
// of an allowed question get their views.
func (s *State) Decide(q *Question) *Decision {
	var decision *Decision
	switch {
	case q.Route.Partial:
		decision = s.decideEach(q)
	case len(q.Objects) > 0:
		decision = s.decideAll(q)
	default:
		decision = s.decideWhole(q)
	}
	for i := 0; decision.Allow && i < len(q.Lists); i++ {
		decision = s.filter(q, &q.Lists[i], decision)
	}
	return decision
}

// screen returns a refusal if the request can have one before it is described, or nil.
func (s *State) screen(q *Question) *Decision {
	if s.Revision.rules.Screen(s.facts(q)).Allow {
		return nil
	}
	if decision := s.Decide(q); !decision.Allow {
		return decision
	}
	return nil
}

func (s *State) decideWhole(q *Question) *Decision {
	return s.Revision.decision(s.Revision.rules.Decide(s.facts(q)), notAsked, &q.scratch.key)
}

func (s *State) decideAll(q *Question) *Decision {
	var allowed *Decision
	var limit deadline
	for i := range q.Objects {
		if limit.passed(s, i, len(q.Objects)) {
			return tooSlow()
		}
		decision := s.DecideObject(q, &q.Objects[i])
		switch {
		case !decision.Allow:
			return s.asWholeOr(q, decision)
		case allowed == nil:
			allowed = decision
		case allowed != decision:
			allowed = allowed.with(decision)
		}
	}
	return allowed
}

// asWholeOr returns the refusal of the request as a whole if it has one, since
// that is not the object's fault, and otherwise the object's.
func (s *State) asWholeOr(q *Question, refusal *Decision) *Decision {
	if !refusal.gaveUp() && !refusal.verdict.Allow {
		if whole := s.decideWhole(q); !whole.Allow {
			return whole
		}
	}
	return refusal
}

func (s *State) decideEach(q *Question) *Decision {
	whole := s.decideWhole(q)
	var limit deadline
	for i := 0; whole.Allow && i < len(q.Objects); i++ {
		if limit.passed(s, i, len(q.Objects)) {
			return tooSlow()
		}
		decision := s.DecideObject(q, &q.Objects[i])
		if decision.gaveUp() {
			return decision
		}
		whole = whole.with(decision)
	}
	return whole
}

// DecideObject answers for one object in the question's context, without recording it.
func (s *State) DecideObject(q *Question, object *Object) *Decision {
	decision := s.ask(q, q.Route, object, named)
	if decision.Allow && q.Route.MustSee && object.Kind != "" {
		row := Object{Action: identity.Read, Kind: object.Kind, Name: object.Name, Vhost: object.Vhost, RoutingKey: object.RoutingKey, Every: object.Every}
		if hidden := s.ask(q, q.Route.seenIn[object.Kind], &row, listed); !hidden.Allow {
			refusal := audit.Verdict{Refusal: decision.verdict.Refusal, Reasons: hidden.Reasons, Lines: hidden.Lines}
			decision = newDecision(refusal, hidden.Rule, hidden.verdict)
		}
	}
	object.Refused = !decision.Allow
	return decision
}

// role is how an object comes into a question.
type role bool

const (
	// named is an object of the request, and goes on record.
	named role = false
	// listed is a row, whose name somebody else has chosen.
	listed role = true
)

// ask puts one object to the Rego, and then to the grants.
func (s *State) ask(q *Question, route *Route, object *Object, as role) *Decision {
	revision, facts := s.Revision, s.facts(q)
	facts.Route = &route.Route
	if object.Vhost != "" {
		facts.Vhost = object.Vhost
	}
	if object.RoutingKey != "" {
		facts.RoutingKey = object.RoutingKey
	}
	if object.Kind == "" {
		return revision.decision(revision.rules.Decide(facts), notAsked, &q.scratch.key)
	}

	facts.Action = object.Action
	facts.Resource = input.Resource{Kind: object.Kind, Name: object.Name, Permitted: !q.Principal.Scoped}
	if q.Principal.Scoped && !object.Every && !s.matchPattern(q.Principal, facts, as) {
		object.Permitted = false
		return fault("the user's " + string(object.Action) + " pattern took too long to match")
	}
	object.Permitted = facts.Resource.Permitted
	var verdict *rules.Verdict
	if object.Every {
		verdict = revision.rules.DecideEvery(facts)
	} else {
		verdict = revision.rules.Decide(facts)
	}
	if !verdict.Allow || revision.grants == nil {
		return revision.decision(verdict, notAsked, &q.scratch.key)
	}
	return s.askGrants(q, verdict, object)
}

// matchPattern fills in whether the resource is permitted, and reports whether it
// could tell. A row is spared a match that could time out and would change
// nothing, or one queue's name could cost another user the whole list.
func (s *State) matchPattern(principal *identity.Principal, facts *rules.Facts, as role) bool {
	pattern, resource := principal.PatternFor(facts.Action, facts.Vhost), &facts.Resource
	var hiddenAnyway bool
	if as == listed && pattern.Backtracks(resource.Name) {
		without := s.Revision.rules.Decide(facts)
		resource.Permitted = true
		with := s.Revision.rules.Decide(facts)
		alike := !without.TimedOut && with.Allow == without.Allow && with.SubjectsKey == without.SubjectsKey
		if alike && slices.Equal(with.Reasons, without.Reasons) {
			return true
		}
		hiddenAnyway = alike && !with.Allow
	}
	var err error
	resource.Permitted, err = pattern.Matches(resource.Name)
	return err == nil || hiddenAnyway
}

func (s *State) askGrants(q *Question, verdict *rules.Verdict, object *Object) *Decision {
	held, err := s.holding(q.scratch.caller, verdict, &q.scratch.facts)
	if err != nil {
		return fault("the grants failed: " + err.Error())
	}
	var granted grants.Answer
	if object.Every {
		granted, err = held.DecideEvery(string(object.Action), string(object.Kind), &q.scratch.grants)
	} else {
		granted, err = held.Decide(string(object.Action), string(object.Kind), object.Name, &q.scratch.grants)
	}
	if err != nil {
		return fault("the grants failed: " + err.Error())
	}
	return s.Revision.decision(verdict, granted, &q.scratch.key)
}
