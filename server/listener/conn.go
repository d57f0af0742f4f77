package listener

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/internal/socket"
)

// lingerTime is how long a client that is still sending gets to read the last
// reply. Closing on unread data resets the connection, which can lose the reply.
const lingerTime = 2 * time.Second

// conn is a client's connection as fasthttp sees it. It tells the sweeper what
// it waits for, and can read a header again that outgrew the small buffer.
type conn struct {
	net.Conn          // the socket, or TLS on top of it
	socket   net.Conn // never TLS

	blocked atomic.Uint32 // the wait that a Read or Write is in now
	sweeps  atomic.Int64  // how often the sweeper found it blocked in this stage

	// The rest belongs to the goroutine that serves the connection.
	stage    wait
	recent   *ring // what was read last; nil once the large buffer is in use
	outgrown bool
	again    []byte // to be read before anything new
}

func newConn(tcp net.Conn, config *tls.Config) *conn {
	c := &conn{Conn: socket.Direct(tcp), socket: tcp, stage: waitFirstRequest, recent: new(ring)}
	if config != nil {
		c.Conn = tls.Server(c.Conn, config)
	}
	return c
}

// NetConn returns the socket, as [tls.Conn.NetConn] does. No timeout applies to
// it, so a handler may watch it for a hang-up.
func (c *conn) NetConn() net.Conn { return c.socket }

// SyscallConn returns the socket's descriptor.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if tcp, ok := c.socket.(syscall.Conn); ok {
		return tcp.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

func (c *conn) enter(stage wait) {
	c.stage = stage
	if c.sweeps.Load() != 0 {
		c.sweeps.Store(0)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.again) > 0 {
		n := copy(p, c.again)
		c.again = c.again[n:]
		return n, nil
	}
	c.blocked.Store(c.stage)
	n, err := c.Conn.Read(p)
	c.blocked.Store(waitNothing)
	if c.recent != nil {
		c.recent.add(p[:n])
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if c.outgrown {
		return len(p), nil // the small server's refusal, which does not stand
	}
	c.blocked.Store(waitReply)
	n, err := c.Conn.Write(p)
	c.blocked.Store(waitNothing)
	return n, err
}

// Close leaves the closing to [conn.finish]: fasthttp calls it too early for a
// connection that moves to the large buffer.
func (c *conn) Close() error { return nil }

// rewind makes the header that filled the small buffer readable again.
func (c *conn) rewind() {
	c.again, c.recent, c.outgrown = c.recent.contents(), nil, false
}

func (c *conn) handshake() error {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok {
		return nil
	}
	c.blocked.Store(waitFirstRequest)
	defer c.blocked.Store(waitNothing)
	return secure.Handshake()
}

func (c *conn) betweenRequests() bool {
	on := c.blocked.Load()
	return on == waitFirstRequest || on == waitNextRequest
}

// stopReading ends a wait for a request. One that has just arrived is still answered.
func (c *conn) stopReading() {
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.CloseRead()
	}
}

func (c *conn) abort() { _ = c.socket.Close() }

func (c *conn) finish() {
	defer c.abort()
	sender, ok := c.Conn.(interface{ CloseWrite() error })
	if ok && sender.CloseWrite() == nil && c.socket.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// forServer returns the connection with the methods by which fasthttp knows TLS.
func (c *conn) forServer() net.Conn {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		return &secureConn{c, secure}
	}
	return c
}

type secureConn struct {
	*conn
	tls *tls.Conn
}

func (*secureConn) Handshake() error                       { return nil } // done already
func (c *secureConn) ConnectionState() tls.ConnectionState { return c.tls.ConnectionState() }

// own undoes [conn.forServer].
func own(served net.Conn) *conn {
	if secure, ok := served.(*secureConn); ok {
		return secure.conn
	}
	return served.(*conn)
}

// ring keeps the last bytes that were read: as many as the small buffer holds.
type ring struct {
	bytes []byte
	next  int // where the oldest byte is, once bytes is full
}

func (r *ring) add(p []byte) {
	p = p[max(0, len(p)-smallHeaderBytes):]
	if room := min(smallHeaderBytes-len(r.bytes), len(p)); room > 0 {
		r.bytes, p = append(r.bytes, p[:room]...), p[room:]
	}
	n := copy(r.bytes[r.next:], p)
	copy(r.bytes, p[n:])
	r.next = (r.next + len(p)) % smallHeaderBytes
}

func (r *ring) contents() []byte { return slices.Concat(r.bytes[r.next:], r.bytes[:r.next]) }
