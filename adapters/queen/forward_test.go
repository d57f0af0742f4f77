package queen_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/adapters/queen"
	"github.com/mqgate/mqgate/domain/upstream"
)

func TestBrokerGetsOnlyWhatIsItsBusiness(t *testing.T) {
	seen := make(chan *http.Request, 1)
	r := rigFor(t, func(_ http.ResponseWriter, request *http.Request) { seen <- request })
	r.do(t, strings.ReplaceAll(`GET /pop/a%2Fb%2Bc?x=%41+ HTTP/1.1
Host: front
authorization: Bearer qk_secret
COOKIE: session=1
x-queen-tenant: another
X-QUEEN-Request-Id: forged
Connection: keep-alive, x-hop
X-Hop: 1
Keep-Alive: 5
TE: trailers
Upgrade: h2c
Proxy-Authorization: Basic eA==
Accept-Encoding: gzip
User-Agent: client
X-Own: 1
X-Own: 2

`, "\n", "\r\n"))
	request := <-seen
	want := http.Header{
		"Authorization": {"Bearer cell-secret"}, "X-Queen-Tenant": {tenantID}, "X-Queen-Request-Id": {"id-1"},
		"User-Agent": {"client"}, "X-Own": {"1", "2"},
	}
	if diff := cmp.Diff(want, request.Header); diff != "" {
		t.Error(diff)
	}
	if request.RequestURI != "/pop/a%2Fb%2Bc?x=%41+" || request.Host == "front" {
		t.Errorf("the broker got %s of host %s", request.RequestURI, request.Host)
	}
}

func TestClientGetsNoHopByHopHeader(t *testing.T) {
	broker := script(t, func(conn net.Conn, _ *http.Request) bool {
		say(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 201 Created\r\nConnection: close, x-hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nX-Own: 1\r\nContent-Length: 2\r\n\r\nok")
		return false
	})
	r := newRig(t, queen.Options{URL: broker.url})
	reader := bufio.NewReader(r.open(t, getRequest+getRequest))
	for range 2 { // The broker's "close" is not the client's.
		got := readReply(t, reader, http.MethodGet)
		got.header.Del("Date")
		if diff := cmp.Diff(http.Header{"X-Own": {"1"}, "Content-Length": {"2"}}, got.header); diff != "" || got.status != 201 {
			t.Errorf("status %d, %s", got.status, diff)
		}
	}
}

func TestBodiesArriveByteForByte(t *testing.T) {
	r := rigFor(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		_, _ = w.Write(body)
	})
	for _, size := range []int{0, 1, 8 << 10, 8<<10 + 1, 5 << 20} {
		body := text(size)
		if got := r.do(t, fmt.Sprintf("POST /x HTTP/1.1\r\nHost: f\r\nContent-Length: %d\r\n\r\n%s", size, body)); got.body != body {
			t.Errorf("%d bytes came back as %d others", size, len(got.body))
		}
	}
}

func TestUnansweredRequestIsNeverRepeated(t *testing.T) {
	var answered atomic.Bool
	broker := script(t, func(conn net.Conn, _ *http.Request) bool { return !answered.Swap(true) && say(conn, okReply) })
	r := newRig(t, queen.Options{URL: broker.url})
	r.do(t, getRequest)
	r.wantResult(t, nil)
	r.do(t, getRequest)
	r.wantResult(t, upstream.ErrBroken)
	if got := broker.requests.Load(); got != 2 {
		t.Errorf("the broker saw %d requests, want 2", got)
	}
}

func TestSpoiledIdleConnectionIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(net.Conn){
		"closed":        func(conn net.Conn) { _ = conn.Close() },
		"reset":         func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0); _ = conn.Close() },
		"unasked reply": func(conn net.Conn) { say(conn, "HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			conns := make(chan net.Conn, 1)
			broker := script(t, func(conn net.Conn, _ *http.Request) bool { conns <- conn; return say(conn, okReply) })
			r := newRig(t, queen.Options{URL: broker.url})
			for range 5 {
				if got := r.do(t, getRequest); got.body != "ok" {
					t.Fatalf("got %d %q", got.status, got.body)
				}
				spoil(<-conns)
				time.Sleep(20 * time.Millisecond) // for the packet to cross loopback
			}
			if got := broker.requests.Load(); got != 5 {
				t.Errorf("the broker saw %d requests, want 5", got)
			}
		})
	}
}

func TestSurplusBytesNeverReachTheNextCaller(t *testing.T) {
	broker := script(t, func(conn net.Conn, _ *http.Request) bool {
		return say(conn, okReply+"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret")
	})
	r := newRig(t, queen.Options{URL: broker.url})
	for range 2 {
		if got := r.do(t, getRequest); got.body != "ok" {
			t.Errorf("got %q", got.body)
		}
	}
}

func TestUnreachableBroker(t *testing.T) {
	socket := listen(t)
	r := newRig(t, queen.Options{URL: "http://" + socket.Addr().String()})
	_ = socket.Close()
	r.do(t, getRequest)
	r.wantResult(t, upstream.ErrUnreachable)
}

// silentBroker reads a request and reports when its connection is closed.
func silentBroker(t *testing.T) (broker *scripted, closed *atomic.Int64) {
	closed = new(atomic.Int64)
	return script(t, func(conn net.Conn, request *http.Request) bool {
		if request.URL.Path == "/quick" {
			return say(conn, okReply)
		}
		_, _ = conn.Read(make([]byte, 1))
		closed.Add(1)
		return false
	}), closed
}

func TestSlowBrokerTimesOut(t *testing.T) {
	broker, closed := silentBroker(t)
	r := newRig(t, queen.Options{URL: broker.url})
	r.timeout.Store(int64(50 * time.Millisecond))
	r.do(t, getRequest)
	r.wantResult(t, upstream.ErrTimeout)
	eventually(t, "the call is closed", func() bool { return closed.Load() == 1 })
}

func TestParkedCallsHoldUpNothingAndEndWithTheirClients(t *testing.T) {
	const parked = 600
	broker, closed := silentBroker(t)
	r := newRig(t, queen.Options{URL: broker.url})
	clients := make([]net.Conn, parked)
	for i := range clients {
		clients[i] = r.open(t, getRequest)
	}
	eventually(t, "all are parked", func() bool { return broker.requests.Load() == parked })
	if got := r.do(t, "GET /quick HTTP/1.1\r\nHost: f\r\n\r\n"); got.body != "ok" {
		t.Fatalf("beside parked calls: %d", got.status)
	}
	r.wantResult(t, nil)

	say(clients[0], getRequest) // A pipelined request is no hang-up.
	for _, client := range clients[1:] {
		_ = client.Close()
	}
	for range parked - 1 {
		r.wantResult(t, upstream.ErrClientGone)
	}
	eventually(t, "their calls are closed", func() bool { return closed.Load() == parked-1 })
	if len(r.results) > 0 {
		t.Fatalf("the client that stayed got %v", <-r.results)
	}
	_ = clients[0].Close() // Unread bytes do not hide one either.
	r.wantResult(t, upstream.ErrClientGone)
}

func TestIdleConnectionsAreReusedAndThenClosed(t *testing.T) {
	t.Parallel()
	broker := script(t, func(conn net.Conn, _ *http.Request) bool { return say(conn, okReply) })
	r := newRig(t, queen.Options{URL: broker.url})
	for range 10 {
		r.do(t, getRequest)
	}
	if got := broker.connections.Load(); got != 1 {
		t.Errorf("%d connections for calls in a row", got)
	}
	eventually(t, "the pool is empty", func() bool { return r.client.Connections() == 0 })
}

func TestHTTPS(t *testing.T) {
	broker := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, request.URL.Path)
	}))
	broker.Config.ErrorLog = log.New(io.Discard, "", 0)
	broker.StartTLS()
	defer broker.Close()
	trusting := &tls.Config{RootCAs: broker.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	r := newRig(t, queen.Options{URL: broker.URL + "/cell/", TLS: trusting})
	for i := range 6 {
		if got := r.do(t, getRequest); got.body != "/cell/x" {
			t.Fatalf("call %d: %d %q", i, got.status, got.body)
		}
		if i == 2 {
			broker.CloseClientConnections()
			time.Sleep(20 * time.Millisecond)
		}
	}

	wary := newRig(t, queen.Options{URL: broker.URL})
	wary.do(t, getRequest)
	wary.wantResult(t, upstream.ErrUnreachable)
}

func TestInventory(t *testing.T) {
	r := rigFor(t, func(w http.ResponseWriter, request *http.Request) {
		switch request.Header.Get("X-Queen-Tenant") + " " + request.RequestURI {
		case "a /api/v1/resources/queues":
			_, _ = io.WriteString(w, `{"queues":[{"name":"x/y","partitions":2},{"name":""}]}`)
		case "a /api/v1/resources/queues/x%2Fy":
			_, _ = io.WriteString(w, `{"name":"x/y","partitions":[{"name":"eu"},{"name":"us"}]}`)
		case "odd /api/v1/resources/queues", "odd /api/v1/resources/queues/q":
			_, _ = io.WriteString(w, `{}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	queues, queuesErr := r.client.Queues("a")
	partitions, partitionsErr := r.client.Partitions("a", "x/y")
	none, noneErr := r.client.Partitions("a", "missing")
	if err := errors.Join(queuesErr, partitionsErr, noneErr); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([][]string{{"x/y", ""}, {"eu", "us"}, {}}, [][]string{queues, partitions, none}); diff != "" {
		t.Error(diff)
	}
	for _, tenant := range []string{"odd", "unknown"} {
		if _, err := r.client.Queues(tenant); !errors.Is(err, upstream.ErrBroken) {
			t.Errorf("%s: a reply that is no list gave %v", tenant, err)
		}
	}
	if _, err := r.client.Partitions("odd", "q"); !errors.Is(err, upstream.ErrBroken) {
		t.Errorf("a reply without partitions gave %v", err)
	}
}
