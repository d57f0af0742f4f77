package gateway

import (
	"time"

	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

// What follows is for a request that another proxy relays, so that the gateway
// sees neither its body nor its reply.

// PossibleEffects are all that a body could give a request to the route.
func PossibleEffects(route *engine.Route) input.Effects {
	if route.Endpoint == endpointTransaction || route.Endpoint == endpointCycle {
		return input.Publish | input.Ack
	}
	return BodyEffects(route)
}

// AnswersItself reports whether the broker must never get a request to the route.
func AnswersItself(route *engine.Route) bool {
	return route.Endpoint == endpointLogin || route.Endpoint == endpointLogout || route.Endpoint == endpointMe
}

// AdmitUnseen charges and meters an allowed request. One that may publish needs
// room for one message, since how many it has is not known.
func (g *Gateway) AdmitUnseen(q *engine.Question, now time.Time) error {
	configured := q.Principal.Tenant
	if configured == nil {
		return nil
	}
	var ticket limits.Ticket
	if (q.Effects|q.Route.Effects)&input.Publish != 0 {
		ticket.Messages = 1
	}
	tenant := g.tenants.find(configured)
	if refusal := tenant.account.Admit(&ticket, configured.Plan, now); refusal.Refused() {
		return g.rejection(refusal, configured.Plan)
	}
	ticket.Settle(limits.Accepted, 0)
	tenant.tally.Add(now, meteredAs(q.Route.Class), usage.Counts{Requests: 1})
	return nil
}
