package listener

import (
	"cmp"
	"context"
	"time"
)

// smallHeaderBytes holds nearly every header. A connection keeps its buffer for
// life, so only those that need it get one of the full size.
const smallHeaderBytes = 4 << 10

// Limits bounds what clients may hold. A zero field takes its default. The
// timeouts count only time spent waiting for the client, never a handler's own.
type Limits struct {
	// Connections is how many may be open at once: 20,000.
	Connections int
	// HeaderTimeout is for the TLS handshake and for each request's header:
	// 10 s, or ReadTimeout if that is less.
	HeaderTimeout time.Duration
	// ReadTimeout is for a request's whole body: 30 s.
	ReadTimeout time.Duration
	// WriteTimeout is for a whole reply: 30 s.
	WriteTimeout time.Duration
	// IdleTimeout is for the pause between requests: 120 s.
	IdleTimeout time.Duration
	// HeaderBytes is for a request's line and headers together: 32 KiB.
	HeaderBytes int
}

func (l Limits) withDefaults() Limits {
	read := cmp.Or(l.ReadTimeout, 30*time.Second)
	return Limits{
		Connections:   cmp.Or(l.Connections, 20_000),
		HeaderTimeout: cmp.Or(l.HeaderTimeout, min(read, 10*time.Second)),
		ReadTimeout:   read,
		WriteTimeout:  cmp.Or(l.WriteTimeout, 30*time.Second),
		IdleTimeout:   cmp.Or(l.IdleTimeout, 2*time.Minute),
		HeaderBytes:   cmp.Or(l.HeaderBytes, 32<<10),
	}
}

func (l Limits) sweepPeriod() time.Duration {
	return max(time.Millisecond, min(l.HeaderTimeout, l.ReadTimeout, l.WriteTimeout, l.IdleTimeout, 10*time.Second)/10)
}

// wait is what a connection is blocked on.
type wait = uint32

const (
	waitNothing wait = iota
	waitFirstRequest
	waitNextRequest
	waitHeader
	waitBody
	waitReply
	waitDiscard // for the rest of a body whose request has been answered
)

// startSweeper enforces the timeouts by looking at every connection a few times
// per timeout. Deadlines would do the same at three timer updates per request,
// and would be in the way of handlers that watch a socket for a hang-up.
func (l *Listener) startSweeper() (stop func()) {
	limits := l.options.Limits
	patience := [...]time.Duration{
		waitFirstRequest: limits.HeaderTimeout,
		waitNextRequest:  limits.IdleTimeout,
		waitHeader:       limits.HeaderTimeout,
		waitBody:         limits.ReadTimeout,
		waitReply:        limits.WriteTimeout,
		waitDiscard:      limits.ReadTimeout,
	}
	period := limits.sweepPeriod()

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			l.each(func(c *conn) {
				if on := c.blocked.Load(); on != waitNothing && time.Duration(c.sweeps.Add(1))*period > patience[on] {
					c.abort()
				}
			})
		}
	}()
	return func() { cancel(); <-done }
}

// evictStalled makes room by closing a connection that has kept the listener
// waiting for a while, so that silent clients cannot lock others out. One in
// the middle of a body or a reply goes only if no other can, and only if it
// has stopped moving: the longest silent first.
func (l *Listener) evictStalled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	var stalled *conn
	sample, longest := 256, 2*l.options.Limits.sweepPeriod() // the map's order is random
	for c := range l.conns {
		if on := c.blocked.Load(); on != waitNothing && c.sweeps.Load() > 1 {
			if on != waitBody && on != waitReply {
				stalled = c
				break
			}
			if silent := c.silence(on); silent > longest {
				stalled, longest = c, silent
			}
		}
		if sample--; sample == 0 {
			break
		}
	}
	if stalled != nil {
		stalled.abort()
		delete(l.conns, stalled)
	}
	return stalled != nil
}
