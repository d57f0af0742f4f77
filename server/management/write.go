package management

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

const (
	maxObjectBytes = 2 * topology.MaxArgumentsBytes
	changeTimeout  = 30 * time.Second
)

// readObject parses the body of a request for one object.
func readObject[T any](h *handler, parse func(body []byte) (*T, error)) ([]*T, error) {
	body, err := h.call.Body(maxObjectBytes)
	if err != nil {
		return nil, err
	}
	object, err := parse(body)
	if err != nil {
		return nil, &engine.Rejection{Refusal: server.BadRequest, Message: err.Error()}
	}
	return []*T{object}, nil
}

func (h *handler) readVhost() (err error) {
	h.declared.Vhosts, err = readObject(h, func(body []byte) (*topology.Vhost, error) {
		vhost, err := definitions.ParseVhost(body, h.param("vhost"))
		if current := h.snapshot.Vhost(h.call.Vhost); err == nil && current != nil {
			vhost.DefaultQueueType = cmp.Or(vhost.DefaultQueueType, current.DefaultQueueType)
		}
		return vhost, err
	})
	return err
}

func (h *handler) readExchange() (err error) {
	h.declared.Exchanges, err = readObject(h, func(body []byte) (*topology.Exchange, error) {
		return definitions.ParseExchange(body, h.param("vhost"), h.exchangeParam("name"))
	})
	for _, exchange := range h.declared.Exchanges {
		h.call.Objects = append(h.call.Objects, overflow(input.Exchange, policyName(exchange.Name), exchange.Arguments)...)
	}
	return err
}

func (h *handler) readQueue() (err error) {
	h.declared.Queues, err = readObject(h, func(body []byte) (*topology.Queue, error) {
		return definitions.ParseQueue(body, h.param("vhost"), h.param("name"))
	})
	for _, queue := range h.declared.Queues {
		h.call.Objects = append(h.call.Objects, overflow(input.Queue, queue.Name, queue.Arguments)...)
	}
	return err
}

func (h *handler) readBinding() (err error) {
	h.declared.Bindings, err = readObject(h, func(body []byte) (*topology.Binding, error) {
		return definitions.ParseBinding(body, h.ends())
	})
	for _, binding := range h.declared.Bindings {
		h.askTopic(binding.RoutingKey)
	}
	return err
}

// askTopic gives the policy the routing key of a binding from a topic exchange,
// as RabbitMQ does on the wire.
func (h *handler) askTopic(routingKey string) {
	if mayBeTopic(h.snapshot.Exchange(h.call.Vhost, h.exchangeParam("source"))) {
		h.call.RoutingKey = routingKey
	}
}

const topicType = "topic"

// mayBeTopic takes nil for a topic: the broker may have an exchange that the snapshot lacks yet.
func mayBeTopic(source *topology.Exchange) bool { return source == nil || source.Type == topicType }

// overflow describes what a dead-letter or alternate exchange does: it takes
// messages from the declared object, and is published to.
func overflow(kind input.Kind, name string, arguments topology.Arguments) []engine.Object {
	argument := topology.DeadLetterExchange
	if kind == input.Exchange {
		argument = topology.AlternateExchange
	}
	exchange, named := arguments.Get(argument).Text()
	if !named {
		return nil
	}
	return []engine.Object{
		{Action: identity.Read, Kind: kind, Name: name},
		{Action: identity.Write, Kind: input.Exchange, Name: policyName(exchange)},
	}
}

func (h *handler) declare() {
	var created bool
	applied := h.change(func(ctx context.Context, broker topology.Broker) error {
		results, err := broker.Declare(ctx, h.declared)
		if err != nil {
			return err
		}
		only := slices.Concat(results.Vhosts, results.Exchanges, results.Queues, results.Bindings)[0]
		created = only.Created
		return only.Err
	})
	switch {
	case applied && len(h.declared.Bindings) > 0:
		h.call.HTTP.Response.Header.Set(fasthttp.HeaderLocation, location(h.declared.Bindings[0]))
		h.call.HTTP.SetStatusCode(fasthttp.StatusCreated)
	case applied && created:
		h.call.HTTP.SetStatusCode(fasthttp.StatusCreated)
	}
}

func (h *handler) deleteVhost() {
	h.change(func(ctx context.Context, broker topology.Broker) error {
		return broker.DeleteVhost(ctx, h.param("vhost"))
	})
}

func (h *handler) deleteExchange() {
	h.change(func(ctx context.Context, broker topology.Broker) error {
		return broker.DeleteExchange(ctx, h.param("vhost"), h.exchangeParam("name"), h.conditions())
	})
}

func (h *handler) deleteQueue() {
	h.change(func(ctx context.Context, broker topology.Broker) error {
		return broker.DeleteQueue(ctx, h.param("vhost"), h.param("name"), h.conditions())
	})
}

func (h *handler) conditions() topology.Conditions {
	return topology.Conditions{IfUnused: h.query("if-unused") == "true", IfEmpty: h.query("if-empty") == "true"}
}

func (h *handler) purge() {
	h.change(func(ctx context.Context, broker topology.Broker) error {
		return broker.Purge(ctx, h.param("vhost"), h.param("name"))
	})
}

func (h *handler) unbind() {
	h.change(func(ctx context.Context, broker topology.Broker) error {
		binding := h.namedBinding()
		if binding == nil {
			return topology.NotFound.Errorf("no such binding")
		}
		return broker.Unbind(ctx, binding)
	})
}

// change makes one change, answers with 204 or the broker's refusal, and reports which.
func (h *handler) change(run func(context.Context, topology.Broker) error) (applied bool) {
	ctx, cancel := context.WithTimeout(context.Background(), changeTimeout)
	defer cancel()
	if err := run(ctx, h.surface.options.Broker); err != nil {
		h.outcome.Unapplied = 1
		h.brokerFailed(err)
		return false
	}
	h.outcome.Applied = 1
	h.call.HTTP.SetStatusCode(fasthttp.StatusNoContent)
	return true
}

func (h *handler) brokerFailed(err error) {
	switch topology.FaultOf(err) {
	case topology.Invalid, topology.Inequivalent:
		h.fail(badRequest(err.Error()))
	case topology.ReservedName:
		h.Refuse(accessRefused)
	case topology.VhostMissing, topology.EndMissing, topology.NotFound:
		h.Refuse(objectNotFound)
	default:
		if errors.Is(err, topology.ErrNotReady) {
			h.fail(notReady)
			return
		}
		h.surface.options.Log.Error("the broker did not confirm a change", "decision", string(h.call.DecisionID()), "error", err)
		h.fail(unavailable("the broker did not confirm the change"))
	}
}
