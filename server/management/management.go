// Package management serves RabbitMQ's management API in front of a broker.
//
// An endpoint first describes what its request names: objects, or lists of
// rows. The pipeline decides and records, and the endpoint then shapes only what
// is visible. It answers for a missing object exactly as the policy does for a
// hidden one, and checks nothing else about a read before it has done so.
package management

import (
	"log/slog"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

// Options configure the surface.
type Options struct {
	Broker topology.Broker
	Logins *authn.Management
	// Extended adds the routes, query parameters and fields of api = "extended".
	Extended bool
	// Version is mqgate's own.
	Version string
	Log     *slog.Logger
}

// Surface is the management API as a [server.Surface].
type Surface struct {
	options Options
	product definitions.Product
	lists   lists
	totals  totalsCache
}

// New returns the surface.
func New(options Options) *Surface {
	return &Surface{options: options, product: definitions.Mqgate(options.Version), lists: newLists(options.Extended)}
}

// Name picks the management route table.
func (*Surface) Name() input.Surface { return input.Management }

// NewHandler returns a handler for one call.
func (s *Surface) NewHandler(call *server.Call) server.Handler {
	return &handler{surface: s, call: call}
}

// Routes returns the rows that the API level serves.
func (s *Surface) Routes(table []*engine.Route) (served []*engine.Route, err error) {
	for _, route := range table {
		if _, known := endpoints[route.Endpoint]; !known {
			return nil, route.Position.Errorf("the management API has no endpoint %q", route.Endpoint)
		}
		if route.API == "" || s.options.Extended {
			served = append(served, route)
		}
	}
	return served, server.RequireCatchAlls(served, options, wrongMethod, unknownPath)
}

// endpoint is what a row of the route table can name.
type endpoint struct {
	// reads is the depth of the snapshot, if the endpoint looks at more than its vhosts.
	reads topology.Depth
	// describe adds to the question what the path does not tell. It may be nil.
	describe func(*handler) error
	serve    func(*handler)
	// changes marks an endpoint that changes the broker. Its outcome is recorded.
	changes bool
}

// The endpoints of the catch-all rows.
const (
	options     = "options"
	wrongMethod = "wrong_method"
	unknownPath = "unknown_path"
)

var endpoints = map[string]endpoint{
	options:     {serve: func(*handler) {}},
	wrongMethod: {serve: func(h *handler) { h.Refuse(methodNotAllowed) }},
	unknownPath: {serve: func(h *handler) { h.Refuse(objectNotFound) }},

	"overview":     {reads: topology.Queues, describe: (*handler).askOverview, serve: (*handler).overview},
	"whoami":       {serve: (*handler).whoami},
	"aliveness":    {serve: (*handler).aliveness},
	"health":       {serve: (*handler).health},
	"vhosts":       {describe: (*handler).askVhosts, serve: (*handler).plainList},
	"vhost":        {serve: (*handler).vhost},
	"vhost_limits": {serve: (*handler).vhostLimits},
	"queues":       {reads: topology.Queues, describe: (*handler).askQueues, serve: (*handler).pagedList},
	"queue":        {serve: (*handler).queue},
	"exchanges":    {reads: topology.Exchanges, describe: (*handler).askExchanges, serve: (*handler).pagedList},
	"exchange":     {reads: topology.Exchanges, serve: (*handler).exchange},

	"bindings":             {reads: topology.Whole, describe: (*handler).askBindings, serve: (*handler).plainList},
	"queue_bindings":       {reads: topology.Whole, describe: (*handler).askQueueBindings, serve: (*handler).plainList},
	"source_bindings":      {reads: topology.Whole, describe: (*handler).askSourceBindings, serve: (*handler).plainList},
	"destination_bindings": {reads: topology.Whole, describe: (*handler).askDestinationBindings, serve: (*handler).plainList},
	"bindings_between":     {reads: topology.Whole, serve: (*handler).bindingsBetween},
	"binding":              {reads: topology.Whole, serve: (*handler).binding},

	"export": {reads: topology.Whole, describe: (*handler).askExport, serve: (*handler).export},
	"import": {reads: topology.Exchanges, describe: (*handler).readImport, serve: (*handler).runImport, changes: true},

	"declare_vhost":    {describe: (*handler).readVhost, serve: (*handler).declare, changes: true},
	"declare_exchange": {describe: (*handler).readExchange, serve: (*handler).declare, changes: true},
	"declare_queue":    {describe: (*handler).readQueue, serve: (*handler).declare, changes: true},
	"bind":             {reads: topology.Exchanges, describe: (*handler).readBinding, serve: (*handler).declare, changes: true},
	"delete_vhost":     {serve: (*handler).deleteVhost, changes: true},
	"delete_exchange":  {serve: (*handler).deleteExchange, changes: true},
	"delete_queue":     {serve: (*handler).deleteQueue, changes: true},
	"unbind":           {reads: topology.Whole, describe: (*handler).askUnbind, serve: (*handler).unbind, changes: true},
	"purge":            {serve: (*handler).purge, changes: true},
}
