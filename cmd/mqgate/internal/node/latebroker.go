package node

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/domain/topology"
)

const reopenPeriod = time.Second

// lateBroker stands for an embedded broker that could not be opened at the
// start. Until it is ready, nothing else is asked of it.
type lateBroker struct {
	// Broker is set before open is.
	topology.Broker
	open atomic.Bool
}

func (b *lateBroker) Snapshot(depth topology.Depth) (*topology.Snapshot, error) {
	if !b.open.Load() {
		return nil, topology.ErrNotReady
	}
	return b.Broker.Snapshot(depth)
}

// isReady is the answer of /readyz.
func (n *Node) isReady() bool { return n.ready.Load() && (n.late == nil || n.late.open.Load()) }

// openEmbeddedLater keeps trying until the node stops.
func (n *Node) openEmbeddedLater(ctx context.Context) topology.Broker {
	n.late = new(lateBroker)
	ctx, stop := context.WithCancel(ctx)
	var trying sync.WaitGroup
	n.onStop(func() error { stop(); trying.Wait(); return nil })
	trying.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(reopenPeriod):
			}
			if err := n.holdEmbedded(ctx); err != nil {
				n.log.Debug("the embedded broker still cannot be opened", "error", err)
			}
		}
	})
	return n.late
}

// holdEmbedded opens the late broker, and keeps it open until ctx ends.
func (n *Node) holdEmbedded(ctx context.Context) error {
	db, err := OpenDatabase(ctx, n.settings)
	if err != nil {
		return err
	}
	defer db.Close()
	broker, err := embedded.Open(ctx, db, n.log)
	if err != nil {
		return err
	}
	defer broker.Close()
	n.late.Broker = broker
	n.late.open.Store(true)
	n.log.Info("the embedded broker is open")
	<-ctx.Done()
	return nil
}
