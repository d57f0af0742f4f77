package gateway

import (
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// BodyEffects are those of a request to a route whose body names a queue.
func BodyEffects(route *engine.Route) input.Effects {
	switch route.Endpoint {
	case endpointPush, endpointTransaction, endpointCycle:
		return input.Publish
	}
	return 0
}
