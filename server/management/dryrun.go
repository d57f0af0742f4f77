package management

import (
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// What follows tells the policy tools how a request would be described and
// answered, where there is no broker to ask.

// nonTopics is the catalog of the exchanges whose bindings tell the policy no routing key.
const nonTopics = "non-topic exchanges"

// Catalogs returns a topology's lists down to a depth, by what their rows are.
func Catalogs(snapshot *topology.Snapshot, depth topology.Depth) map[string]*engine.Catalog {
	l := newLists(false)
	catalogs := map[string]*engine.Catalog{l.vhosts.of: l.vhosts.catalog(snapshot.Vhosts, nil)}
	if depth >= topology.Exchanges {
		catalogs[l.exchanges.of] = l.exchanges.catalog(snapshot.Exchanges, nil)
		var rows []engine.Row
		for _, exchange := range snapshot.Exchanges {
			if !mayBeTopic(exchange) {
				rows = append(rows, l.exchanges.names(exchange))
			}
		}
		catalogs[nonTopics] = engine.NewCatalog(map[string][]engine.Row{nonTopics: rows})
	}
	if depth >= topology.Queues {
		catalogs[l.queues.of] = l.queues.catalog(snapshot.Queues, nil)
	}
	if depth == topology.Whole {
		catalogs[l.bindings.of] = l.bindings.catalog(snapshot.Bindings, nil)
	}
	return catalogs
}

// PathKey returns the routing key that a named question has from its path's
// parameters. It is presumed if catalog has no types of exchanges.
func PathKey(q *engine.Question, param func(name string) string, catalog func(of string) *engine.Catalog) (key string, presumed bool) {
	if q.Route.Endpoint != "unbind" {
		return "", false
	}
	others := catalog(nonTopics)
	if others != nil && slices.Contains(others.Rows(nonTopics), engine.Row{Vhost: q.Vhost, Kind: input.Exchange, Name: param("source")}) {
		return "", false
	}
	key, _ = namedKeys(param("props"))
	return key, key != "" && others == nil
}

var listsOf = map[string][]string{
	"overview": {"queues", "exchanges"}, "export": {"vhosts", "exchanges", "queues", "bindings"},
	"vhosts": {"vhosts"}, "queues": {"queues"}, "exchanges": {"exchanges"}, "bindings": {"bindings"},
	"queue_bindings": {"bindings"}, "source_bindings": {"bindings"}, "destination_bindings": {"bindings"},
}

// AskLists adds to a named question the lists of its endpoint that catalog has.
func AskLists(q *engine.Question, catalog func(of string) *engine.Catalog) {
	for _, of := range listsOf[q.Route.Endpoint] {
		list := engine.List{Catalog: catalog(of), Of: of}
		if list.Catalog == nil {
			continue
		}
		if q.Route.Takes(engine.FromPath) {
			list.Only = bindingsOf(q, list.Catalog.Rows(of))
		}
		q.Lists = append(q.Lists, list)
	}
}

// bindingsOf picks the bindings of the object that a question's path names.
func bindingsOf(q *engine.Question, rows []engine.Row) []int32 {
	only, end, fromEnd := []int32{}, q.Objects[0], q.Route.Endpoint == "source_bindings"
	for i, row := range rows {
		if row.Vhost == q.Vhost && (fromEnd && row.Source == brokerName(end.Name) || !fromEnd && row.Kind == end.Kind && row.Name == end.Name) {
			only = append(only, int32(i))
		}
	}
	return only
}

func inBody(action identity.Action, kind input.Kind) engine.ObjectRule {
	return engine.ObjectRule{Action: action, Kind: kind, From: engine.FromBody}
}

// bodyRules are what bindings, and dead-letter and alternate exchanges, add to a request.
var bodyRules = map[string][]engine.ObjectRule{
	"declare_queue":    {inBody(identity.Read, input.Queue), inBody(identity.Write, input.Exchange)},
	"declare_exchange": {inBody(identity.Read, input.Exchange), inBody(identity.Write, input.Exchange)},
	"import": {
		inBody(identity.Configure, input.Queue), inBody(identity.Read, input.Queue), inBody(identity.Write, input.Queue),
		inBody(identity.Configure, input.Exchange), inBody(identity.Read, input.Exchange), inBody(identity.Write, input.Exchange),
	},
}

// Rules returns a route's object rules, with those that its endpoint adds.
func Rules(route *engine.Route) []engine.ObjectRule {
	rules := slices.Clip(route.Objects)
	for _, rule := range bodyRules[route.Endpoint] {
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Status is that of a refusal, or for "" that of success. It is 0 for a change,
// which the broker has yet to take.
func Status(q *engine.Question, refusal string) int {
	switch endpoint := q.Route.Endpoint; {
	case refusal != "":
		return replyTo(refusal, !endpoints[endpoint].changes && len(q.Objects) > 0).Status
	case endpoint == unknownPath:
		return refusals[objectNotFound].Status
	case endpoint == wrongMethod:
		return refusals[methodNotAllowed].Status
	case endpoints[endpoint].changes:
		return 0
	}
	return fasthttp.StatusOK
}
