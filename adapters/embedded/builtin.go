package embedded

import "github.com/mqgate/mqgate/domain/topology"

func cluster() topology.Cluster {
	return topology.Cluster{
		Name:          "mqgate",
		ExchangeTypes: exchangeTypes,
		Connections:   topology.Counted(0),
		Channels:      topology.Counted(0),
	}
}

var exchangeTypes = []topology.ExchangeType{
	{Name: "direct", Description: "Routes to the bindings with the message's routing key"},
	{Name: "fanout", Description: "Routes to every binding"},
	{Name: "headers", Description: "Routes to the bindings whose arguments match the message's headers"},
	{Name: "topic", Description: "Routes to the bindings whose pattern matches the routing key"},
	{Name: "x-local-random", Description: "Routes to one bound queue on the local node, at random"},
	{Name: "x-modulus-hash", Description: "Routes to one bound queue, by the hash of the routing key"},
}

// predeclared returns the exchanges that RabbitMQ puts into a new vhost.
func predeclared(vhost string) []*topology.Exchange {
	exchanges := []*topology.Exchange{
		{Name: topology.DefaultExchange, Type: "direct"},
		{Name: "amq.direct", Type: "direct"},
		{Name: "amq.fanout", Type: "fanout"},
		{Name: "amq.headers", Type: "headers"},
		{Name: "amq.match", Type: "headers"},
		{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
		{Name: "amq.topic", Type: "topic"},
	}
	if vhost == "/" {
		exchanges = append(exchanges, &topology.Exchange{Name: "amq.rabbitmq.log", Type: "topic", Internal: true})
	}
	for _, exchange := range exchanges {
		exchange.Vhost, exchange.Durable = vhost, true
	}
	return exchanges
}

// running returns a queue with the state that all of this broker's have.
func running(declared topology.Queue) *topology.Queue {
	none := topology.Counted(0)
	return &topology.Queue{
		Vhost:      declared.Vhost,
		Name:       declared.Name,
		Durable:    declared.Durable,
		AutoDelete: declared.AutoDelete,
		Arguments:  declared.Arguments,
		Type:       declared.Type,
		State:      "running",
		Consumers:  none,
		Ready:      none,
		Unacked:    none,
	}
}
