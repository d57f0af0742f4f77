package gateway

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/gateway/scan"
)

// What the scan of a larger body has grown is not kept, since the handler's next
// request may be a pop that parks with it.
const (
	keptScanBytes   = 256 << 10
	keptScanTargets = 256
)

// handler takes one request at a time through the pipeline's steps.
type handler struct {
	gateway *Gateway
	call    *server.Call
	request

	// Kept from request to request for their memory.
	scanned scan.Request
	prepaid limits.Ticket
	queue   []byte
	target  []byte
	receipt *receipt
	spot    spot
}

// request is what a handler knows of the request in hand.
type request struct {
	login    authn.Login
	upstream upstream.Call
	poll     poll
	popped   [1][]byte // the queue of a pop
	tenant   *tenant   // nil for an operator
	ticket   limits.Ticket
	holding  bool           // the ticket is open
	toll     *limits.Ticket // a request token paid in advance, if any
}

func (h *handler) Route() bool {
	prefetch.Of(h)
	c := h.call
	// Naming the route fills the waits for the key and for what is known of it.
	h.login.Begin(c.Authorization(), c.State.Directory)
	route := Name(c.Routes, c.HTTP, c.Method, c.Path, c.Query)
	if place, found := h.login.Guess(); found {
		c.State.Expect(int(place.Principal))
		h.gateway.tenants.expectIndex(int(place.Tenant))
	}
	if c.SetRoute(route, c.Path) != nil {
		c.Route, c.Objects = c.Routes.CatchAll(endpointUnlisted), c.Objects[:0]
	}
	return true
}

func (h *handler) Authenticate() (*identity.Principal, error) {
	return h.gateway.options.Logins.Finish(&h.login, h.call.Time)
}

func (h *handler) Admit() (err error) {
	switch {
	case h.call.Principal.Tenant == nil:
		return nil
	case h.toll != nil:
		err = h.takeInPlaceOfToll()
	default:
		err = h.take(&h.ticket)
	}
	h.holding = err == nil
	return err
}

// take has the caller's account admit a ticket.
func (h *handler) take(ticket *limits.Ticket) error {
	configured := h.call.Principal.Tenant
	h.tenant = h.gateway.tenants.find(configured)
	prefetch.Text(h.tenant.id)
	if refusal := h.tenant.account.Admit(ticket, configured.Plan, h.call.Time); refusal.Refused() {
		return h.gateway.rejection(refusal, configured.Plan)
	}
	return nil
}

func (h *handler) Serve() {
	c := h.call
	if h.tenant != nil {
		*h.receipt = receipt{
			tenant: h.tenant, at: c.Time, class: meteredAs(c.Route.Class),
			counts: usage.Counts{Requests: 1, BytesIn: int64(len(h.upstream.Body))},
		}
	}
	switch c.Route.Endpoint {
	case endpointLogin, endpointLogout, endpointMe:
		h.serveAuth()
		h.receipt.counts.BytesOut = int64(len(c.HTTP.Response.Body()))
		h.settle(limits.Accepted, 0)
	case endpointQueueList, endpointStatusList:
		h.serveList("queues", scan.FilterQueues)
	case endpointGroupList:
		h.serveList("consumer_groups", scan.FilterGroups)
	default:
		h.relay()
	}
}

func (h *handler) settle(result limits.Result, stored int) {
	if h.holding {
		h.holding = false
		h.ticket.Settle(result, stored)
	}
}

func (h *handler) cancel() {
	if h.holding {
		h.holding = false
		h.ticket.Cancel()
	}
}

func (h *handler) Done() {
	if h.upstream.Observer == nil {
		h.cancel()
	}
	h.settle(limits.Unknown, 0) // Only after a panic is the ticket still open.
	if h.receipt.flowing {
		h.receipt.orphaned, h.receipt = true, new(receipt)
	} else {
		h.receipt.file()
	}
	if h.toll != nil {
		h.toll.Settle(limits.Rejected, 0)
	}
	if len(h.upstream.Body) > keptScanBytes || len(h.scanned.Targets) > keptScanTargets {
		h.scanned = scan.Request{}
	} else if h.upstream.Body != nil {
		h.scanned.Reset()
	}
	h.request = request{}
}
