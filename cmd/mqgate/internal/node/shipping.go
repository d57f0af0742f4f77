package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mqgate/mqgate/adapters/depot"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine/audit"
)

// lastShipment is how long a stop waits for the end of the log to reach PostgreSQL.
const lastShipment = 4 * time.Second

// ReadAudit opens a configuration's audit log for a command: the fleet's, or else
// the node's own. Load the settings with [config.InspectData]. Its connections
// close by themselves when they are idle.
func ReadAudit(ctx context.Context, settings *config.Config) (*audit.Fleet, error) {
	own := audit.NewReader(AuditDir(settings))
	if !settings.Cluster.Enabled() {
		return audit.NewFleet(own, nil), nil
	}
	db, err := ReadDatabase(ctx, settings)
	if err != nil {
		return nil, err
	}
	return audit.NewFleet(own, depot.New(db)), nil
}

// startShipping ships the audit log of a fleet's node. It comes before every
// part that records, so that it stops after them.
func (n *Node) startShipping(ctx context.Context) error {
	if !n.settings.Cluster.Enabled() {
		n.logs = audit.NewFleet(n.audit.Reader(), nil)
		return nil
	}
	db, err := n.database()
	if err != nil {
		return err
	}
	n.logs = audit.NewFleet(n.audit.Reader(), depot.New(db))
	if n.shipper, err = audit.NewShipper(ctx, n.audit, depot.New(db)); err != nil {
		return fmt.Errorf("shipping the audit log: %w", err)
	}
	n.log.Info("shipping the audit log", "log", n.shipper.Name())

	ctx = context.WithoutCancel(ctx)
	shipping, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { n.shipper.Run(shipping) })
	n.onStop(func() error {
		stop()
		running.Wait()
		closeErr := n.audit.Close()
		ctx, cancel := context.WithTimeout(ctx, lastShipment)
		defer cancel()
		err := n.shipper.Flush(ctx)
		// The pool may still hold connections from before an outage.
		for ; err != nil && ctx.Err() == nil; err = n.shipper.Flush(ctx) {
			time.Sleep(lastShipment / 20)
		}
		if err != nil {
			n.log.Error("the end of the audit log is only on this node: keep its data_dir, and the next start ships it", "error", err)
		}
		return closeErr
	})
	return nil
}

// shippingLag is zero on a single node.
func (n *Node) shippingLag() time.Duration {
	if n.shipper == nil {
		return 0
	}
	return n.shipper.Lag()
}
