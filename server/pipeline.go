package server

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/server/authn"
)

// Options configure a pipeline.
type Options struct {
	Gate *engine.Gate
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// BufferedBodyBytes is shared by all large request bodies that are in memory at once.
	BufferedBodyBytes int64
	// Observer may be nil.
	Observer Observer
}

// Pipeline serves all surfaces of a node from one live state.
type Pipeline struct {
	options  Options
	bodies   *bodyBudget
	surfaces []Surface
	live     atomic.Pointer[live]
}

// live is what a request sees from its start to its end.
type live struct {
	state *engine.State
	// routes has a router for each of the pipeline's surfaces.
	routes []*Routes
}

// New returns a pipeline. Mount its surfaces and activate a state before it serves.
func New(options Options) *Pipeline {
	return &Pipeline{options: options, bodies: newBodyBudget(options.BufferedBodyBytes)}
}

// State returns the live state.
func (p *Pipeline) State() *engine.State { return p.live.Load().state }

// Check reports whether every surface can serve a revision's route table.
func (p *Pipeline) Check(revision *engine.Revision) error {
	_, err := p.routesOf(revision)
	return err
}

// Activate archives a state and makes it live. On an error the old one stays.
// Calls must not overlap.
func (p *Pipeline) Activate(state *engine.State) error {
	routes, err := p.routesOf(state.Revision)
	if err != nil {
		return err
	}
	// A change of secrets alone is no news to the log.
	if old := p.live.Load(); old == nil || old.state.Basis() != state.Basis() {
		if err := p.options.Gate.Announce(state); err != nil {
			return err
		}
	}
	p.live.Store(&live{state, routes})
	return nil
}

func (p *Pipeline) routesOf(revision *engine.Revision) ([]*Routes, error) {
	all := make([]*Routes, len(p.surfaces))
	for i, surface := range p.surfaces {
		served, err := surface.Routes(revision.Routes(surface.Name()))
		if err == nil {
			all[i], err = NewRoutes(served)
		}
		if err != nil {
			return nil, fmt.Errorf("%s routes: %w", surface.Name(), err)
		}
	}
	return all, nil
}

// Mounted is a surface in a pipeline, ready for a listener.
type Mounted struct {
	pipeline *Pipeline
	index    int
	calls    sync.Pool
}

// Mount adds a surface. It must come before the first [Pipeline.Activate].
func (p *Pipeline) Mount(surface Surface) *Mounted {
	m := &Mounted{pipeline: p, index: len(p.surfaces)}
	m.calls.New = func() any {
		call := &Call{pipeline: p}
		call.handler = surface.NewHandler(call)
		return call
	}
	p.surfaces = append(p.surfaces, surface)
	return m
}

// DecisionIDHeader carries the id of a request's audit record.
const DecisionIDHeader = "X-Decision-Id"

// Handle takes a request through the pipeline.
func (m *Mounted) Handle(ctx *fasthttp.RequestCtx) {
	call := m.begin(ctx)
	defer m.end(call)
	handler := call.handler
	if !handler.Route() {
		return
	}
	call.authenticate()

	call.Ruling = m.pipeline.options.Gate.Judge(call.State, &call.Question, handler)
	if !call.Ruling.ID.IsZero() {
		call.decisionID = call.Ruling.ID.AppendTo(call.decisionID)
	}
	switch {
	case call.Ruling.Unrecorded != nil && !servesUnrecorded(handler):
		handler.Refuse(engine.Unavailable)
	case call.Ruling.Allow:
		handler.Serve()
	default:
		handler.Refuse(call.Ruling.Refusal)
	}

	if len(call.decisionID) > 0 {
		ctx.Response.Header.SetCanonical(decisionIDHeader, call.decisionID)
	}
	if observer := m.pipeline.options.Observer; observer != nil {
		observer.Observe(call)
	}
}

var decisionIDHeader = []byte(DecisionIDHeader)

func servesUnrecorded(handler Handler) bool {
	independent, ok := handler.(LogIndependent)
	return ok && independent.ServesUnrecorded()
}

// Authenticated reports whether a request's login holds, so that a client which
// waits for leave to send its body may be given it.
func (m *Mounted) Authenticated(ctx *fasthttp.RequestCtx) bool {
	call := m.begin(ctx)
	call.bodyRead = true // It is not this call's to read.
	defer m.end(call)
	defer ctx.Response.Reset()
	if !call.handler.Route() {
		return false
	}
	call.authenticate()
	return call.Principal != identity.Anonymous
}

func (c *Call) authenticate() {
	// Read here and no sooner, these fill the wait for memory that Route has asked for.
	c.Time, c.Traceparent = time.Now(), traceparent(c.HTTP)
	c.ClientIP = clientAddress(c.HTTP, c.pipeline.options.TrustedProxies)
	if !c.State.Exposed(&c.Question) {
		return
	}
	principal, err := c.handler.Authenticate()
	if c.LoginError = err; err == nil {
		c.Principal = principal
	} else if tried := authn.Tried(err); tried != nil {
		c.Claimed = tried.String()
	}
}

func (m *Mounted) begin(ctx *fasthttp.RequestCtx) *Call {
	live := m.pipeline.live.Load()
	call := m.calls.Get().(*Call)
	prefetch.Of(call)
	call.HTTP, call.State, call.Routes = ctx, live.state, live.routes[m.index]
	call.Principal = identity.Anonymous
	call.readRequestLine()
	return call
}

func (m *Mounted) end(call *Call) {
	call.handler.Done()
	call.releaseBody()
	call.reset()
	m.calls.Put(call)
}
