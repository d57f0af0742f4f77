package node

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/listener"
)

// service is a surface with its listener.
type service struct {
	name    input.Surface
	address string
	mounted *server.Mounted
	// listener is nil if the address could not be bound.
	listener *listener.Listener
}

// serve has a surface listen on an address once the node has started.
func (n *Node) serve(surface server.Surface, address string) {
	n.services = append(n.services, &service{name: surface.Name(), address: address, mounted: n.pipeline.Mount(surface)})
}

func (n *Node) listen(security *tls.Config) error {
	limits := n.settings.Limits
	for _, s := range n.services {
		bound, err := listener.Listen(listener.Options{
			Name: string(s.name), Address: s.address, TLS: security, Log: n.log,
			Handler: s.mounted.Handle, Authenticated: s.mounted.Authenticated,
			Limits: listener.Limits{
				Connections: limits.MaxConnections, HeaderBytes: limits.MaxHeaderBytes,
				ReadTimeout: limits.ReadTimeout, WriteTimeout: limits.WriteTimeout, IdleTimeout: limits.IdleTimeout,
			},
		})
		switch {
		case err == nil:
			s.listener = bound
			n.log.Info("listening", "listener", s.name, "address", bound.Addr().String())
		case s.name == input.Admin:
			return err // Without it nobody could tell how the node is.
		default:
			n.log.Error("a listener is down, and the others run on", "listener", s.name, "error", err)
		}
	}
	return nil
}

// shed serves on while /readyz fails, so that a load balancer can move on first.
func (n *Node) shed() {
	if n.settings.ShutdownDelay == 0 {
		return
	}
	for _, s := range n.services {
		if s.listener != nil {
			s.listener.Shed()
		}
	}
	time.Sleep(n.settings.ShutdownDelay)
}

// parkedLife is how long pops stay parked in a drain. In a fleet they can wait
// at another node. Alone, they get until shortly before they would be cut off.
func (n *Node) parkedLife() time.Duration {
	if n.cluster != nil {
		return 0
	}
	return n.settings.ShutdownTimeout - time.Second
}

// drain stops the listeners. The admin listener goes last, so that a load
// balancer sees /readyz fail while the others finish.
func (n *Node) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), n.settings.ShutdownTimeout)
	defer cancel()
	if n.gateway != nil {
		n.gateway.Drain()
		defer time.AfterFunc(n.parkedLife(), n.gateway.ReleaseParked).Stop()
	}
	for _, admin := range []bool{false, true} {
		var draining sync.WaitGroup
		for _, s := range n.services {
			if s.listener != nil && admin == (s.name == input.Admin) {
				draining.Go(func() {
					if err := s.listener.Shutdown(ctx); err != nil {
						n.log.Warn("the shutdown timeout cut requests short", "error", err)
					}
				})
			}
		}
		draining.Wait()
	}
}
