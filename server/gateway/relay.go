package gateway

import (
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/domain/usage"
	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/gateway/scan"
)

// parkedBufferBytes is the largest reply buffer that a connection keeps while its pop is parked.
const parkedBufferBytes = 8 << 10

var requestIDHeader = []byte(upstream.RequestIDHeader)

// relay forwards the request and accounts for it. It reports whether the broker answered 2xx.
func (h *handler) relay() (accepted bool) {
	c, response := h.call, &h.call.HTTP.Response
	h.prepare()
	h.receipt.flowing = true
	if err := h.forward(); err != nil {
		h.receipt.flowing = false
		h.brokerFailed(err)
		return false
	}
	response.Header.SetCanonical(requestIDHeader, c.DecisionID())

	switch status := response.StatusCode(); {
	case status >= fasthttp.StatusInternalServerError:
		h.receipt.countsPopped = false
		h.settle(limits.Unknown, 0)
	case status >= fasthttp.StatusMultipleChoices:
		h.receipt.countsPopped = false
		h.settle(limits.Rejected, 0)
	default:
		stored := h.stored()
		h.receipt.counts.Messages = int64(stored)
		h.settle(limits.Accepted, stored)
		if c.Route.Endpoint == endpointDeleteQueue && h.tenant != nil {
			h.tenant.account.Deleted(c.Param("queue"))
		}
		return true
	}
	return false
}

func (h *handler) prepare() {
	c, call, options := h.call, &h.upstream, &h.gateway.options
	call.Target, call.RequestID = c.HTTP.Request.Header.RequestURI(), c.DecisionID()
	call.Timeout, call.Observer = options.UpstreamTimeout, h.receipt
	if h.tenant != nil {
		call.Tenant = h.tenant.id
	}
	h.receipt.countsPopped = c.Route.Endpoint == endpointPop
	call.Stores = h.ticket.Messages > 0
	call.Whole = call.Whole || call.Stores
	call.Plain = call.Whole || h.receipt.countsPopped

	if h.poll.parks {
		call.Timeout = h.poll.wait + options.LongpollMargin
		c.HTTP.Response.ReleaseBody(parkedBufferBytes)
	}
	if h.poll.lowered {
		h.target = h.poll.appendLowered(append(append(h.target[:0], c.Path...), '?'), c.Query)
		call.Target = h.target
	}
}

// stored reads from the reply how many of the request's messages the broker kept.
func (h *handler) stored() int {
	if h.ticket.Messages == 0 {
		return 0
	}
	switch reply := h.call.HTTP.Response.Body(); h.call.Route.Endpoint {
	case endpointPush:
		return scan.Pushed(reply)
	case endpointTransaction:
		return scan.Transacted(reply)
	case endpointCycle:
		return scan.Cycled(reply, h.scanned.Targets)
	default:
		return scan.Retried(reply)
	}
}

func (h *handler) brokerFailed(err error) {
	if errors.Is(err, upstream.ErrUnreachable) {
		h.cancel()
	}
	h.settle(limits.Unknown, 0)
	h.receipt.counts.BytesOut, h.receipt.countsPopped = 0, false
	if errors.Is(err, errReleased) {
		h.call.HTTP.SetStatusCode(fasthttp.StatusNoContent)
		h.call.HTTP.Response.Header.SetCanonical(requestIDHeader, h.call.DecisionID())
		return
	}
	if errors.Is(err, upstream.ErrClientGone) {
		h.call.HTTP.SetConnectionClose()
	}
	h.refuse(h.gateway.failures.note(err))
}

// receipt collects the usage of one request. It follows the reply's body, which
// can still be flowing when the handler has gone on to another request.
type receipt struct {
	tenant *tenant // nil if there is nothing to meter
	at     time.Time
	class  usage.Class
	counts usage.Counts

	countsPopped bool
	popped       scan.PopCounter
	flowing      bool
	orphaned     bool // the handler has left the filing to End
}

func (r *receipt) Begin() { prefetch.Of(r.tenant) }

func (r *receipt) Piece(body []byte) {
	r.counts.BytesOut += int64(len(body))
	if r.countsPopped {
		_, _ = r.popped.Write(body)
	}
}

func (r *receipt) End() {
	if r.flowing = false; r.orphaned {
		r.file()
	}
}

func (r *receipt) file() {
	if r.tenant == nil {
		return
	}
	if r.countsPopped {
		r.counts.Messages = int64(r.popped.Messages())
	}
	r.tenant.tally.Add(r.at, r.class, r.counts)
	r.tenant = nil
}
