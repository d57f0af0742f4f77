package rabbitmq

import (
	"github.com/go-json-experiment/json"

	"github.com/mqgate/mqgate/domain/topology"
)

// orEmpty is a field for which RabbitMQ writes "", [] or null when it has no value.
type orEmpty[T any] struct {
	value T
	known bool
}

func (o *orEmpty[T]) UnmarshalJSON(text []byte) error {
	o.known = string(text) != "null" && json.Unmarshal(text, &o.value, lenient) == nil
	return nil
}

func count(field orEmpty[int64]) topology.Count {
	return topology.Count{N: field.value, Known: field.known}
}

type vhostRow struct {
	Name             string            `json:"name"`
	Description      orEmpty[string]   `json:"description"`
	Tags             orEmpty[[]string] `json:"tags"`
	DefaultQueueType orEmpty[string]   `json:"default_queue_type"`
}

func (r *vhostRow) vhost() *topology.Vhost {
	vhost := &topology.Vhost{Name: r.Name, Description: r.Description.value, Tags: r.Tags.value}
	if r.DefaultQueueType.value != "undefined" {
		vhost.DefaultQueueType = topology.QueueType(r.DefaultQueueType.value)
	}
	return vhost
}

type limitsRow struct {
	Vhost string                      `json:"vhost"`
	Value orEmpty[topology.Arguments] `json:"value"`
}

type exchangeRow struct {
	Vhost      string                      `json:"vhost"`
	Name       string                      `json:"name"`
	Type       string                      `json:"type"`
	Durable    bool                        `json:"durable"`
	AutoDelete bool                        `json:"auto_delete"`
	Internal   bool                        `json:"internal"`
	Arguments  orEmpty[topology.Arguments] `json:"arguments"`
}

func (r *exchangeRow) exchange() *topology.Exchange {
	return &topology.Exchange{
		Vhost: r.Vhost, Name: r.Name, Type: r.Type, Durable: r.Durable, AutoDelete: r.AutoDelete, Internal: r.Internal,
		Arguments: r.Arguments.value,
	}
}

type queueRow struct {
	Vhost      string                      `json:"vhost"`
	Name       string                      `json:"name"`
	Type       topology.QueueType          `json:"type"`
	Durable    bool                        `json:"durable"`
	AutoDelete bool                        `json:"auto_delete"`
	Exclusive  orEmpty[bool]               `json:"exclusive"`
	Arguments  orEmpty[topology.Arguments] `json:"arguments"`
	State      orEmpty[string]             `json:"state"`
	Policy     orEmpty[string]             `json:"policy"`
	Ready      orEmpty[int64]              `json:"messages_ready"`
	Unacked    orEmpty[int64]              `json:"messages_unacknowledged"`
}

func (r *queueRow) queue() *topology.Queue {
	return &topology.Queue{
		Vhost: r.Vhost, Name: r.Name, Durable: r.Durable, AutoDelete: r.AutoDelete, Arguments: r.Arguments.value,
		Type: r.Type, Exclusive: r.Exclusive.value, State: r.State.value, Policy: r.Policy.value,
		Ready: count(r.Ready), Unacked: count(r.Unacked),
	}
}

type bindingRow struct {
	Vhost           string                      `json:"vhost"`
	Source          string                      `json:"source"`
	Destination     string                      `json:"destination"`
	DestinationType topology.Kind               `json:"destination_type"`
	RoutingKey      orEmpty[string]             `json:"routing_key"`
	Arguments       orEmpty[topology.Arguments] `json:"arguments"`
	PropertiesKey   orEmpty[string]             `json:"properties_key"`
}

func (r *bindingRow) binding() *topology.Binding {
	return &topology.Binding{
		Vhost: r.Vhost, Source: r.Source, Destination: r.Destination, DestinationType: r.DestinationType,
		RoutingKey: r.RoutingKey.value, Arguments: r.Arguments.value,
	}
}

type overviewRow struct {
	ClusterName   string `json:"cluster_name"`
	ExchangeTypes []struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	} `json:"exchange_types"`
	Totals struct {
		Connections orEmpty[int64] `json:"connections"`
		Channels    orEmpty[int64] `json:"channels"`
	} `json:"object_totals"`
}

func (r *overviewRow) cluster() topology.Cluster {
	cluster := topology.Cluster{Name: r.ClusterName, Connections: count(r.Totals.Connections), Channels: count(r.Totals.Channels)}
	for _, offered := range r.ExchangeTypes {
		cluster.ExchangeTypes = append(cluster.ExchangeTypes, topology.ExchangeType(offered))
	}
	return cluster
}

func convert[Row, T any](rows []Row, to func(*Row) *T) []*T {
	converted := make([]*T, len(rows))
	for i := range rows {
		converted[i] = to(&rows[i])
	}
	return converted
}
