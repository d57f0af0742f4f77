package management

import (
	"net/url"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
)

func (h *handler) askBindings() error {
	ask(h, h.surface.lists.bindings, h.snapshot.Bindings, nil)
	return nil
}

func (h *handler) askQueueBindings() error {
	return h.askBindingsTo(topology.KindQueue, h.call.Param("name"))
}

func (h *handler) askDestinationBindings() error {
	return h.askBindingsTo(topology.KindExchange, h.exchangeParam("name"))
}

func (h *handler) askBindingsTo(kind topology.Kind, name string) error {
	only := []int32{}
	for _, row := range h.snapshot.BindingsTo(h.call.Vhost, kind, name) {
		only = append(only, int32(row))
	}
	h.orphaned = !h.snapshot.Has(h.call.Vhost, kind, name)
	ask(h, h.surface.lists.bindings, h.snapshot.Bindings, only)
	return nil
}

func (h *handler) askSourceBindings() error {
	name := h.exchangeParam("name")
	only := []int32{}
	for span := h.snapshot.BindingsFrom(h.call.Vhost, name); span.Start < span.End; span.Start++ {
		only = append(only, int32(span.Start))
	}
	h.orphaned = !h.snapshot.Has(h.call.Vhost, topology.KindExchange, name)
	ask(h, h.surface.lists.bindings, h.snapshot.Bindings, only)
	return nil
}

// ends returns a binding with only the two ends that the path names.
func (h *handler) ends() topology.Binding {
	ends := topology.Binding{Vhost: h.param("vhost"), Source: h.exchangeParam("source")}
	if queue := h.param("queue"); queue != "" {
		ends.DestinationType, ends.Destination = topology.KindQueue, queue
	} else {
		ends.DestinationType, ends.Destination = topology.KindExchange, h.exchangeParam("exchange")
	}
	return ends
}

// bindingsBetween needs no filter: the policy was asked about both ends.
func (h *handler) bindingsBetween() {
	ends := h.ends()
	if !h.found(h.snapshot.Has(ends.Vhost, topology.KindExchange, ends.Source) && h.snapshot.Has(ends.Vhost, ends.DestinationType, ends.Destination)) {
		return
	}
	var rows [][]byte
	for _, binding := range h.snapshot.BindingsBetween(&ends) {
		rows = append(rows, h.surface.lists.bindings.encode(binding))
	}
	h.replyList(rows)
}

func (h *handler) binding() {
	if binding := h.namedBinding(); h.found(binding != nil) {
		h.reply(h.surface.lists.bindings.encode(binding))
	}
}

// namedKeys returns the routing key and the properties key that a path names.
// As in RabbitMQ, they may come with their own escapes or without them.
func namedKeys(props string) (routingKey, propertiesKey string) {
	escaped, hash, hashed := strings.Cut(props, "~")
	routingKey, err := url.QueryUnescape(escaped)
	if err != nil {
		return "", "" // No binding has that properties key.
	}
	if propertiesKey = topology.Escape(routingKey); hashed {
		propertiesKey += "~" + hash
	}
	return routingKey, propertiesKey
}

func (h *handler) askUnbind() error {
	routingKey, _ := namedKeys(h.param("props"))
	h.askTopic(routingKey)
	return nil
}

// namedBinding returns the binding with the path's properties key, or nil.
func (h *handler) namedBinding() *topology.Binding {
	routingKey, wanted := namedKeys(h.param("props"))
	for _, binding := range h.snapshot.BindingsBetween(new(h.ends())) {
		if binding.RoutingKey == routingKey && binding.PropertiesKey() == wanted {
			return binding
		}
	}
	return nil
}

// location is where a binding is, relative to the path that it was posted to.
func location(binding *topology.Binding) string {
	return strings.ReplaceAll(url.QueryEscape(binding.Destination), "+", "%20") + "/" + url.QueryEscape(binding.PropertiesKey())
}
