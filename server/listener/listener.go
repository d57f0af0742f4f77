// Package listener serves HTTP on one address: it accepts connections, secures
// them, holds clients to limits of size and time, and drains on shutdown.
package listener

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// Options describes a listener.
type Options struct {
	// Name says in the log which listener is meant.
	Name    string
	Address string
	// TLS is nil for plain HTTP. See [NewTLS].
	TLS    *tls.Config
	Limits Limits
	Log    *slog.Logger

	// Handler gets a request once its body has begun. It should route on the raw
	// target, and read the body from ctx.RequestBodyStream up to a limit of its
	// own. Without a stream, the whole body came with the header and is in the
	// request. It may take as long as it likes.
	Handler fasthttp.RequestHandler
	// Authenticated, if set, is asked before a client that sent
	// "Expect: 100-continue" is told to go on. On false the client is not, and
	// Handler gets the request to refuse it, with a body that cannot be read.
	Authenticated func(*fasthttp.RequestCtx) bool
}

// Listener is a bound address that is being served.
type Listener struct {
	options Options
	socket  net.Listener
	tls     atomic.Pointer[tls.Config]
	servers [tiers]*fasthttp.Server

	draining    atomic.Bool
	accepted    chan struct{} // closed when no more connections will come
	stopSweeper func()

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Listen binds the address and serves it until [Listener.Shutdown].
func Listen(options Options) (*Listener, error) {
	// Go's default, Multipath TCP, takes no filter for [ignoreNewcomers], and lets
	// a client go on from another address than the one that policies were told.
	var plain net.ListenConfig
	plain.SetMultipathTCP(false)
	socket, err := plain.Listen(context.Background(), "tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("%s listener: %w", options.Name, err)
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	options.Log = options.Log.With("listener", options.Name)
	options.Limits = options.Limits.withDefaults()

	l := &Listener{options: options, socket: socket, accepted: make(chan struct{}), conns: map[*conn]struct{}{}}
	l.tls.Store(options.TLS)
	for t := range tiers {
		l.servers[t] = l.newServer(t)
	}
	l.stopSweeper = l.startSweeper()
	go l.accept()
	return l, nil
}

// Addr is the address that was bound, with the chosen port if 0 was asked for.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// SetTLS replaces the certificates for the connections to come. Nil changes
// nothing: a listener that is secure stays so.
func (l *Listener) SetTLS(config *tls.Config) {
	if config != nil {
		l.tls.Store(config)
	}
}

// CertificateExpires is when the certificate in use does, and zero without TLS.
func (l *Listener) CertificateExpires() time.Time {
	if config := l.tls.Load(); config != nil && len(config.Certificates) > 0 && config.Certificates[0].Leaf != nil {
		return config.Certificates[0].Leaf.NotAfter
	}
	return time.Time{}
}

// Connections counts the open connections.
func (l *Listener) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)
}

// Shed makes every reply from now on close its connection, so that a load
// balancer holds no idle one that [Listener.Shutdown] could close under a request.
func (l *Listener) Shed() { l.draining.Store(true) }

const (
	// handshakeTime lets connections that were being set up reach the backlog, from
	// a busy or distant peer too. An ignored one tries again only after a second.
	handshakeTime = 500 * time.Millisecond
	// lastRequestTime is how long a shutdown after [Listener.Shed] leaves idle
	// connections open, for a request that is on its way.
	lastRequestTime = time.Second
)

func (l *Listener) stopAccepting(ctx context.Context) {
	// Only a balancer that was told to move on has somewhere else to go.
	if shed := l.draining.Swap(true); shed {
		l.emptyBacklog(ctx)
	}
	_ = l.socket.Close() // fails only if it is closed already
	<-l.accepted
}

func (l *Listener) emptyBacklog(ctx context.Context) {
	if err := ignoreNewcomers(l.socket); err != nil {
		l.options.Log.Warn("connections that arrive as the listener closes may be reset", "error", err)
		return
	}
	for until := time.Now().Add(handshakeTime); ctx.Err() == nil && (time.Now().Before(until) || backlog(l.socket)); {
		time.Sleep(20 * time.Millisecond)
	}
}

// Shutdown stops accepting and waits for the requests in flight. When ctx ends
// first, it closes their connections and says how many there were.
func (l *Listener) Shutdown(ctx context.Context) error {
	var patient time.Time
	if l.draining.Load() {
		patient = time.Now().Add(lastRequestTime)
	}
	l.stopAccepting(ctx)
	defer l.stopSweeper()

	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for l.Connections() > 0 {
		waiting := time.Now().Before(patient)
		l.each(func(c *conn) {
			if !waiting && c.betweenRequests() {
				c.stopReading()
			}
		})
		select {
		case <-poll.C:
		case <-ctx.Done():
			cut := l.Connections()
			l.each((*conn).abort)
			return fmt.Errorf("%s listener: closed %d unfinished connections: %w", l.options.Name, cut, ctx.Err())
		}
	}
	return nil
}

func (l *Listener) accept() {
	defer close(l.accepted)
	var warned time.Time
	warn := func(reason any) {
		if time.Since(warned) > time.Minute {
			warned = time.Now()
			l.options.Log.Warn("turning connections away", "reason", reason)
		}
	}
	for {
		socket, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Most likely out of file descriptors, which passes.
			warn(err)
			l.evictStalled()
			time.Sleep(10 * time.Millisecond)
			continue
		}
		c := newConn(socket, l.tls.Load())
		if !l.admit(c) {
			warn("the limit of connections is reached")
			c.abort()
			continue
		}
		go l.serve(c)
	}
}

func (l *Listener) admit(c *conn) bool {
	if l.Connections() >= l.options.Limits.Connections && !l.evictStalled() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[c] = struct{}{}
	return true
}

func (l *Listener) serve(c *conn) {
	defer func() {
		l.logPanic(recover())
		c.finish()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, c)
	}()
	if err := c.handshake(); err != nil {
		l.options.Log.Debug("TLS handshake failed", "client", c.RemoteAddr().String(), "error", err)
		return
	}
	for more := true; more; more = c.moveUp() {
		// fasthttp's errors quote the request, credentials included, so they are dropped.
		_ = l.servers[c.tier].ServeConn(c.forServer())
	}
}

func (l *Listener) each(visit func(*conn)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		visit(c)
	}
}
