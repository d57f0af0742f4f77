package listener

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"pgregory.net/rapid"
)

func TestEveryRequestArrivesWholeWhateverItsHeaderSize(t *testing.T) {
	l, _ := start(t, Options{Handler: echo})
	pads := rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(smallHeaderBytes-100, smallHeaderBytes), rapid.IntRange(0, 32<<10-100))
	rapid.Check(t, func(t *rapid.T) {
		var stream string
		var want []string
		for i := range rapid.IntRange(1, 5).Draw(t, "requests") {
			pad, body := pads.Draw(t, "pad"), strings.Repeat("b", rapid.IntRange(0, 9000).Draw(t, "body"))
			stream += fmt.Sprintf("POST /%d HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\nX-Pad: %s\r\n\r\n%s", i, len(body), strings.Repeat("p", pad), body)
			want = append(want, fmt.Sprintf("/%d %d %s", i, pad, body))
		}
		c, piece := dial(t, l), rapid.IntRange(500, 100_000).Draw(t, "piece")
		for ; stream != ""; stream = stream[min(piece, len(stream)):] {
			c.send(stream[:min(piece, len(stream))])
		}
		for _, want := range want {
			if got := c.expect(http.StatusOK); got != want {
				t.Fatalf("got %.40q, want %.40q", got, want)
			}
		}
	})
}

func TestOversizedHeaderIsRefused(t *testing.T) {
	l, _ := start(t, Options{Handler: echo})
	if body := dial(t, l).send(get("/", 1<<20)).expect(http.StatusRequestHeaderFieldsTooLarge); !strings.Contains(body, `"code":"header_too_large"`) {
		t.Errorf("the reply is %s", body)
	}
}

func TestTargetIsNotNormalised(t *testing.T) {
	l, _ := start(t, Options{Handler: echo})
	const target = "/a//b/../%2F+%252B?q=%20"
	if got := dial(t, l).send(get(target, 0)).expect(http.StatusOK); got != target+" 0 " {
		t.Errorf("the handler saw %q", got)
	}
}

func TestMalformedRequestIsNeitherLoggedNorEchoed(t *testing.T) {
	l, log := start(t, Options{Handler: echo})
	for _, request := range []string{
		"s3cret\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: h\r\nAuthorization s3cret\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: s3cret\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: s3cret:x[\r\n\r\n",
	} {
		c := dial(t, l).send(request)
		if body := c.expect(http.StatusBadRequest); strings.Contains(body, "s3cret") || !strings.Contains(body, `"code":"bad_request"`) {
			t.Errorf("the reply to %q is %s", request, body)
		}
		c.Close()
	}
	eventually(t, "all are closed", func() bool { return l.Connections() == 0 })
	if strings.Contains(log.String(), "s3cret") {
		t.Errorf("logged: %s", log)
	}
}

func TestPanicIsA500AndALogLine(t *testing.T) {
	l, log := start(t, Options{Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyString("half a reply")
		panic("out of cheese")
	}})
	for range 2 {
		if body := dial(t, l).send(get("/", 0)).expect(http.StatusInternalServerError); body != `{"error":"internal_error","reason":"Internal Server Error","code":"internal_error"}` {
			t.Errorf("the reply is %s", body)
		}
	}
	if !strings.Contains(log.String(), "out of cheese") {
		t.Errorf("the log lacks the panic: %s", log)
	}
}

func TestRefusalDoesNotWaitForTheBody(t *testing.T) {
	l, _ := start(t, Options{Handler: refuseUnread})
	const head = "POST / HTTP/1.1\r\nHost: h\r\n"
	for _, request := range []string{
		head + "Content-Length: 1000000000\r\n\r\n{",
		head + "Content-Length: 4000000\r\n\r\n" + strings.Repeat("b", 4_000_000),
		head + "Transfer-Encoding: chunked\r\n\r\n",
		head + "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 100\r\n\r\n--x",
	} {
		dial(t, l).send(request).expect(http.StatusUnauthorized)
	}
}

func TestOnlyAnAuthenticatedClientIsAskedForItsBody(t *testing.T) {
	known := func(ctx *fasthttp.RequestCtx) bool { return len(ctx.Request.Header.Peek("Authorization")) > 0 }
	l, _ := start(t, Options{Authenticated: known, Handler: func(ctx *fasthttp.RequestCtx) {
		if known(ctx) {
			echo(ctx)
		} else {
			refuseUnread(ctx)
		}
	}})
	const head = "POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 2\r\n"
	dial(t, l).send(head + "\r\n").expect(http.StatusUnauthorized)

	c := dial(t, l).send(head + "Authorization: yes\r\n\r\n")
	c.expect(http.StatusContinue)
	if got := c.send("{}").expect(http.StatusOK); got != "/ 0 {}" {
		t.Errorf("got %q", got)
	}
}

func TestStalledClientsAreClosed(t *testing.T) {
	const short, long = 100 * time.Millisecond, time.Hour
	for name, test := range map[string]struct {
		limits Limits
		first  string
		drip   bool
	}{
		"silent":          {Limits{9, short, long, long, long, 0}, "", false},
		"dripping header": {Limits{9, short, long, long, long, 0}, "GET / HTTP/1.1\r\nX-Pad: ", true},
		"dripping body":   {Limits{9, long, short, long, long, 0}, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 999999\r\n\r\nb", true},
		"not reading":     {Limits{9, long, long, short, long, 0}, get("/large", 0), false},
		"idle":            {Limits{9, long, long, long, short, 0}, get("/", 0), false},
	} {
		t.Run(name, func(t *testing.T) {
			l, _ := start(t, Options{Limits: test.limits, Handler: func(ctx *fasthttp.RequestCtx) {
				if echo(ctx); string(ctx.Path()) == "/large" {
					ctx.Response.SetBodyRaw(make([]byte, 64<<20))
				}
			}})
			c := dial(t, l).send(test.first)
			eventually(t, "it is open", func() bool { return l.Connections() == 1 })
			eventually(t, "it is closed", func() bool {
				if test.drip {
					_, _ = c.Write([]byte("x"))
				}
				return l.Connections() == 0
			})
		})
	}
}

// parking is a handler that holds requests for /park until release is closed.
func parking() (handler fasthttp.RequestHandler, parked, release chan struct{}) {
	parked, release = make(chan struct{}, 10), make(chan struct{})
	return func(ctx *fasthttp.RequestCtx) {
		if string(ctx.Path()) == "/park" {
			parked <- struct{}{}
			<-release
		}
	}, parked, release
}

func TestLongPollOutlastsEveryTimeout(t *testing.T) {
	const limit = 300 * time.Millisecond
	handler, parked, release := parking()
	l, _ := start(t, Options{Handler: handler, Limits: Limits{9, limit, limit, limit, limit, 0}})
	c := dial(t, l).send(get("/park", 0))
	<-parked
	time.Sleep(4 * limit)
	close(release)
	c.expect(http.StatusOK)
}

func TestFullListenerDropsTheSilentButNotTheBusy(t *testing.T) {
	handler, parked, release := parking()
	l, _ := start(t, Options{Handler: handler, Limits: Limits{Connections: 2, HeaderTimeout: time.Hour, WriteTimeout: time.Second}})
	busy := dial(t, l).send(get("/park", 0))
	<-parked
	dial(t, l)
	eventually(t, "a newcomer takes the silent one's place", func() bool {
		_, _ = io.WriteString(dial(t, l), get("/park", 0))
		time.Sleep(50 * time.Millisecond)
		return len(parked) == 1
	})
	if _, err := dial(t, l).replies.ReadByte(); err != io.EOF {
		t.Errorf("a third connection got %v, want it closed", err)
	}
	close(release)
	busy.expect(http.StatusOK)
}

func TestFullListenerDropsAnAnsweredClientThatWithholdsItsBody(t *testing.T) {
	handler, parked, release := parking()
	defer close(release)
	l, _ := start(t, Options{Handler: handler, Limits: Limits{Connections: 1, ReadTimeout: time.Hour, WriteTimeout: time.Second}})
	dial(t, l).send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\n{").expect(http.StatusOK)
	eventually(t, "a newcomer takes its place", func() bool {
		_, _ = io.WriteString(dial(t, l), get("/park", 0))
		time.Sleep(50 * time.Millisecond)
		return len(parked) == 1
	})
}

func TestShutdownFinishesRequestsInFlight(t *testing.T) {
	handler, parked, release := parking()
	l, _ := start(t, Options{Handler: handler})
	idle := dial(t, l).send(get("/", 0))
	idle.expect(http.StatusOK)
	busy := dial(t, l).send(get("/park", 0))
	<-parked

	stopped := make(chan error)
	go func() { stopped <- l.Shutdown(context.Background()) }()
	if _, err := idle.replies.ReadByte(); err != io.EOF {
		t.Errorf("the idle connection got %v, want it closed", err)
	}
	close(release)
	busy.expect(http.StatusOK)
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestShutdownGivesUpOnTime(t *testing.T) {
	handler, parked, release := parking()
	defer close(release)
	l, _ := start(t, Options{Handler: handler})
	busy := dial(t, l).send(get("/park", 0))
	<-parked
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := l.Shutdown(ctx); err == nil || !strings.Contains(err.Error(), "1 unfinished") {
		t.Errorf("got %v", err)
	}
	if _, err := busy.replies.ReadByte(); err != io.EOF {
		t.Errorf("the connection got %v, want it closed", err)
	}
}
