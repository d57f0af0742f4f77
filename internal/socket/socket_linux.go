package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxDirectBytes bounds how long a call can keep other goroutines waiting.
const maxDirectBytes = 64 << 10

// Direct takes over a TCP connection and gives it quicker reads and writes. It
// returns any other as it is. One Read and one Write may run at a time, and a
// deadline ends only a Write that has to wait.
//
// Close the result and never conn, or a write could reach the descriptor's next owner.
func Direct(conn net.Conn) net.Conn { return wrap(conn, false) }

// Awaited is [Direct] for a reader that mostly knows that data has come.
func Awaited(conn net.Conn) net.Conn { return wrap(conn, true) }

func wrap(conn net.Conn, awaited bool) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	c := &direct{TCPConn: tcp, raw: raw, awaited: awaited}
	if err != nil || raw.Control(func(fd uintptr) { c.fd = fd }) != nil {
		return conn
	}
	c.attempt = c.receive
	return c
}

// direct makes a call that need not wait without Go's poller. The kernel
// overwrites the processor's record of where calls return to, so each frame
// around a system call costs a misprediction.
type direct struct {
	*net.TCPConn
	raw     syscall.RawConn
	awaited bool

	mu     sync.Mutex // keeps fd open during a call
	fd     uintptr
	closed bool

	// A Read in progress. attempt is bound once, to allocate nothing.
	attempt  func(fd uintptr) bool
	buffer   []byte
	received uintptr
	errno    syscall.Errno
}

func (c *direct) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	return c.TCPConn.Close()
}

func (c *direct) Write(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Write(p)
	}
	sent, errno := uintptr(0), unix.EAGAIN
	c.mu.Lock()
	if !c.closed {
		sent, errno = call(unix.SYS_SENDTO, c.fd, p)
	}
	c.mu.Unlock()
	switch {
	case errno == 0 && int(sent) == len(p):
		return len(p), nil
	case errno == 0:
		more, err := c.TCPConn.Write(p[sent:])
		return int(sent) + more, err
	case errno == unix.EAGAIN || errno == unix.EINTR:
		return c.TCPConn.Write(p)
	}
	return 0, failure("write", errno)
}

func (c *direct) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Read(p)
	}
	if c.errno = unix.EAGAIN; c.awaited {
		c.mu.Lock()
		if !c.closed {
			c.received, c.errno = call(unix.SYS_RECVFROM, c.fd, p)
		}
		c.mu.Unlock()
	}
	if c.errno == unix.EAGAIN || c.errno == unix.EINTR {
		c.buffer = p
		err := c.raw.Read(c.attempt)
		if c.buffer = nil; err != nil {
			return 0, err
		}
	}
	switch {
	case c.errno != 0:
		return 0, failure("read", c.errno)
	case c.received == 0:
		return 0, io.EOF
	}
	return int(c.received), nil
}

// receive returns false to wait for the socket.
func (c *direct) receive(fd uintptr) bool {
	for c.errno = unix.EINTR; c.errno == unix.EINTR; {
		c.received, c.errno = call(unix.SYS_RECVFROM, fd, c.buffer)
	}
	return c.errno != unix.EAGAIN
}

func failure(op string, errno syscall.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, errno)}
}

// Silent reports whether a socket is open with nothing to read. If not, it may have taken a byte.
func Silent(fd uintptr) bool {
	var one [1]byte
	_, errno := call(unix.SYS_RECVFROM, fd, one[:])
	return errno == unix.EAGAIN
}

// call is small enough to be inlined.
func call(number, fd uintptr, p []byte) (n uintptr, errno syscall.Errno) {
	//nolint:gosec // The pointer is converted in the call, as package unsafe requires.
	n, _, errno = syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	return
}
