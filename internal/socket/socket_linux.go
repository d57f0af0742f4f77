package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxDirectBytes bounds how long a call can keep other goroutines waiting.
const maxDirectBytes = 64 << 10

// Direct returns a TCP connection with quicker reads and writes, and any other as
// it is. One Read and one Write may run at a time.
func Direct(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &direct{TCPConn: tcp, raw: raw}
	c.reading.attempt, c.writing.attempt = c.reading.receive, c.writing.send
	return c
}

type direct struct {
	*net.TCPConn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is a Read or a Write in progress.
type transfer struct {
	// attempt returns false to wait for the socket. It is bound once, to allocate nothing.
	attempt func(fd uintptr) bool
	buffer  []byte
	done    int
	errno   syscall.Errno
}

func (c *direct) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Read(p)
	}
	t := &c.reading
	t.buffer, t.done, t.errno = p, 0, 0
	err := t.end(c.raw.Read(t.attempt), "read")
	if err == nil && t.done == 0 {
		err = io.EOF
	}
	return t.done, err
}

func (c *direct) Write(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxDirectBytes {
		return c.TCPConn.Write(p)
	}
	t := &c.writing
	t.buffer, t.done, t.errno = p, 0, 0
	err := t.end(c.raw.Write(t.attempt), "write")
	return t.done, err
}

func (t *transfer) receive(fd uintptr) bool {
	t.done, t.errno = call(unix.SYS_RECVFROM, fd, t.buffer, 0)
	return t.errno != unix.EAGAIN
}

func (t *transfer) send(fd uintptr) bool {
	for t.errno = 0; t.errno == 0 && t.done < len(t.buffer); {
		var sent int
		sent, t.errno = call(unix.SYS_SENDTO, fd, t.buffer[t.done:], unix.MSG_NOSIGNAL)
		t.done += sent
	}
	return t.errno != unix.EAGAIN
}

func (t *transfer) end(err error, op string) error {
	if t.buffer = nil; err == nil && t.errno != 0 {
		return &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, t.errno)}
	}
	return err
}

// Silent reports whether a socket is open with nothing to read. If not, it may have taken a byte.
func Silent(fd uintptr) bool {
	var one [1]byte
	_, errno := call(unix.SYS_RECVFROM, fd, one[:], 0)
	return errno == unix.EAGAIN
}

func call(number, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	for {
		//nolint:gosec // The pointer is converted in the call, as package unsafe requires.
		n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags|unix.MSG_DONTWAIT, 0, 0)
		if errno == 0 {
			return int(n), 0
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}
