package node

import (
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/console"
	"github.com/mqgate/mqgate/server/console/draft"
	"github.com/mqgate/mqgate/server/management"
)

// draftCommand is the hidden command that runs a draft of the playground.
const draftCommand = "run-draft"

func (n *Node) consoleEndpoints() (map[string]admin.NewEndpoint, error) {
	options := console.Options{
		AuditDir: AuditDir(n.settings), Listeners: Listeners(n.settings), Status: n.consoleStatus, Catalogs: n.catalogs,
		ParseTime: config.ParsePast, Drafts: draft.NewRunner(draftCommand), Logs: n.logs, Log: n.log,
	}
	if n.settings.Gateway.Enable {
		db, err := n.database()
		if err != nil {
			return nil, err
		}
		options.Usage = struct {
			*ledger.Usage
			*ledger.Names
		}{ledger.NewUsage(db), ledger.NewNames(db)}
	}
	return console.Endpoints(options), nil
}

func (n *Node) consoleStatus() console.Status {
	reloads := n.ReloadStatus()
	return console.Status{
		ConfigError: reloads.Config, PolicyError: reloads.Policy, ReloadedAt: reloads.At,
		Shadow: n.Shadow(), ShadowBroken: n.shadows.broken.Load(),
	}
}

// catalogs returns the management API's lists down to a depth, or nil while its broker tells none.
func (n *Node) catalogs(depth topology.Depth) map[string]*engine.Catalog {
	if n.broker == nil {
		return nil
	}
	snapshot, err := n.broker.Snapshot(depth)
	if err != nil {
		return nil
	}
	return management.Catalogs(snapshot, depth)
}
