package listener

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

func TestATransferIsEvictedOnlyOnceItStops(t *testing.T) {
	for name, test := range map[string]struct {
		request string
		step    func(*client) (int64, error)
	}{
		"upload": {"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 999999\r\n\r\n", func(c *client) (int64, error) {
			n, err := io.WriteString(c, "body")
			return int64(n), err
		}},
		"download": {get("/large", 0), func(c *client) (int64, error) { return io.CopyN(io.Discard, c, 256<<10) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			limits := Limits{1, 5 * time.Second, time.Hour, time.Hour, time.Hour, 0}
			l, _ := start(t, Options{Limits: limits, Handler: func(ctx *fasthttp.RequestCtx) {
				if echo(ctx); string(ctx.Path()) == "/large" {
					ctx.Response.SetBodyRaw(make([]byte, 64<<20))
				}
			}})
			c := dial(t, l)
			// With a larger buffer, a step need not move anything on the wire.
			if err := c.Conn.(*net.TCPConn).SetReadBuffer(64 << 10); err != nil {
				t.Fatal(err)
			}
			c.send(test.request)
			for range 80 { // four sweeps
				time.Sleep(25 * time.Millisecond)
				if _, err := test.step(c); err != nil || l.evictStalled() {
					t.Fatalf("it was cut while it moved: %v", err)
				}
			}
			eventually(t, "it is evicted", l.evictStalled)
		})
	}
}
