// Package node wires a configuration into a running mqgate.
package node

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway"
	"github.com/mqgate/mqgate/server/metrics"
)

// Node is a running server.
type Node struct {
	// settings are those that the node started with.
	settings *config.Config
	version  string
	log      *slog.Logger

	audit    *audit.Log
	gate     *engine.Gate
	pipeline *server.Pipeline
	logins   *authn.Logins
	metrics  *metrics.Metrics
	// broker is nil unless the management API is enabled.
	broker topology.Broker
	// logs reads the audit log, and in a fleet the other nodes' too.
	logs *audit.Fleet
	// shipper is nil on a single node.
	shipper *audit.Shipper
	// gateway is nil unless it is enabled.
	gateway *gateway.Gateway
	// revoked is set by the gateway before it serves.
	revoked func(fingerprint [sha256.Size]byte) bool
	// database opens the node's store on first use.
	database func() (*sql.DB, error)
	// cluster is nil on a single node.
	cluster *cluster

	services []*service
	ready    atomic.Bool
	// closers run last to first, after the listeners have drained.
	closers []func() error

	reloader
	shadows shadows
	// bundles is nil unless the policy comes as a bundle.
	bundles *bundlePoller
	// late is nil unless the embedded broker failed to open at the start.
	late *lateBroker
}

// AuditDir is where a configuration keeps its audit log.
func AuditDir(settings *config.Config) string { return filepath.Join(settings.DataDir, "audit") }

// Start runs a node until [Node.Stop].
func Start(ctx context.Context, settings *config.Config, version string, log *slog.Logger) (*Node, error) {
	n := &Node{settings: settings, version: version, log: log}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) error {
	if err := n.startBundle(ctx); err != nil {
		return err
	}
	revision, err := LoadPolicy(ctx, n.settings)
	if err != nil {
		return err
	}
	credentials, err := readCredentials(n.settings)
	if err != nil {
		return err
	}
	if err := n.openStores(ctx); err != nil {
		return err
	}
	if err := n.startShipping(ctx); err != nil {
		return err
	}
	n.logins = authn.New(authn.Options{Log: n.log, Revoked: func(fingerprint [sha256.Size]byte) bool { return n.revoked(fingerprint) }})
	n.onStop(func() error { n.logins.Close(); return nil })
	if err := n.logins.Configure(credentials.tokens); err != nil {
		return err
	}
	n.gate = engine.NewGate(n.audit)
	n.metrics = metrics.New(n.metricsStatus)
	n.pipeline = server.New(server.Options{
		Gate:              n.gate,
		TrustedProxies:    n.settings.TrustedProxies,
		BufferedBodyBytes: n.settings.Limits.BufferedBodyBytes,
		Observer:          n.metrics,
	})
	if err := n.addServices(ctx); err != nil {
		return err
	}
	if err := n.activate(n.settings, revision); err != nil {
		return err
	}
	n.startShadow()
	n.followBundle(ctx)
	n.followCluster(ctx)
	if err := n.listen(credentials.tls); err != nil {
		return err
	}
	n.ready.Store(true)
	return nil
}

// addServices builds the surfaces that the settings enable.
func (n *Node) addServices(ctx context.Context) error {
	for _, add := range []func(context.Context) error{
		// The admin listener comes first, so that it binds first and drains last.
		n.addAdmin,
		n.addManagement,
		n.addGateway,
	} {
		if err := add(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) openStores(ctx context.Context) (err error) {
	if err := os.MkdirAll(n.settings.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	options := audit.Options{
		Dir:          AuditDir(n.settings),
		SigningKey:   n.settings.Audit.SigningKey,
		Retention:    n.settings.Audit.Retention,
		SegmentBytes: n.settings.Audit.SegmentBytes,
		Shipped:      n.settings.Cluster.Enabled(),
		Logger:       n.log,
	}
	if n.settings.Audit.SyncAlways {
		options.Sync = audit.SyncAlways
	}
	// The log's lock also keeps a second server out of data_dir, so it opens first.
	if n.audit, err = audit.Open(options); err != nil {
		return err
	}
	n.onStop(n.audit.Close)
	return n.openDatabase(ctx)
}

// onStop adds a step to [Node.Stop]. Call it only while the node starts.
func (n *Node) onStop(closer func() error) { n.closers = append(n.closers, closer) }

// Stop lets the requests in flight finish within the shutdown timeout, and then
// flushes and closes everything.
func (n *Node) Stop() error {
	if n.ready.Swap(false) {
		n.shed()
	}
	n.drain()
	var faults []error
	for _, closer := range slices.Backward(n.closers) {
		faults = append(faults, closer())
	}
	return errors.Join(faults...)
}
