package queen_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/goleak"

	"github.com/mqgate/mqgate/adapters/queen"
	"github.com/mqgate/mqgate/domain/upstream"
)

func TestMain(m *testing.M) {
	// fasthttp keeps a clock running, and a server's janitor notices a shutdown only later.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"))
}

const tenantID = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"

// rig is a proxy made of nothing but the client.
type rig struct {
	client  *queen.Client
	address string
	timeout atomic.Int64
	whole   atomic.Bool
	// results gets what each Forward returned.
	results         chan error
	observed, ended atomic.Int64
}

func (*rig) Begin()              {}
func (r *rig) Piece(body []byte) { r.observed.Add(int64(len(body))) }
func (r *rig) End()              { r.ended.Add(1) }

func newRig(t *testing.T, options queen.Options) *rig {
	t.Helper()
	client, err := queen.New(options)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{client: client, results: make(chan error, 1<<12)}
	r.timeout.Store(int64(time.Minute))
	server := &fasthttp.Server{
		Handler: r.handle, Logger: quiet{}, MaxRequestBodySize: 32 << 20,
		NoDefaultContentType: true, NoDefaultServerHeader: true,
	}
	socket := listen(t)
	r.address = socket.Addr().String()
	go func() { _ = server.Serve(socket) }()
	t.Cleanup(func() {
		client.Close()
		_ = socket.Close()
		_ = server.Shutdown()
	})
	return r
}

func (r *rig) handle(ctx *fasthttp.RequestCtx) {
	err := r.client.Forward(ctx, &upstream.Call{
		Target: ctx.Request.Header.RequestURI(), Body: ctx.PostBody(), Tenant: tenantID, RequestID: []byte("id-1"),
		Timeout: time.Duration(r.timeout.Load()), Whole: r.whole.Load(), Plain: true, Observer: r,
	})
	if err != nil {
		ctx.SetStatusCode(http.StatusBadGateway)
	}
	r.results <- err
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

func listen(t testing.TB) net.Listener {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// rigFor puts a rig in front of an HTTP handler.
func rigFor(t *testing.T, handler http.HandlerFunc) *rig {
	t.Helper()
	broker := httptest.NewServer(handler)
	t.Cleanup(broker.Close)
	return newRig(t, queen.Options{URL: broker.URL, Token: "cell-secret"})
}

// scripted is a broker that writes raw bytes.
type scripted struct {
	url                   string
	requests, connections atomic.Int64
}

// script calls answer for each request, and closes the connection if it returns false.
func script(t testing.TB, answer func(conn net.Conn, r *http.Request) (keep bool)) *scripted {
	t.Helper()
	socket := listen(t)
	broker := &scripted{url: "http://" + socket.Addr().String()}
	serve := func(conn net.Conn) {
		defer conn.Close()
		for reader := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			if broker.requests.Add(1); !answer(conn, request) {
				return
			}
		}
	}
	go func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			broker.connections.Add(1)
			go serve(conn)
		}
	}()
	return broker
}

func say(conn net.Conn, text string) bool {
	_, err := io.WriteString(conn, text)
	return err == nil
}

const (
	getRequest = "GET /x HTTP/1.1\r\nHost: front\r\n\r\n"
	okReply    = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)

func (r *rig) open(t *testing.T, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	say(conn, request)
	return conn
}

type reply struct {
	status int
	header http.Header
	body   string
	cut    error
}

func readReply(t *testing.T, reader *bufio.Reader, method string) reply {
	t.Helper()
	response, err := http.ReadResponse(reader, &http.Request{Method: method})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

func (r *rig) do(t *testing.T, request string) reply {
	t.Helper()
	conn := r.open(t, request)
	defer conn.Close()
	return readReply(t, bufio.NewReader(conn), http.MethodGet)
}

func (r *rig) wantResult(t *testing.T, want error) {
	t.Helper()
	select {
	case got := <-r.results:
		if !errors.Is(got, want) {
			t.Fatalf("Forward returned %v, want %v", got, want)
		}
	case <-time.After(30 * time.Second):
		t.Fatalf("Forward has not returned, want %v", want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
