package gateway

import (
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

// MaxBodyBytes bounds the body of any request.
const MaxBodyBytes = 16 << 20

func (h *handler) Describe() (err error) {
	c := h.call
	h.gateway.tenants.expect(c.Principal.Tenant)
	if err := DescribeQuery(&c.Question, c.Query); err != nil {
		return err
	}
	// The broker reads no body of a GET, and a parked pop should not hold one.
	if c.Method != fasthttp.MethodGet && c.Method != fasthttp.MethodHead {
		if err := h.payForBody(); err != nil {
			return err
		}
		if h.upstream.Body, err = c.Body(MaxBodyBytes); err != nil {
			return err
		}
	}

	switch c.Route.Endpoint {
	case endpointPop:
		return h.describePop()
	case endpointRetry:
		h.ticket.Messages = 1
	case endpointPush, endpointTransaction, endpointCycle, endpointConfigure, endpointQueries:
		if len(c.HTTP.Request.Header.ContentEncoding()) > 0 {
			return badRequest("a body with a Content-Encoding cannot be checked")
		}
		return h.describeBody(h.upstream.Body)
	}
	return nil
}

func (h *handler) describePop() (err error) {
	h.popped[0] = append(h.queue[:0], h.call.Param("queue")...)
	h.queue = h.popped[0]
	h.poll, err = readPoll(h.call.Query, h.gateway.options.LongpollMax)
	h.ticket.Queues, h.ticket.Parks = h.popped[:], h.poll.parks
	return err
}

func (h *handler) describeBody(body []byte) (err error) {
	scanned := &h.scanned
	switch h.call.Route.Endpoint {
	case endpointQueries:
		return h.describeStreamQuery(body)
	case endpointPush:
		err = scanned.Push(body)
	case endpointTransaction:
		err = scanned.Transaction(body)
	case endpointCycle:
		err = scanned.Cycle(body)
	default:
		err = scanned.Configure(body)
	}
	if err != nil {
		return badRequest(err.Error())
	}

	if scanned.Items > 0 {
		h.call.Effects |= input.Publish
	}
	if scanned.Acks {
		h.call.Effects |= input.Ack
	}
	demand := &h.ticket.Demand
	demand.Messages, demand.LargestPayload = scanned.Items, scanned.LargestPayload
	demand.Queues, demand.Partitions = scanned.Queues, scanned.Targets
	if err := h.payForNames(); err != nil {
		return err
	}
	h.nameFromBody(func(identity.Action) [][]byte { return scanned.Queues })
	return nil
}

// describeStreamQuery names the source for reading, and the sink for any other action.
func (h *handler) describeStreamQuery(body []byte) error {
	source, sink, err := h.scanned.Query(body)
	if err != nil {
		return badRequest(err.Error())
	}
	h.nameFromBody(func(action identity.Action) [][]byte {
		switch {
		case action == identity.Read:
			return [][]byte{source}
		case sink != nil:
			return [][]byte{sink}
		}
		return nil
	})
	return nil
}

func (h *handler) nameFromBody(names func(identity.Action) [][]byte) {
	c := h.call
	for _, rule := range c.Route.Objects {
		if rule.From != engine.FromBody {
			continue
		}
		for _, name := range names(rule.Action) {
			c.Objects = append(c.Objects, engine.Object{Action: rule.Action, Kind: rule.Kind, Name: server.Borrow(name)})
		}
	}
}
