package node

import (
	"context"
	"fmt"

	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/server/management"
)

func (n *Node) addManagement(ctx context.Context) error {
	settings := n.settings.Management
	if !settings.Enable {
		return nil
	}
	broker, err := n.openBroker(ctx)
	if err != nil {
		n.log.Error("the management API has no broker until it can be opened, and the other listeners run on", "error", err)
		broker = n.openEmbeddedLater(ctx)
	}
	n.broker = broker
	n.serve(management.New(management.Options{
		Broker:   broker,
		Logins:   n.logins.Management,
		Extended: settings.API == config.APIExtended,
		Version:  n.version,
		Log:      n.log,
	}), settings.Listen)
	return nil
}

func (n *Node) openBroker(ctx context.Context) (topology.Broker, error) {
	switch name := n.settings.Management.Broker; name {
	case config.BrokerEmbedded:
		return n.openEmbedded(ctx)
	case config.BrokerRabbitMQ:
		return n.openRabbitMQ(ctx), nil
	default:
		return nil, fmt.Errorf("unknown broker %q", name)
	}
}

func (n *Node) openEmbedded(ctx context.Context) (topology.Broker, error) {
	db, err := n.database()
	if err != nil {
		return nil, err
	}
	broker, err := embedded.Open(ctx, db, n.log)
	if err != nil {
		return nil, err
	}
	n.onStop(func() error { broker.Close(); return nil })
	return broker, nil
}
