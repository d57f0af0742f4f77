package listener

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/internal/socket"
	"github.com/mqgate/mqgate/internal/yield"
)

// lingerTime is how long a client that is still sending gets to read the last
// reply. Closing on unread data resets the connection, which can lose the reply.
const lingerTime = 2 * time.Second

// conn is a client's connection as fasthttp sees it. It tells the sweeper what
// it waits for, and can hand a request on to the next [tier].
type conn struct {
	net.Conn          // the socket, or TLS on top of it
	socket   net.Conn // never TLS

	blocked atomic.Uint32 // the wait that a Read or Write is in now
	sweeps  atomic.Int64  // how often the sweeper found it blocked in this stage

	// The rest belongs to the goroutine that serves the connection.
	ctx   *fasthttp.RequestCtx
	stage wait
	handover
	reply gathering
	habit yield.Habit

	// peer is asked for at each request, so it lies here, with its bytes.
	peer   net.TCPAddr
	peerIP [net.IPv6len]byte
}

func newConn(tcp net.Conn, config *tls.Config) *conn {
	tcp = socket.Direct(tcp)
	c := &conn{Conn: tcp, socket: tcp, stage: waitFirstRequest}
	if peer, ok := tcp.RemoteAddr().(*net.TCPAddr); ok {
		c.peer = net.TCPAddr{IP: append(c.peerIP[:0], peer.IP...), Port: peer.Port, Zone: peer.Zone}
	}
	if config != nil {
		c.Conn = tls.Server(c.Conn, config)
	}
	return c
}

func (c *conn) RemoteAddr() net.Addr { return &c.peer }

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
		return c.readAgain(p), nil
	}
	if c.tier == inOneRead && c.stage != waitFirstRequest && c.stage != waitNextRequest {
		c.outgrow()
		return 0, io.EOF // ends this tier, not the connection
	}
	if c.stage == waitNextRequest {
		// The next request often arrives meanwhile, which spares a read in vain and a wait.
		c.habit.IfBusy()
	}
	c.blocked.Store(c.stage)
	n, err := c.Conn.Read(p)
	prefetch.Of(c.ctx)
	c.blocked.Store(waitNothing)
	c.afterRead(p, n)
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if c.outgrown {
		return len(p), nil // the reply of a tier that could not serve the request
	}
	if c.reply.least > 0 {
		return c.gather(p)
	}
	return c.send(p)
}

func (c *conn) send(p []byte) (int, error) {
	c.blocked.Store(waitReply)
	n, err := c.Conn.Write(p)
	c.blocked.Store(waitNothing)
	return n, err
}

// Close leaves the closing to [conn.finish]: fasthttp calls it too early for a
// connection that moves to the next tier.
func (c *conn) Close() error { return nil }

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
	if tcp, ok := c.socket.(interface{ CloseRead() error }); ok {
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
