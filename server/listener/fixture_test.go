package listener

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

const patience = 30 * time.Second

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// echo answers with the target, the length of X-Pad and the body.
func echo(ctx *fasthttp.RequestCtx) {
	fmt.Fprintf(ctx, "%s %d ", ctx.Request.Header.RequestURI(), len(ctx.Request.Header.Peek("X-Pad")))
	if body := ctx.RequestBodyStream(); body != nil {
		_, _ = io.Copy(ctx, body)
	} else {
		ctx.Response.AppendBody(ctx.Request.Body())
	}
}

func refuseUnread(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(http.StatusUnauthorized)
	ctx.SetConnectionClose()
}

func start(t *testing.T, options Options) (*Listener, *logBuffer) {
	t.Helper()
	log := new(logBuffer)
	options.Name, options.Address = "test", "127.0.0.1:0"
	options.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	l, err := Listen(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Shutdown(t.Context()) })
	return l, log
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

type client struct {
	net.Conn
	t       failer
	replies *bufio.Reader
}

func dial(t failer, l *Listener) *client {
	t.Helper()
	socket, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(patience))
	return &client{socket, t, bufio.NewReader(socket)}
}

func (c *client) send(text string) *client {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatalf("sending: %v", err)
	}
	return c
}

func (c *client) expect(status int) (body string) {
	c.t.Helper()
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		c.t.Fatalf("want status %d, got %v", status, err)
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		c.t.Fatalf("want status %d, got %d %q, %v", status, reply.StatusCode, content, err)
	}
	return string(content)
}

func get(target string, pad int) string {
	return "GET " + target + " HTTP/1.1\r\nHost: h\r\nX-Pad: " + strings.Repeat("p", pad) + "\r\n\r\n"
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
