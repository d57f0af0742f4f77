package listener

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
	"pgregory.net/rapid"
)

// piecemeal is a client whose bytes arrive in the given reads.
type piecemeal struct {
	net.Conn
	reads  []string
	got    strings.Builder
	writes int
}

func (p *piecemeal) Read(into []byte) (int, error) {
	if len(p.reads) == 0 {
		return 0, io.EOF
	}
	n := copy(into, p.reads[0])
	if p.reads[0] = p.reads[0][n:]; p.reads[0] == "" {
		p.reads = p.reads[1:]
	}
	return n, nil
}

func (p *piecemeal) Write(b []byte) (int, error) {
	p.writes++
	return p.got.Write(b)
}

func (*piecemeal) Close() error         { return nil }
func (*piecemeal) RemoteAddr() net.Addr { return nil }

var dateLine = regexp.MustCompile(`Date: .*\r\n`)

// converse returns what the handler saw and then what the client got, and the tier that the connection ended at.
func converse(first tier, reads ...string) (transcript string, last tier) {
	handler := func(ctx *fasthttp.RequestCtx) {
		echo(ctx)
		transcript += fmt.Sprintf("%s %q\n", ctx.Method(), ctx.Response.Body())
	}
	l := &Listener{options: Options{Handler: handler, Limits: Limits{}.withDefaults(), Log: slog.Default()}}
	for t := range tiers {
		l.servers[t] = l.newServer(t)
	}
	client := &piecemeal{reads: slices.DeleteFunc(slices.Clone(reads), func(read string) bool { return read == "" })}
	c := newConn(client, nil)
	c.tier = first
	l.serve(c)
	return transcript + dateLine.ReplaceAllString(client.got.String(), ""), c.tier
}

func expectTiersAlike(t failer, reads ...string) {
	t.Helper()
	want, _ := converse(streamed, reads...)
	if got, _ := converse(inOneRead, reads...); got != want {
		t.Fatalf("for %.300q\ngot  %.600q\nwant %.600q", reads, got, want)
	}
}

const post = "POST /p HTTP/1.1\r\nHost: h\r\n"

var oddRequests = []string{
	get("/", 0), get("/", smallHeaderBytes), "\r\n" + get("/", 0), "GET /lf HTTP/1.1\nHost: h\n\n", "GET /old HTTP/1.0\r\n\r\n",
	"GET / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}", "GET / HTTP/1.1\r\nHost: h\r\nX-Pad: a\r\n b\r\n\r\n", "nonsense\r\n\r\n",
	"HEAD / HTTP/1.1\r\nHost: h\r\n\r\n",
	post + "\r\n", post + "Content-Length: 2\r\n\r\n{}", post + "Content-Length: 2\r\n\r\n{}\r\n", post + "Content-Length: 3\r\n\r\n{}",
	post + "Content-Length: 5000\r\n\r\n" + strings.Repeat("b", 5000), post + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
	post + "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nX-Trailer: t\r\n\r\n",
	post + fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(get("/inner", 0)), get("/inner", 0)),
}

func TestNoClientCanTellTheTiersApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		reads := []string{""}
		for _, request := range rapid.SliceOfN(rapid.SampledFrom(oddRequests), 1, 5).Draw(t, "requests") {
			cut := rapid.OneOf(rapid.Just(0), rapid.Just(len(request)), rapid.IntRange(0, len(request))).Draw(t, "cut")
			reads[len(reads)-1] += request[:cut]
			if reads = append(reads, request[cut:]); rapid.Bool().Draw(t, "waits") {
				reads = append(reads, "")
			}
		}
		expectTiersAlike(t, reads...)
	})
}

func FuzzTiers(f *testing.F) {
	for _, request := range oddRequests {
		f.Add(get("/", 0), request, request)
		f.Add(request[:len(request)-1], request[len(request)-1:], request)
	}
	f.Fuzz(func(t *testing.T, first, second, third string) { expectTiersAlike(t, first, second, third) })
}

func TestAConnectionMovesUpOnlyAsFarAsItMust(t *testing.T) {
	const head = post + "Content-Length: 2\r\n\r\n"
	for want, reads := range map[tier][]string{
		inOneRead:   {get("/", 0), head + "{}", head + "{}"},
		streamed:    {get("/", 0), head, "{}", head + "{}"},
		largeHeader: {get("/", smallHeaderBytes), head + "{}", head + "{}"},
	} {
		if transcript, got := converse(inOneRead, reads...); got != want || strings.Count(transcript, "200 OK") != 3 {
			t.Errorf("ended at tier %d, want %d, after %q", got, want, transcript)
		}
	}
}
