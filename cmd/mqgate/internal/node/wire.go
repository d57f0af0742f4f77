package node

import (
	"context"
	"path/filepath"

	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/wire"
)

// wireEndpoint answers RabbitMQ's auth backend, and closes connections after a
// revocation if the configuration names the broker.
func (n *Node) wireEndpoint(ctx context.Context) (admin.NewEndpoint, error) {
	options := wire.RevokerOptions{Gate: n.gate, Audit: n.audit.Reader(), Log: n.log}
	if settings := n.settings.RabbitMQ; settings.ManagementURL != "" && settings.Password.IsSet() {
		options.Broker, options.Path = n.rabbitMQClient(), filepath.Join(n.settings.DataDir, "wire-answers")
		options.Account, options.Secret = settings.Username, settings.Password.Reveal()
	}
	revoker, err := wire.NewRevoker(ctx, options)
	if err != nil {
		return nil, err
	}
	n.onStop(revoker.Close)
	n.onActivate = append(n.onActivate, revoker.Activate)
	return wire.Endpoint(n.logins, revoker), nil
}
