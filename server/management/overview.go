package management

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
)

type overviewJSON struct {
	ManagementVersion string `json:"management_version"`
	definitions.Product
	ClusterName   string             `json:"cluster_name"`
	RatesMode     string             `json:"rates_mode"`
	ExchangeTypes []exchangeTypeJSON `json:"exchange_types"`
	QueueTotals   messageCounts      `json:"queue_totals"`
	ObjectTotals  objectTotals       `json:"object_totals"`
}

type exchangeTypeJSON struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

type objectTotals struct {
	Queues      int   `json:"queues"`
	Exchanges   int   `json:"exchanges"`
	Consumers   count `json:"consumers,omitzero"`
	Connections count `json:"connections,omitzero"`
	Channels    count `json:"channels,omitzero"`
}

func (h *handler) askOverview() error {
	ask(h, h.surface.lists.queues, h.snapshot.Queues, nil)
	ask(h, h.surface.lists.exchanges, h.snapshot.Exchanges, nil)
	return nil
}

func (h *handler) overview() {
	queues, exchanges := h.call.Lists[0].View, h.call.Lists[1].View
	cluster, totals := h.snapshot.Cluster, h.surface.totals.of(h.snapshot, queues)
	reply := overviewJSON{
		ManagementVersion: definitions.RabbitMQVersion,
		Product:           h.surface.product,
		ClusterName:       cluster.Name,
		RatesMode:         "none",
		QueueTotals:       totals.messages,
		ObjectTotals: objectTotals{
			Queues:      len(queues.Shown),
			Exchanges:   len(exchanges.Shown),
			Consumers:   totals.consumers,
			Connections: count(cluster.Connections),
			Channels:    count(cluster.Channels),
		},
	}
	for _, offered := range cluster.ExchangeTypes {
		reply.ExchangeTypes = append(reply.ExchangeTypes, exchangeTypeJSON{offered.Name, offered.Description, true})
	}
	h.reply(encode(&reply))
}

const checkTimeout = 3 * time.Second

func (h *handler) aliveness() {
	if h.vhostFound() {
		h.check(func(ctx context.Context) error { return h.surface.options.Broker.Aliveness(ctx, h.param("vhost")) })
	}
}

func (h *handler) health() {
	segments := h.call.Route.Segments()
	check := topology.HealthCheck(segments[len(segments)-1])
	h.check(func(ctx context.Context) error { return h.surface.options.Broker.Health(ctx, check) })
}

func (h *handler) check(run func(context.Context) error) {
	type result struct {
		Status string `json:"status"`
		Error  string `json:"error,omitzero"`
		Reason string `json:"reason,omitzero"`
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	if err := run(ctx); err != nil {
		h.send(fasthttp.StatusServiceUnavailable, encode(result{"failed", engine.Unavailable, err.Error()}))
		return
	}
	h.answer(encode(result{Status: "ok"}))
}
