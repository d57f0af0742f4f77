package queen_test

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/adapters/queen"
	"github.com/mqgate/mqgate/domain/upstream"
)

// fixedBroker answers whatever it reads at the least cost, and allocates nothing.
func fixedBroker(tb testing.TB) (address string) {
	socket := listen(tb)
	reply := []byte("HTTP/1.1 201 Created\r\ncontent-type: application/json\r\ncontent-length: 2\r\ndate: Sat, 02 Jan 2027 00:00:00 GMT\r\n\r\n[]")
	go func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for buffer := make([]byte, 4096); ; {
					if _, err := conn.Read(buffer); err != nil {
						return
					}
					_, _ = conn.Write(reply)
				}
			}()
		}
	}()
	return socket.Addr().String()
}

func smallPush(tb testing.TB) *fasthttp.RequestCtx {
	const wire = "POST /api/v1/push HTTP/1.1\r\nHost: f\r\nAuthorization: Bearer qk_x\r\nContent-Type: application/json\r\n" +
		"Accept: application/json\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\n{}"
	ctx := new(fasthttp.RequestCtx)
	if err := ctx.Request.Read(bufio.NewReader(strings.NewReader(wire))); err != nil {
		tb.Fatal(err)
	}
	return ctx
}

func forwarder(tb testing.TB) func() {
	client, err := queen.New(queen.Options{URL: "http://" + fixedBroker(tb), Token: "secret"})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(client.Close)
	ctx := smallPush(tb)
	ctx.Response.KeepBodyBuffer = true
	call := &upstream.Call{
		Target: ctx.RequestURI(), Body: ctx.PostBody(), Tenant: tenantID, RequestID: []byte("id"), Timeout: time.Minute, Observer: new(rig),
	}
	return func() {
		if err := client.Forward(ctx, call); err != nil || ctx.Response.StatusCode() != 201 {
			tb.Fatal(ctx.Response.StatusCode(), err)
		}
	}
}

func TestSmallCallAllocatesNothing(t *testing.T) {
	// The race detector makes pools lose things, so it is the usual call that counts.
	forward, least := forwarder(t), 1.0
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, forward))
	}
	if least > 0 {
		t.Error("every call allocates")
	}
}

func BenchmarkSmallCall(b *testing.B) {
	b.Run("Forward", func(b *testing.B) {
		for forward := forwarder(b); b.Loop(); {
			forward()
		}
	})
	b.Run("HostClient", func(b *testing.B) {
		dial := func(address string) (net.Conn, error) { return net.Dial("tcp", address) }
		client := &fasthttp.HostClient{Addr: fixedBroker(b), Dial: dial, MaxIdleConnDuration: 100 * time.Millisecond}
		ctx := smallPush(b)
		defer client.CloseIdleConnections()
		for b.Loop() {
			if err := client.Do(&ctx.Request, &ctx.Response); err != nil {
				b.Fatal(err)
			}
		}
	})
}
