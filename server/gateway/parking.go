package gateway

import (
	"errors"
	"net"
	"sync"

	"github.com/mqgate/mqgate/domain/upstream"
)

// parking lists the long polls in progress, so that a node which stops can end them.
type parking struct {
	mu       sync.Mutex
	first    *spot
	released bool
}

type spot struct {
	client     net.Conn
	prev, next *spot
}

func (p *parking) enter(s *spot, client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if *s = (spot{client: client, next: p.first}); s.next != nil {
		s.next.prev = s
	}
	if p.first = s; p.released {
		s.release()
	}
}

// leave reports whether the poll was released.
func (p *parking) leave(s *spot) (released bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		p.first = s.next
	}
	*s = spot{}
	return p.released
}

// release shuts the reading half of the client's socket. The broker's adapter
// takes that for a hang-up and ends its call, and a reply can still be sent.
func (s *spot) release() {
	client := s.client
	if wrapper, ok := client.(interface{ NetConn() net.Conn }); ok {
		client = wrapper.NetConn()
	}
	if socket, ok := client.(*net.TCPConn); ok {
		_ = socket.CloseRead() // It fails only if the client is gone.
	}
}

// ReleaseParked answers the waiting pops, and those that come later, as if their time were up.
func (g *Gateway) ReleaseParked() {
	g.parking.mu.Lock()
	defer g.parking.mu.Unlock()
	g.parking.released = true
	for s := g.parking.first; s != nil; s = s.next {
		s.release()
	}
}

// forward calls the broker. A long poll that was released fails with errReleased.
func (h *handler) forward() (err error) {
	g, c := h.gateway, h.call.HTTP
	if h.poll.parks {
		g.parking.enter(&h.spot, c.Conn())
		defer func() {
			if g.parking.leave(&h.spot) && errors.Is(err, upstream.ErrClientGone) {
				err = errReleased
			}
		}()
	}
	return g.options.Broker.Forward(c, &h.upstream)
}

var errReleased = errors.New("the node is stopping")
