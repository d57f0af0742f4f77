package gateway

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
)

// parking lists the long polls in progress, so that a node which stops can end them.
type parking struct {
	mu       sync.Mutex
	first    *spot
	released bool
	// draining ends the pops that wait in turns.
	draining atomic.Bool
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
	if socket, ok := client.(interface{ CloseRead() error }); ok {
		_ = socket.CloseRead() // It fails only if the client is gone.
	}
}

// Drain has the waiting pops with autoAck answered when their turn at the broker ends.
func (g *Gateway) Drain() { g.parking.draining.Store(true) }

// ReleaseParked answers the other waiting pops, and those that come later, as if their time were up.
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
		if h.poll.acks {
			return h.forwardInTurns()
		}
		g.parking.enter(&h.spot, c.Conn())
		defer func() {
			if g.parking.leave(&h.spot) && errors.Is(err, upstream.ErrClientGone) {
				err = errReleased
			}
		}()
	}
	return g.options.Broker.Forward(c, &h.upstream)
}

// turn is the longest that a pop with autoAck waits at the broker in one call.
const turn = 5 * time.Second

// forwardInTurns never hangs up on the broker, which cannot take back a claim
// that is under way, and with autoAck has then delivered its messages for good.
// So that the node can still stop soon, it asks again only after each empty turn.
func (h *handler) forwardInTurns() error {
	g, c, next := h.gateway, h.call, h.poll
	for left := h.poll.wait; ; {
		if h.poll.wait > turn {
			next.wait = min(left, turn)
			h.target = next.appendLowered(append(append(h.target[:0], c.Path...), '?'), c.Query)
			h.upstream.Target, h.upstream.Timeout = h.target, next.wait+g.options.LongpollMargin
		}
		began := time.Now()
		if err := g.options.Broker.Forward(c.HTTP, &h.upstream); err != nil || c.HTTP.Response.StatusCode() != fasthttp.StatusNoContent {
			return err
		}
		// A broker whose pops are paused answers at once.
		took := time.Since(began)
		if left -= max(took, turn); left <= 0 || took < turn/2 || g.parking.draining.Load() {
			return nil
		}
		h.receipt.flowing = true
	}
}

var errReleased = errors.New("the node is stopping")
