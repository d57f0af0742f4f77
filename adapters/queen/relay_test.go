package queen_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/adapters/queen"
	"github.com/mqgate/mqgate/domain/upstream"
)

func text(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return string(b)
}

func framed(framing, body string, chunk int) string {
	switch framing {
	case "length":
		return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	case "close":
		return "HTTP/1.0 200 OK\r\n\r\n" + body
	}
	var wire strings.Builder
	wire.WriteString("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
	for body != "" {
		n := min(chunk, len(body))
		fmt.Fprintf(&wire, "%x\r\n%s\r\n", n, body[:n])
		body = body[n:]
	}
	if framing == "trailer" {
		return wire.String() + "0\r\nX-Sum: 1\r\n\r\n"
	}
	return wire.String() + "0\r\n\r\n"
}

const held = 256 << 10

// A reply arrives whole, or the client can tell that it did not.
func TestRepliesOfAnySizeAndFraming(t *testing.T) {
	type plan struct {
		wire string
		keep bool
	}
	var next atomic.Pointer[plan]
	broker := script(t, func(conn net.Conn, _ *http.Request) bool {
		p := next.Load()
		return say(conn, p.wire) && p.keep
	})
	r := newRig(t, queen.Options{URL: broker.url})

	rapid.Check(t, func(rt *rapid.T) {
		size := rapid.SampledFrom([]int{0, 100, 8 << 10, 16 << 10, held, 3 * held}).Draw(rt, "size")
		body := text(max(0, size+rapid.IntRange(-1, 1).Draw(rt, "off by")))
		framing := rapid.SampledFrom([]string{"length", "chunks", "trailer", "close"}).Draw(rt, "framing")
		wire := framed(framing, body, rapid.IntRange(500, 100_000).Draw(rt, "chunk"))
		cut := (framing == "length" || framing == "chunks") && rapid.Bool().Draw(rt, "cut")
		if cut {
			wire = wire[:max(0, len(wire)-rapid.IntRange(3, len(wire)).Draw(rt, "missing"))]
		}
		whole := rapid.Bool().Draw(rt, "whole")
		r.whole.Store(whole)
		r.observed.Store(0)
		r.ended.Store(0)
		next.Store(&plan{wire, !cut && framing != "close"})

		before := broker.requests.Load()
		got := r.do(t, getRequest)
		err := <-r.results
		switch {
		case broker.requests.Load() != before+1:
			rt.Fatalf("the broker saw %d requests", broker.requests.Load()-before)
		case !cut && (got.status != 200 || got.cut != nil || got.body != body):
			rt.Fatalf("got %d with %d of %d bytes: %v, %v", got.status, len(got.body), len(body), got.cut, err)
		case !cut && r.observed.Load() != int64(len(body)):
			rt.Fatalf("observed %d of %d bytes", r.observed.Load(), len(body))
		case cut && (whole || len(wire) < held) && (got.status != 502 || got.body != ""):
			rt.Fatalf("a reply that was cut early gave %d", got.status)
		case cut && got.status != 502 && got.cut == nil:
			rt.Fatalf("a cut reply passed for a whole one")
		}
		if err == nil {
			eventually(t, "the observer hears of the end", func() bool { return r.ended.Load() == 1 })
		}
	})
}

func TestRepliesWithoutABody(t *testing.T) {
	broker := script(t, func(conn net.Conn, request *http.Request) bool {
		if request.Method == http.MethodHead {
			return say(conn, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
		}
		return say(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	})
	r := newRig(t, queen.Options{URL: broker.url})
	reader := bufio.NewReader(r.open(t, "HEAD / HTTP/1.1\r\nHost: f\r\n\r\n"+getRequest+getRequest))
	if got := readReply(t, reader, http.MethodHead); got.header.Get("Content-Length") != "99" {
		t.Errorf("HEAD gave %v", got.header)
	}
	for range 2 {
		if got := readReply(t, reader, http.MethodGet); got.status != 204 {
			t.Errorf("got %d, want 204", got.status)
		}
	}
	if got := broker.connections.Load(); got != 1 {
		t.Errorf("%d connections, want 1", got)
	}
}

func hugeBroker(t *testing.T, size int) *scripted {
	piece := make([]byte, 1<<20)
	return script(t, func(conn net.Conn, _ *http.Request) bool {
		ok := say(conn, fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", size))
		for sent := 0; ok && sent < size; sent += len(piece) {
			_, err := conn.Write(piece)
			ok = err == nil
		}
		return ok
	})
}

func TestHugeReplyTakesLittleMemory(t *testing.T) {
	const size = 128 << 20
	r := newRig(t, queen.Options{URL: hugeBroker(t, size).url})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	response, err := http.ReadResponse(bufio.NewReader(r.open(t, getRequest)), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	n, err := io.Copy(io.Discard, response.Body)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || n != size || allocated > size/16 {
		t.Errorf("relayed %d bytes with %d allocated: %v", n, allocated, err)
	}
	r.wantResult(t, nil)

	r.whole.Store(true)
	r.do(t, getRequest)
	r.wantResult(t, upstream.ErrBroken)
}

func TestClientLeavesDuringAReply(t *testing.T) {
	r := newRig(t, queen.Options{URL: hugeBroker(t, 1<<30).url})
	client := r.open(t, getRequest)
	r.wantResult(t, nil)
	_ = client.Close()
	eventually(t, "the call is closed", func() bool { return r.client.Connections() == 0 && r.ended.Load() == 1 })
}
