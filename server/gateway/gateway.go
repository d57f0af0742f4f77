// Package gateway is the surface through which tenants reach Queen MQ. It names
// and describes requests, applies the limits of their plans, relays and meters
// them. Who may do what is the policy's to say.
package gateway

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/gateway/meter"
)

// Broker is the Queen MQ cell behind the gateway.
type Broker interface {
	// Forward relays the request in ctx once, and makes the reply its response.
	Forward(ctx *fasthttp.RequestCtx, call *upstream.Call) error
	limits.Inventory
}

// Revocations records tokens that were logged out.
type Revocations interface {
	Revoke(ctx context.Context, fingerprint [sha256.Size]byte, expires, now time.Time) error
}

// Options is what a gateway needs.
type Options struct {
	Broker      Broker
	Logins      *authn.Gateway
	Revocations Revocations
	Names       limits.Names
	Meter       *meter.Meter
	Log         *slog.Logger

	// Published is, by tenant, the messages stored in the month of PublishedAsOf.
	Published     map[string]int64
	PublishedAsOf time.Time

	// UpstreamTimeout is the wait for the broker, except in a long poll.
	UpstreamTimeout time.Duration
	LongpollMax     time.Duration
	LongpollMargin  time.Duration
	// MaxParkedPops is for all tenants together.
	MaxParkedPops int64
}

// Gateway is a [server.Surface].
type Gateway struct {
	options  Options
	cell     limits.Cell
	tenants  tenants
	failures failures
	parking  parking
}

// New returns a gateway. Tell it of each directory with [Gateway.Follow].
func New(options Options) *Gateway {
	g := &Gateway{options: options}
	g.cell = limits.Cell{Names: options.Names, Inventory: options.Broker, Log: options.Log, MaxParked: options.MaxParkedPops, Now: time.Now}
	g.tenants.open = func(t *tenant) {
		t.account.Open(&g.cell, t.id, options.Published[t.id], options.PublishedAsOf)
		options.Meter.Enrol(&t.tally, t.id)
	}
	g.failures.log = options.Log
	g.failures.logging.Interval = 10 * time.Second
	return g
}

// Join makes the limits those of a fleet. Call it before [Gateway.Follow].
func (g *Gateway) Join(ctx context.Context, counters limits.Counters, stored limits.Usage) (*limits.Fleet, error) {
	return g.cell.Join(ctx, counters, stored)
}

// Follow prepares for the tenants of a directory that has gone live. What a
// tenant has used stays with its UUID.
func (g *Gateway) Follow(directory *identity.Directory) { g.tenants.index(directory) }

// ParkedPops counts the long polls in progress.
func (g *Gateway) ParkedPops() int64 { return g.cell.Parked() }

// Name implements [server.Surface].
func (*Gateway) Name() input.Surface { return input.Gateway }

// Routes implements [server.Surface].
func (*Gateway) Routes(table []*engine.Route) ([]*engine.Route, error) { return Served(table) }

// NewHandler implements [server.Surface].
func (g *Gateway) NewHandler(call *server.Call) server.Handler {
	return &handler{gateway: g, call: call, receipt: new(receipt)}
}
