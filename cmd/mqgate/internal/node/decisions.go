package node

import (
	"maps"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/decisions"
	"github.com/mqgate/mqgate/server/forwardauth"
	"github.com/mqgate/mqgate/server/gateway"
)

// withDecisions adds the endpoints that answer other programs and proxies.
func (n *Node) withDecisions(endpoints map[string]admin.NewEndpoint) map[string]admin.NewEndpoint {
	maps.Copy(endpoints, map[string]admin.NewEndpoint{
		"decision":              decisions.Decision,
		"decision_allow":        decisions.Allow,
		"filter":                decisions.Filter,
		"evaluation":            decisions.Evaluation,
		"evaluations":           decisions.Evaluations,
		"authzen_configuration": decisions.Configuration(n.settings.TLS.Mode != config.TLSNone),
		// The gateway is built after the admin listener's surface.
		"forward_gateway":    forwardauth.Gateway(n.logins.Gateway, func() *gateway.Gateway { return n.gateway }),
		"forward_management": forwardauth.Management(n.logins.Management, n.settings.Management.API == config.APIExtended),
	})
	return endpoints
}
