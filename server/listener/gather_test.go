package listener

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestAReplyOfMiddlingLengthTakesOneWrite(t *testing.T) {
	for _, length := range []int{writeBufferBytes + 1, 2 * writeBufferBytes, 12_000, maxGatheredBytes} {
		body := strings.Repeat("x", length-1) + "!"
		for kind, handler := range map[string]fasthttp.RequestHandler{
			"whole":    func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(body) },
			"streamed": func(ctx *fasthttp.RequestCtx) { ctx.SetBodyStream(heldStream{strings.NewReader(body)}, length) },
		} {
			client := &piecemeal{reads: []string{get("/", 0)}}
			l := &Listener{options: Options{Handler: handler}}
			_ = l.newServer(inOneRead).ServeConn(newConn(client, nil))
			if whole := strings.HasSuffix(client.got.String(), "\r\n\r\n"+body); client.writes != 1 || !whole {
				t.Errorf("%d bytes, %s: %d writes, complete: %t", length, kind, client.writes, whole)
			}
		}
	}
}

// heldStream writes itself in one piece, as a reply from the broker does.
type heldStream struct{ *strings.Reader }

func (heldStream) SupportsBodyWriteTo() bool { return true }

func TestNoReplyIsHeldBack(t *testing.T) {
	l, _ := start(t, Options{Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetStatusCode(ctx.QueryArgs().GetUintOrZero("status"))
		ctx.SetBodyString(strings.Repeat("x", ctx.QueryArgs().GetUintOrZero("length")))
	}})
	c := dial(t, l)
	for _, length := range []int{0, writeBufferBytes - 50, writeBufferBytes, writeBufferBytes + 1, 12_000, maxGatheredBytes, maxGatheredBytes + 1} {
		request := func(method string, status int) string {
			return fmt.Sprintf("%s /?status=%d&length=%d HTTP/1.1\r\nHost: h\r\n\r\n", method, status, length)
		}
		c.send(strings.Repeat(request(http.MethodGet, http.StatusOK), 3))
		for range 3 {
			if got := len(c.expect(http.StatusOK)); got != length {
				t.Fatalf("got %d bytes, want %d", got, length)
			}
		}
		for _, status := range []int{http.StatusNoContent, http.StatusNotModified} {
			c.send(request(http.MethodGet, status)).expect(status)
		}
		c.send(request(http.MethodHead, http.StatusOK))
		reply, err := http.ReadResponse(c.replies, &http.Request{Method: http.MethodHead})
		if err != nil {
			t.Fatalf("HEAD of %d bytes: %v", length, err)
		}
		reply.Body.Close()
	}
}
