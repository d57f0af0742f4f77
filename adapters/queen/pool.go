package queen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/domain/upstream"
)

// maxIdle is below the shortest keep-alive time of common servers, so that the
// broker has no reason to close a connection just as a request is written to it.
const maxIdle = 4 * time.Second

var errClosed = fmt.Errorf("%w: the gateway is stopping", upstream.ErrBroken)

// acquire returns a connection whose call has begun.
func (c *Client) acquire(client net.Conn, timeout time.Duration) (*conn, error) {
	now := c.now()
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		cn := c.idle[last]
		c.idle[last] = nil
		c.idle = c.idle[:last]
		c.mu.Unlock()
		cn.begin(client, now, timeout)
		return cn, nil
	}
	c.mu.Unlock()
	return c.dial(client, now, timeout)
}

// dial registers the connection first, so that a hang-up also ends a slow dial.
func (c *Client) dial(client net.Conn, now, timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.connectTimeout)
	defer cancel()
	cn := &conn{interrupt: cancel}
	cn.begin(client, now, timeout)

	c.mu.Lock()
	if c.closed {
		cancel()
	}
	c.open[cn] = struct{}{}
	c.mu.Unlock()

	if err := c.connect(ctx, cn); err != nil {
		if cause := c.discard(cn); errors.Is(cause, upstream.ErrClientGone) {
			err = cause
		}
		return nil, fmt.Errorf("%w: %w", upstream.ErrUnreachable, err)
	}
	return cn, nil
}

func (c *Client) connect(ctx context.Context, cn *conn) error {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return err
	}
	if err := cn.attach(socket); err != nil {
		return err
	}
	if cn.raw, err = socket.(syscall.Conn).SyscallConn(); err != nil {
		return err
	}
	if c.tls == nil {
		return nil
	}
	secure := tls.Client(cn.stream, c.tls)
	cn.stream, cn.expectsTickets = secure, true
	return secure.HandshakeContext(ctx)
}

// release ends the call of a connection whose reply was read to its end.
func (c *Client) release(cn *conn) {
	unasked := cn.reader.Buffered() > 0 // would be taken for the next caller's reply
	cn.releaseReader()
	if cn.end() != nil || unasked || cn.last {
		_ = c.discard(cn)
		return
	}
	cn.reused = true
	c.mu.Lock()
	c.idle = append(c.idle, cn)
	cn.idleSweeps = 0
	c.mu.Unlock()
}

// discard closes a connection, and says why its call was aborted if it was.
func (c *Client) discard(cn *conn) error {
	cause := cn.end()
	cn.abort(net.ErrClosed)
	c.mu.Lock()
	delete(c.open, cn)
	c.mu.Unlock()
	return cause
}

// fail closes the connection on which err happened, and names the failure.
func (c *Client) fail(cn *conn, err error) error {
	cn.releaseReader()
	if cause := c.discard(cn); cause != nil {
		return cause
	}
	return fmt.Errorf("%w: %w", upstream.ErrBroken, err)
}

func (c *Client) snapshot(into []*conn) []*conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.AppendSeq(into, maps.Keys(c.open))
}

func (c *Client) closeIdle() {
	c.mu.Lock()
	old := 0
	for _, cn := range c.idle {
		if cn.idleSweeps++; time.Duration(cn.idleSweeps)*sweepPeriod >= maxIdle {
			old++
		}
	}
	expired := slices.Clone(c.idle[:old])
	c.idle = slices.Delete(c.idle, 0, old)
	c.mu.Unlock()
	for _, cn := range expired {
		_ = c.discard(cn)
	}
}
