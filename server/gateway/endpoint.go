package gateway

import (
	"slices"

	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

// The endpoints that a route table can name. A row without one is only relayed.
const (
	endpointPush        = "push"
	endpointTransaction = "transaction"
	endpointCycle       = "cycle"
	endpointRetry       = "retry"
	endpointConfigure   = "configure"
	endpointQueries     = "queries"
	endpointPop         = "pop"
	endpointDeleteQueue = "delete_queue"
	endpointQueueList   = "queue_list"
	endpointStatusList  = "status_list"
	endpointGroupList   = "group_list"
	endpointLogin       = "login"
	endpointLogout      = "logout"
	endpointMe          = "me"
	endpointDashboard   = "dashboard"
	// endpointUnlisted names every request that no other row does.
	endpointUnlisted = "unlisted"
)

// abilities is what an endpoint can do with a row's objects, and what it needs.
type abilities struct {
	scansBody, filtersRows, needsQueueParam bool
}

var endpoints = map[string]abilities{
	"":                  {},
	endpointPush:        {scansBody: true},
	endpointTransaction: {scansBody: true},
	endpointCycle:       {scansBody: true},
	endpointRetry:       {},
	endpointConfigure:   {scansBody: true},
	endpointQueries:     {scansBody: true},
	endpointPop:         {needsQueueParam: true},
	endpointDeleteQueue: {needsQueueParam: true},
	endpointQueueList:   {filtersRows: true},
	endpointStatusList:  {filtersRows: true},
	endpointGroupList:   {filtersRows: true},
	endpointLogin:       {},
	endpointLogout:      {},
	endpointMe:          {},
	endpointDashboard:   {},
	endpointUnlisted:    {},
}

// Served returns the rows of a route table, if the gateway can do all that they
// ask. A row whose objects it would not find must not go live.
func Served(table []*engine.Route) ([]*engine.Route, error) {
	for _, route := range table {
		can, known := endpoints[route.Endpoint]
		switch at := route.Position; {
		case !known:
			return nil, at.Errorf("the gateway has no endpoint %q", route.Endpoint)
		case route.Partial:
			return nil, at.Errorf("the gateway relays a request whole, so it cannot be partial")
		case route.Takes(engine.FromBody) && !can.scansBody:
			return nil, at.Errorf("objects from the body need an endpoint that scans one")
		case route.Takes(engine.FromRows) && !can.filtersRows:
			return nil, at.Errorf("objects from rows need an endpoint that filters a list")
		case can.needsQueueParam && !hasQueueParam(route):
			return nil, at.Errorf("the endpoint %s needs {queue} in the pattern", route.Endpoint)
		}
	}
	return table, server.RequireCatchAlls(table, endpointUnlisted)
}

func hasQueueParam(route *engine.Route) bool { return slices.Contains(route.Segments(), "{queue}") }

// meteredAs counts a class of the team's own as read.
func meteredAs(class input.Class) usage.Class {
	for metered := range usage.Class(usage.Classes) {
		if metered.String() == string(class) {
			return metered
		}
	}
	return usage.Read
}
