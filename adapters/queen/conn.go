package queen

import (
	"bufio"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/mqgate/mqgate/internal/socket"
)

// maxReplyHeaderBytes is also how much of a reply one read takes.
const maxReplyHeaderBytes = 16 << 10

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxReplyHeaderBytes) }}

// errStale means that the broker had closed the connection, and nothing was sent.
var errStale = errors.New("the connection was closed before the request")

// conn is a connection to the broker. It holds no buffer while it waits.
type conn struct {
	// These belong to the goroutine that makes the call.
	stream         net.Conn // the socket, or TLS on top of it
	raw            syscall.RawConn
	reader         *bufio.Reader
	reused         bool
	last           bool // the broker will close it after this reply
	expectsTickets bool // a new TLS session gets bytes that nobody asked for
	step           func(fd uintptr) bool
	unsent         *request
	sendErr        error

	idleSweeps int // guarded by Client.mu

	mu        sync.Mutex
	interrupt func()
	cause     error // why it was aborted
	call      watchedCall
}

// watchedCall is the watcher's view of a call in progress.
type watchedCall struct {
	active   bool
	serial   uint64
	began    time.Duration
	deadline time.Duration
	client   net.Conn // nil if nobody can hang up
	clientFD int      // 0 until the watcher looks it up
}

func (cn *conn) attach(dialled net.Conn) error {
	tcp := socket.Awaited(dialled)
	cn.stream, cn.step = tcp, cn.probeAndWrite
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.interrupt = func() { _ = tcp.Close() }
	return cn.cause
}

func (cn *conn) begin(client net.Conn, now, timeout time.Duration) {
	cn.mu.Lock()
	cn.call = watchedCall{active: true, serial: cn.call.serial + 1, began: now, deadline: now + timeout, client: client}
	cn.mu.Unlock()
}

func (cn *conn) extend(deadline time.Duration) {
	cn.mu.Lock()
	cn.call.deadline = deadline
	cn.mu.Unlock()
}

// end takes the call from the watcher, and says why it was aborted if it was.
func (cn *conn) end() error {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.call.active, cn.call.client = false, nil
	return cn.cause
}

func (cn *conn) abort(cause error) {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	cn.abortLocked(cause)
}

func (cn *conn) abortLocked(cause error) {
	if cn.cause == nil {
		cn.cause = cause
	}
	cn.interrupt()
}

// send writes the request and waits until its reply begins. On [errStale] the
// request is still the caller's; otherwise it is used up.
//
// Go reads a socket once in vain before it waits for it. Here that read comes
// before the write instead, where it finds a connection that the broker closed
// while it was idle, so the check costs no system call.
func (cn *conn) send(r *request) error {
	cn.unsent, cn.sendErr = r, nil
	if cn.expectsTickets {
		cn.expectsTickets = false
		cn.write()
	} else if err := cn.raw.Read(cn.step); err != nil {
		cn.sendErr = err
	}
	if cn.unsent != nil {
		cn.unsent = nil
		return errStale
	}
	if cn.sendErr == nil {
		cn.reader = readers.Get().(*bufio.Reader)
		cn.reader.Reset(cn.stream)
	}
	return cn.sendErr
}

// probeAndWrite is called at once, and again when the socket has become readable.
func (cn *conn) probeAndWrite(fd uintptr) (done bool) {
	if cn.unsent == nil || !socket.Silent(fd) {
		return true
	}
	cn.write()
	return cn.sendErr != nil
}

func (cn *conn) write() {
	cn.sendErr = cn.unsent.writeAndFree(cn.stream)
	cn.unsent = nil
}

func (cn *conn) releaseReader() {
	if cn.reader != nil {
		cn.reader.Reset(nil)
		readers.Put(cn.reader)
		cn.reader = nil
	}
}
