package analysis

import (
	"fmt"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// principalOf returns a recorded caller with what only the directory has: its permission patterns.
func principalOf(caller *audit.Caller, directory *identity.Directory) *identity.Principal {
	seen := &caller.Principal
	switch configured := directory.Principal(seen.Kind, seen.Name); {
	case configured != nil:
		return configured
	case seen.Kind == identity.KindAnonymous:
		return identity.Anonymous
	}
	return &identity.Principal{
		Kind: seen.Kind, Name: seen.Name, Tags: seen.Tags, Scopes: seen.Scopes, Groups: seen.Groups, Scoped: seen.Scoped,
		Tenant: directory.Tenant(caller.Tenant.Name),
	}
}

// redo decides a past request under this policy, whose route table may name it
// otherwise. It is nil if the policy has no route for the request.
func (p *Policy) redo(e *audit.Entry, principal *identity.Principal, catalogs map[string]*engine.Catalog) *engine.Decision {
	q, route := p.begin(Circumstances{e.Time, e.ClientIP}), &e.Route.Value
	q.Method, q.Path = e.Method, e.Path
	if e.Enforcer != "" || route.Surface == input.Wire {
		// An enforcer's question comes already named.
		if q.Route = p.Revision.Route(route.Surface, route.Route); q.Route == nil {
			return nil
		}
		q.Vhost, q.RoutingKey, q.Effects, q.Principal = e.Vhost, e.RoutingKey, e.Effects, principal
		q.Objects = append(q.Objects, e.Objects...)
		return p.Decide(q)
	}
	if p.router.Name(q, route.Surface, "") != nil {
		return nil
	}
	p.logIn(principal)
	if refusal := p.Screen(q); refusal != nil {
		return refusal
	}
	p.describeAsRecorded(e)
	if catalogs != nil {
		p.router.AskLists(q, func(of string) *engine.Catalog { return catalogs[of] })
	}
	return p.Decide(q)
}

// describeAsRecorded adds what the query and the body told, which only the record still knows.
func (p *Policy) describeAsRecorded(e *audit.Entry) {
	q := &p.q
	if q.Route.Takes(engine.FromBody) {
		q.Effects = e.Effects
	}
	q.RoutingKey = e.RoutingKey
	rules, fromPath := p.router.Rules(q.Route), len(q.Objects)
	for i, object := range e.Objects {
		if i < fromPath && q.Objects[i].Name == object.Name && q.Objects[i].Every == object.Every {
			continue
		}
		if action, asked := actionFor(rules, object); asked {
			object.Action, object.Refused = action, false
			q.Objects = append(q.Objects, object)
		}
	}
}

// actionFor returns what a route asks about an object in a query or body: its
// own action if a rule has that, or else that of the first rule for its kind.
func actionFor(rules []engine.ObjectRule, object engine.Object) (action identity.Action, asked bool) {
	for _, rule := range rules {
		switch {
		case rule.From != engine.FromBody && rule.From != engine.FromQuery:
		case object.Kind == "" || rule.Kind == object.Kind && rule.Action == object.Action:
			return object.Action, true
		case rule.Kind == object.Kind && !asked:
			action, asked = rule.Action, true
		}
	}
	return action, asked
}

// outcome is all of an answer that a client would notice.
type outcome struct {
	allow bool
	// objects have their marks if the route is partial, and lists their views.
	objects []engine.Object
	lists   []engine.List
}

func (p *Policy) outcome(decision *engine.Decision) outcome {
	return outcome{decision.Allow, p.q.Objects, p.q.Lists}
}

// recordedOutcome is what the policy answered, before any limit. It lacks the views.
func recordedOutcome(e *audit.Entry) outcome {
	return outcome{allow: e.Verdict.Value.Allow || e.Limit != "", objects: e.Objects}
}

// Effect is the way in which an answer changes.
type Effect string

// The effects.
const (
	NowAllowed Effect = "allowed"
	NowRefused Effect = "refused"
	// The rows of a list, or the entries of an import, in a request that stays allowed.
	RowsAllowed Effect = "rows_allowed"
	RowsRefused Effect = "rows_refused"
)

// shift is one way in which two outcomes differ.
type shift struct {
	effect  Effect
	verdict *audit.Verdict
	// object is the first that it is about, if any.
	object string
}

// shifts compares an earlier outcome with the decision that this policy has just made.
func (p *Policy) shifts(before outcome, decision *engine.Decision) []shift {
	q := &p.q
	if before.allow != decision.Allow {
		effect, entry := map[bool]Effect{true: NowAllowed, false: NowRefused}[decision.Allow], audit.Entry{Objects: q.Objects}
		return []shift{{effect, &decision.Verdict, objectName(entry.MainObject())}}
	}
	if !decision.Allow {
		return nil
	}
	var shifts []shift
	note := func(row *engine.Decision, name string) {
		effect := map[bool]Effect{true: RowsAllowed, false: RowsRefused}[row.Allow]
		if !slices.ContainsFunc(shifts, func(s shift) bool { return s.effect == effect }) {
			shifts = append(shifts, shift{effect, &row.Verdict, name})
		}
	}
	for i := 0; q.Route.Partial && i < min(len(q.Objects), len(before.objects)); i++ {
		if object := q.Objects[i]; object.Refused != before.objects[i].Refused {
			note(p.DecideObject(q, &object), objectName(&object))
		}
	}
	for i := range min(len(q.Lists), len(before.lists)) {
		was, list := before.lists[i].View.Shown, q.Lists[i]
		if slices.Equal(was, list.View.Shown) {
			continue
		}
		for _, index := range append(firstOnlyIn(was, list.View.Shown), firstOnlyIn(list.View.Shown, was)...) {
			row := list.Catalog.Rows(list.Of)[index]
			note(p.DecideRow(q, row), rowName(row))
		}
	}
	return shifts
}

// firstOnlyIn returns the first index of a that b lacks, if there is one. Both ascend.
func firstOnlyIn(a, b []int32) []int32 {
	for _, index := range a {
		for len(b) > 0 && b[0] < index {
			b = b[1:]
		}
		if len(b) == 0 || b[0] != index {
			return []int32{index}
		}
	}
	return nil
}

func objectName(object *engine.Object) string {
	switch {
	case object == nil:
		return ""
	case object.Kind == "":
		return vhostPrefix + object.Vhost
	case object.Every:
		return "every " + string(object.Kind)
	}
	return string(object.Kind) + ":" + object.Name
}

func rowName(row engine.Row) string {
	switch {
	case row.Kind == "":
		return vhostPrefix + row.Vhost
	case row.Source != "":
		return fmt.Sprintf("exchange:%s -> %s:%s", row.Source, row.Kind, row.Name)
	}
	return string(row.Kind) + ":" + row.Name
}
