package listener

import (
	"io"
	"net"
	"runtime"
	"sync"
	"testing"

	"github.com/valyala/fasthttp"
)

// A parked request may hold 48 KiB, and most of that is the upstream's to use.
func TestParkedRequestHoldsLittleMemory(t *testing.T) {
	const requests, limit = 300, 20 << 10
	var parked sync.WaitGroup
	release := make(chan struct{})
	defer close(release)
	l, _ := start(t, Options{Handler: func(*fasthttp.RequestCtx) { parked.Done(); <-release }})
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := held()
	parked.Add(requests)
	for range requests {
		dial(t, l).send(get("/", 1000)).replies = nil
	}
	parked.Wait()
	each := (held() - before) / requests
	if t.Logf("%d bytes of heap each", each); each > limit {
		t.Errorf("want at most %d", limit)
	}
}

// repeating is a client that sends one request over and over without a socket,
// whose system calls would drown the difference.
type repeating struct {
	net.Conn
	left int
}

func (r *repeating) Read(p []byte) (int, error) {
	if r.left--; r.left < 0 {
		return 0, io.EOF
	}
	return copy(p, "POST /api/v1/push HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer qk_0123456789\r\nContent-Length: 12\r\n\r\n{\"items\":[]}"), nil
}

func (*repeating) Write(p []byte) (int, error) { return len(p), nil }
func (*repeating) Close() error                { return nil }
func (*repeating) RemoteAddr() net.Addr        { return nil }

func BenchmarkRequest(b *testing.B) {
	handler := func(ctx *fasthttp.RequestCtx) { ctx.SetBody(ctx.Request.Body()) }
	b.Run("fasthttp", func(b *testing.B) {
		_ = (&fasthttp.Server{Handler: handler}).ServeConn(&repeating{left: b.N})
	})
	b.Run("listener", func(b *testing.B) {
		l := &Listener{options: Options{Handler: handler}}
		_ = l.newServer(inOneRead).ServeConn(newConn(&repeating{left: b.N}, nil))
	})
}
