package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Request is one that somebody might send.
type Request struct {
	Caller
	Circumstances
	// Surface, if "", is the one that the caller logs in to and that has the route.
	Surface input.Surface
	Method  string
	// Target is the raw path, with the query if any.
	Target string
	// Objects are what the body names, or the rows of a list, in the form of [ParseObject].
	Objects []string
	// Vhost is that of the objects where the path names none.
	Vhost      string
	Effects    input.Effects
	RoutingKey string
}

// Explain decides a request and says why. known supplies the rows of lists.
func (p *Policy) Explain(request Request, known *Known) (*Explanation, error) {
	principal, err := request.principal(p.Directory)
	if err != nil {
		return nil, err
	}
	c := request.settled()
	q := p.begin(c)
	path, query, _ := strings.Cut(request.Target, "?")
	q.Method, q.Path = strings.ToUpper(request.Method), path
	if err := p.route(request.Surface, principal, query); err != nil {
		return nil, err
	}
	surface, asker := q.Route.Surface, principal.String()
	notes := c.gaps([]input.Surface{surface}, p)
	if len(p.router.Served(surface)) == 0 {
		notes = append(notes, fmt.Sprintf("The %s listener is not enabled.", surface))
	}
	if err := whyNoLogin(p.Directory, principal, surface, c.Time); err != nil {
		principal, notes = identity.Anonymous, append(notes, fmt.Sprintf("The request is decided as anonymous: %v.", err))
	}
	if surface == input.Wire {
		q.Vhost = request.Vhost
	}
	p.logIn(principal)

	decision := p.Screen(q)
	screened, fromPath := decision != nil, len(q.Objects)
	rejection, _ := errors.AsType[*engine.Rejection](p.router.DescribeQuery(q, query))
	more, err := p.describe(request, known)
	if err != nil {
		return nil, err
	}
	if screened {
		q.Objects, q.Lists = q.Objects[:fromPath], nil
	} else {
		decision, notes = p.Decide(q), append(notes, more...)
	}
	verdict := decision.Verdict
	if verdict.Allow && rejection != nil {
		verdict = audit.Verdict{Refusal: rejection.Refusal, Reasons: []string{"the policy allows it, but " + rejection.Message}}
	}
	e := p.explanation(asker, &verdict, notes)
	if missing := p.missing(known); verdict.Allow && missing != "" {
		e.Status, e.Notes = p.router.Status(q, "object_not_found"), append(e.Notes, fmt.Sprintf("The policy allows it, but %s does not exist.", missing))
	}
	return e, nil
}

// route names the question on a surface, or on the likeliest if that is "".
func (p *Policy) route(surface input.Surface, principal *identity.Principal, query string) error {
	if !strings.HasPrefix(p.q.Path, "/") {
		return fmt.Errorf("path %q: want one that starts with /, such as /api/queues", p.q.Path)
	}
	if surface != "" {
		if !slices.Contains(input.Surfaces, surface) {
			return fmt.Errorf("surface %q: want management, gateway, wire or admin", surface)
		}
		return p.router.Name(&p.q, surface, query)
	}
	best := -1
	for _, candidate := range input.Surfaces {
		score := 0
		if slices.Contains(kindsOf(p.Directory, candidate), principal.Kind) {
			score += 2
		}
		if p.router.Name(&p.q, candidate, query) == nil && !p.q.Route.IsCatchAll() {
			score += 3
		}
		if score > best {
			best, surface = score, candidate
		}
	}
	return p.router.Name(&p.q, surface, query)
}

// describe adds the objects that stand for a request's body, or its lists.
func (p *Policy) describe(request Request, known *Known) (notes []string, err error) {
	q, rules := &p.q, p.router.Rules(p.q.Route)
	key, presumed := p.router.PathKey(q, known.catalog)
	q.Effects, q.RoutingKey = request.Effects, cmp.Or(key, request.RoutingKey)
	if presumed && p.Revision.ReadsRoutingKey(q.Route.Surface) {
		notes = append(notes, "The source is taken for a topic exchange. From any other, rules see no routing key.")
	}
	takesBody := slices.ContainsFunc(rules, func(rule engine.ObjectRule) bool { return rule.From == engine.FromBody })
	var rows []engine.Row
	for _, text := range request.Objects {
		object, err := ParseObject(text)
		if err != nil {
			return nil, err
		}
		if q.Vhost == "" && q.Route.Surface != input.Gateway {
			if object.Vhost = request.Vhost; object.Vhost == "" {
				return nil, fmt.Errorf("object %q needs a vhost, since the path names none", text)
			}
		}
		action, asked := actionFor(rules, object)
		switch {
		case takesBody && asked:
			object.Action = cmp.Or(object.Action, action)
			q.Objects, q.Effects = append(q.Objects, object), q.Effects|p.router.BodyEffects(q.Route)
		case !takesBody && slices.ContainsFunc(rules, func(rule engine.ObjectRule) bool { return rule.From == engine.FromRows && rule.Kind == object.Kind }):
			rows = append(rows, engine.Row{Vhost: cmp.Or(q.Vhost, object.Vhost), Kind: object.Kind, Name: object.Name})
		default:
			return nil, fmt.Errorf("object %q: %s has no %s in its body or its rows", text, routeName(q.Route), object.Kind)
		}
	}
	if takesBody && len(request.Objects) == 0 && !q.Route.Takes(engine.FromPath) {
		notes = append(notes, "The objects that the body names are decided too, and none were given.")
	}
	if p.askLists(rows, known); q.Route.Takes(engine.FromRows) && len(q.Lists) == 0 {
		notes = append(notes, "The rows of the list are filtered too, and none are known or were given.")
	}
	return notes, nil
}

// askLists asks about the given rows, or else the known ones.
func (p *Policy) askLists(rows []engine.Row, known *Known) {
	q := &p.q
	if rows == nil && q.Route.Surface == input.Gateway && q.Route.Takes(engine.FromRows) {
		for _, name := range slices.Sorted(maps.Keys(known.Named[Place{tenantScope(q.Principal), input.Queue}])) {
			rows = append(rows, engine.Row{Kind: input.Queue, Name: name})
		}
	}
	if rows == nil {
		p.router.AskLists(q, known.catalog)
		return
	}
	const of = "rows"
	q.Lists = append(q.Lists, engine.List{Catalog: engine.NewCatalog(map[string][]engine.Row{of: rows}), Of: of})
}

// missing names what a request to the management API needs and the broker lacks, or is "".
func (p *Policy) missing(known *Known) string {
	q := &p.q
	if !known.Current || q.Route.Surface != input.Management || q.Vhost == "" || q.Method == "PUT" && len(q.Objects) == 0 {
		return ""
	}
	exists := func(of string, row engine.Row) bool { return slices.Contains(known.Catalogs[of].Rows(of), row) }
	if !exists("vhosts", engine.Row{Vhost: q.Vhost}) {
		return vhostPrefix + q.Vhost
	}
	for _, object := range q.Objects {
		named := q.Route.Takes(engine.FromPath) && q.Method != "PUT"
		if named && !exists(string(object.Kind)+"s", engine.Row{Vhost: q.Vhost, Kind: object.Kind, Name: object.Name}) {
			return objectName(&object)
		}
	}
	return ""
}

// Explain says why a recorded request got its answer, under the rules of its day.
func (a *Archive) Explain(ctx context.Context, id audit.ID, listeners Listeners) (*Explanation, error) {
	record, err := a.reader.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.Type != audit.TypeDecision {
		return nil, fmt.Errorf("record %s is of the type %s, not a decision", id, record.Type)
	}
	p, err := a.Policy(record.Basis.Value, listeners)
	if err != nil {
		return nil, err
	}
	catalogs, err := a.catalogsOf(record.Lists)
	if err != nil {
		return nil, err
	}
	notes := []string{}
	decision := p.redo(&record.Entry, principalOf(&record.Caller.Value, p.Directory), catalogs)
	agrees := decision != nil && decision.Allow == recordedOutcome(&record.Entry).allow
	if !agrees {
		notes = append(notes, "Decided again under the same rules, the request gets another answer. This is the recorded one.")
		p.q.Route, p.q.Principal, p.q.Objects, p.q.Lists = recordedRoute(p, record), identity.Anonymous, nil, nil
	}
	if record.Claimed != "" {
		notes = append(notes, fmt.Sprintf("The login as %s failed.", record.Claimed))
	}
	if record.Enforcer != "" {
		notes = append(notes, fmt.Sprintf("%s asked on the caller's behalf.", record.Enforcer))
	}
	e := p.explanation(record.Caller.Value.Name(), &record.Verdict.Value, notes)
	e.ID, e.Time, e.Input = record.ID, record.Time.UTC().Round(time.Millisecond), record.Input()
	if agrees && record.Result() == audit.Allowed && relaysRows(p.q.Route) {
		err = a.explainRelayed(ctx, p, e)
	}
	return e, err
}

func recordedRoute(p *Policy, record *audit.Record) *engine.Route {
	route := &record.Route.Value
	return cmp.Or(p.Revision.Route(route.Surface, route.Route), &engine.Route{Surface: route.Surface, Route: route.Route})
}
