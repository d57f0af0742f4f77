package node

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/adapters/queen"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server/gateway"
	"github.com/mqgate/mqgate/server/gateway/meter"
)

const foldPeriod = 5 * time.Minute

func (n *Node) addGateway(ctx context.Context) error {
	settings := n.settings.Gateway
	if !settings.Enable {
		n.revoked = func([sha256.Size]byte) bool { return true } // Nobody has read which tokens are.
		return nil
	}
	db, err := n.database()
	if err != nil {
		return err
	}
	revocations, err := ledger.LoadRevocations(ctx, db)
	if err != nil {
		return err
	}
	n.revoked = revocations.Revoked

	names, err := n.openNames(ctx, db)
	if err != nil {
		return err
	}
	options := gateway.Options{
		Logins: n.logins.Gateway, Revocations: revocations, Names: names, Log: n.log,
		UpstreamTimeout: settings.UpstreamTimeout, MaxParkedPops: settings.MaxParkedPops,
		LongpollMax: settings.LongpollMax, LongpollMargin: settings.LongpollMargin,
	}
	if err := n.startMetering(ctx, db, &options); err != nil {
		return err
	}
	broker, err := queen.New(queen.Options{URL: settings.Upstream, Token: settings.UpstreamToken.Reveal()})
	if err != nil {
		return fmt.Errorf("gateway.upstream: %w", err)
	}
	n.onStop(func() error {
		broker.Close()
		n.awaitGatewayHandlers()
		return nil
	})
	options.Broker = broker

	n.gateway = gateway.New(options)
	n.onActivate = append(n.onActivate, func(state *engine.State) { n.gateway.Follow(state.Directory) })
	n.serve(n.gateway, settings.Listen)
	if n.cluster != nil {
		return n.joinFleet(ctx, names, revocations)
	}
	return nil
}

// openNames spares each new queue a sync of the disk. The broker's own listing
// restores whatever a power cut loses.
func (n *Node) openNames(ctx context.Context, db *sql.DB) (_ *ledger.Names, err error) {
	if n.cluster != nil {
		return ledger.NewSharedNames(db, time.Now), nil
	}
	if db, err = database.OpenUnsynced(ctx, n.settings.DataDir); err != nil {
		return nil, err
	}
	n.onStop(db.Close)
	return ledger.NewNames(db), nil
}

func (n *Node) startMetering(ctx context.Context, db *sql.DB, options *gateway.Options) (err error) {
	store := ledger.NewUsage(db)
	fold := foldPeriod
	if n.cluster == nil {
		options.Meter = meter.Start(store, n.log)
	} else {
		spool, err := ledger.OpenSpool(ctx, store, n.settings.DataDir, n.log)
		if err != nil {
			return err
		}
		n.onStop(spool.Close)
		n.inBackground(ctx, spool.KeepSending)
		options.Meter, fold = meter.StartEvery(fleetFlushPeriod, spool, n.log), fleetFoldPeriod
	}
	n.onStop(options.Meter.Close)
	options.PublishedAsOf = time.Now()
	if options.Published, err = store.Published(ctx, options.PublishedAsOf); err != nil {
		return err
	}
	n.inBackground(ctx, func(ctx context.Context) { store.KeepFolding(ctx, fold, n.log) })
	return nil
}

// awaitGatewayHandlers lets the requests that the shutdown timeout cut short be metered.
func (n *Node) awaitGatewayHandlers() {
	deadline := time.Now().Add(2 * time.Second)
	for _, s := range n.services {
		for s.name == input.Gateway && s.listener != nil && s.listener.Connections() > 0 && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
	}
}
