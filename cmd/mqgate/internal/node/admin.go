package node

import (
	"context"
	"maps"

	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/metrics"
)

func (n *Node) addAdmin(ctx context.Context) error {
	rabbitMQ, err := n.wireEndpoint(ctx)
	if err != nil {
		return err
	}
	endpoints, err := n.consoleEndpoints()
	if err != nil {
		return err
	}
	maps.Copy(endpoints, map[string]admin.NewEndpoint{
		"metrics":  admin.FuncWithoutLog(n.metrics.Serve),
		"rabbitmq": rabbitMQ,
	})
	n.serve(admin.New(admin.Options{Login: n.logins.Admin, Ready: n.isReady, Endpoints: n.withDecisions(endpoints)}), n.settings.Admin.Listen)
	return nil
}

// metricsStatus is how the node stands now.
func (n *Node) metricsStatus() metrics.Status {
	reloads := n.ReloadStatus()
	status := metrics.Status{
		Ready:  n.isReady(),
		State:  n.pipeline.State(),
		Audit:  n.audit.Stats(),
		Policy: n.policyMetrics(),
		Fleet:  n.cluster.metrics(),
		Reloads: metrics.Reloads{
			Last: reloads.At, Failures: reloads.Failures, ConfigStale: reloads.Config != nil, PolicyStale: reloads.Policy != nil,
		},
	}
	status.ShippingLag = n.shippingLag()
	if n.gateway != nil {
		status.ParkedPops, status.UpstreamErrors = n.gateway.ParkedPops(), maps.Collect(n.gateway.UpstreamErrors())
	}
	if !n.ready.Load() {
		return status // The listeners may still be binding.
	}
	for _, s := range n.services {
		listener := metrics.Listener{Name: string(s.name), Up: s.listener != nil}
		if listener.Up {
			listener.Connections, listener.CertificateExpires = s.listener.Connections(), s.listener.CertificateExpires()
		}
		status.Listeners = append(status.Listeners, listener)
	}
	return status
}
