package management

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
)

func (h *handler) askVhosts() error {
	ask(h, h.surface.lists.vhosts, h.snapshot.Vhosts, nil)
	return nil
}

func (h *handler) askQueues() error {
	ask(h, h.surface.lists.queues, h.snapshot.Queues, nil)
	return nil
}

func (h *handler) askExchanges() error {
	ask(h, h.surface.lists.exchanges, h.snapshot.Exchanges, nil)
	return nil
}

func (h *handler) plainList() {
	if h.vhostFound() && h.found(!h.orphaned) {
		h.replyList(shown(h.encoded, h.call.Lists[0]))
	}
}

// pagedList is for the two lists that RabbitMQ pages.
func (h *handler) pagedList() {
	if !h.surface.options.Extended || !h.call.HTTP.QueryArgs().Has("page") {
		h.plainList()
	} else if h.vhostFound() {
		h.replyPage(shown(h.encoded, h.call.Lists[0]))
	}
}

func (h *handler) vhost() {
	if vhost := h.snapshot.Vhost(h.call.Vhost); h.found(vhost != nil) {
		h.reply(encodeVhost(vhost))
	}
}

func (h *handler) vhostLimits() {
	type limits struct {
		Vhost string             `json:"vhost"`
		Value topology.Arguments `json:"value"`
	}
	vhost := h.snapshot.Vhost(h.call.Vhost)
	if !h.found(vhost != nil) {
		return
	}
	var rows []limits
	if !vhost.Limits.Empty() {
		rows = append(rows, limits{vhost.Name, vhost.Limits})
	}
	h.answer(encode(rows))
}

func (h *handler) queue() {
	if queue, err := h.surface.options.Broker.Queue(h.call.Vhost, h.call.Param("name")); err != nil {
		h.fail(notReady)
	} else if h.found(queue != nil) {
		h.reply(appendQueue(h.buffer(), queue))
	}
}

func (h *handler) exchange() {
	if exchange := h.snapshot.Exchange(h.call.Vhost, h.exchangeParam("name")); h.found(exchange != nil) {
		h.reply(encodeExchange(exchange))
	}
}

func (h *handler) whoami() {
	caller := h.call.Principal
	h.reply(encode(struct {
		Name     string   `json:"name"`
		Tags     []string `json:"tags"`
		Internal bool     `json:"is_internal_user"`
	}{caller.Name, caller.Tags, caller.Kind == identity.KindUser}))
}
