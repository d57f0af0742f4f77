package node

import (
	"context"

	"github.com/mqgate/mqgate/adapters/rabbitmq"
	"github.com/mqgate/mqgate/domain/topology"
)

func (n *Node) openRabbitMQ(ctx context.Context) topology.Broker {
	broker := rabbitmq.Open(ctx, n.rabbitMQClient())
	n.onStop(func() error { broker.Close(); return nil })
	return broker
}

// rabbitMQClient returns a client with connections of its own, so that an import
// never holds up a revocation.
func (n *Node) rabbitMQClient() *rabbitmq.Client {
	settings := n.settings.RabbitMQ
	client := rabbitmq.NewClient(rabbitmq.Options{
		ManagementURL: settings.ManagementURL, AMQPURL: settings.AMQPURL,
		Username: settings.Username, Password: settings.Password.Reveal(), Log: n.log,
	})
	n.onStop(func() error { client.Close(); return nil })
	return client
}
