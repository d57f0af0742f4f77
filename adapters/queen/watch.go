package queen

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/domain/upstream"
)

// sweepPeriod is how late a timeout can be. A hang-up is seen within two.
const sweepPeriod = 200 * time.Millisecond

// waiter is a call that has lasted long enough for its client to be watched.
type waiter struct {
	conn   *conn
	serial uint64
	fd     int
}

// watch ends calls that are overdue or whose client has left. One goroutine
// does it for all of them, so that a call needs no timer and no goroutine.
func (c *Client) watch(ctx context.Context) {
	defer close(c.stopped)
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	var (
		conns   []*conn
		waiters []waiter
		clients hangUpPoller
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		c.closeIdle()
		conns, waiters = c.snapshot(conns[:0]), waiters[:0]
		now := c.now()
		for _, cn := range conns {
			if w, waiting := cn.inspect(now); waiting {
				waiters = append(waiters, w)
			}
		}
		clients.eachGone(waiters, waiter.abandon)
		clear(conns)
		clear(waiters)
	}
}

func (cn *conn) inspect(now time.Duration) (w waiter, waiting bool) {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	call := &cn.call
	if !call.active || cn.cause != nil {
		return w, false
	}
	if now >= call.deadline {
		cn.abortLocked(upstream.ErrTimeout)
		return w, false
	}
	if call.client == nil || now-call.began < sweepPeriod {
		return w, false
	}
	if call.clientFD == 0 {
		fd, open := descriptor(call.client)
		if !open {
			cn.abortLocked(upstream.ErrClientGone)
		}
		call.clientFD = fd
	}
	return waiter{cn, call.serial, call.clientFD}, call.clientFD != 0
}

// abandon aborts the call, unless it has ended since: then the descriptor may
// have been another client's already.
func (w waiter) abandon() {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	if w.conn.call.active && w.conn.call.serial == w.serial {
		w.conn.abortLocked(upstream.ErrClientGone)
	}
}

// descriptor gives 0 for a connection that is no socket.
func descriptor(client net.Conn) (fd int, open bool) {
	if wrapper, ok := client.(interface{ NetConn() net.Conn }); ok {
		client = wrapper.NetConn()
	}
	socket, ok := client.(syscall.Conn)
	if !ok {
		return 0, true
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(handle uintptr) { fd = int(handle) })
	}
	return fd, err == nil
}
