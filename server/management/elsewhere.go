package management

import (
	"slices"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

// What follows is for a request that another proxy relays to RabbitMQ's own
// API, under an account that sees everything.

// AnswersItself reports whether the broker must never get a request. It would
// tell of that account, its definitions hold its users, and to it the path
// /api/queues/detailed is no vhost but a list of all of them.
func AnswersItself(q *engine.Question) bool {
	endpoint := q.Route.Endpoint
	return slices.Contains([]string{"whoami", "export", "import"}, endpoint) || endpoint == "queues" && q.Vhost == "detailed"
}

// TakesRoutingKey reports whether a request to the route may give its question a routing key.
func TakesRoutingKey(route *engine.Route) bool {
	return route.Endpoint == "bind" || route.Endpoint == "unbind"
}

// Unfiltered returns the rules for the rows of the broker's reply. One without
// a kind stands for rows that are vhosts.
func Unfiltered(route *engine.Route) (rules []engine.ObjectRule) {
	for _, of := range listsOf[route.Endpoint] {
		for _, kind := range kindsIn[of] {
			rules = append(rules, engine.ObjectRule{Action: "read", Kind: kind, From: engine.FromRows})
		}
	}
	return rules
}

var kindsIn = map[string][]input.Kind{
	"vhosts": {""}, "queues": {input.Queue}, "exchanges": {input.Exchange}, "bindings": {input.Queue, input.Exchange},
}

// CheckNames rejects a change that the broker would make to other names than those decided.
func CheckNames(q *engine.Question) error {
	if endpoints[q.Route.Endpoint].changes && !q.Route.Partial && slices.ContainsFunc(q.Objects, hasLineBreak) {
		return &engine.Rejection{Refusal: server.BadRequest, Message: errLineBreak.Error()}
	}
	return nil
}

// RefusalFor gives the status and the body of a question's refusal.
func RefusalFor(q *engine.Question, refusal string) (status int, code, reason string) {
	reply := replyTo(refusal, !endpoints[q.Route.Endpoint].changes && len(q.Objects) > 0)
	return reply.Status, reply.Error, reply.Reason
}
