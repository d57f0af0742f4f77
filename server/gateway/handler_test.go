package gateway_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway"
	"github.com/mqgate/mqgate/server/gateway/meter"
)

// instantBroker answers without a socket, so that what is left is the gateway's own work.
type instantBroker struct {
	calls int
	fail  error
}

var (
	pushReply = []byte(`[{"index":0,"message_id":"m","transaction_id":"t","queueName":"mail","status":"queued"}]`)
	popReply  = []byte(`{"success":true,"queue":"mail","messages":[{"id":"m","data":{"to":7}}]}`)
)

func (b *instantBroker) Forward(ctx *fasthttp.RequestCtx, call *upstream.Call) error {
	if b.calls++; b.fail != nil {
		return b.fail
	}
	reply := pushReply
	if ctx.IsGet() {
		reply = popReply
	}
	ctx.Response.SetBodyRaw(reply)
	call.Observer.Piece(reply)
	call.Observer.End()
	return nil
}

func (*instantBroker) Queues(string) ([]string, error)             { return []string{"mail"}, nil }
func (*instantBroker) Partitions(string, string) ([]string, error) { return []string{"Default"}, nil }

// cell is a gateway in its pipeline, with the real policy, audit log and stores.
type cell struct {
	broker   instantBroker
	gateway  *gateway.Gateway
	handle   fasthttp.RequestHandler
	auditDir string
	log      *audit.Log
	logins   *authn.Logins
	state    *engine.State
	keys     [][]byte // as Authorization headers

	ctx  fasthttp.RequestCtx
	body bytes.Reader
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCell(tb testing.TB, plan *identity.Plan, tenants, keys int) *cell {
	dir, quiet := tb.TempDir(), slog.New(slog.DiscardHandler)
	c := &cell{auditDir: filepath.Join(dir, "audit"), logins: authn.New(authn.Options{Log: quiet})}
	contents := identity.Contents{Plans: []*identity.Plan{plan}}
	for i := range tenants {
		contents.Tenants = append(contents.Tenants, &identity.Tenant{Name: fmt.Sprint("t", i), ID: uuid.NewString(), Status: identity.Active, Plan: plan})
	}
	for i := range keys {
		key := fmt.Sprintf("qk_test_%043d", i)
		principal := identity.Principal{Kind: identity.KindKey, Name: fmt.Sprint("k", i), Scopes: []string{"produce", "consume"}, Tenant: contents.Tenants[i%tenants]}
		contents.Keys = append(contents.Keys, &identity.Key{Principal: principal, SHA256: sha256.Sum256([]byte(key))})
		c.keys = append(c.keys, []byte("Bearer "+key))
	}
	c.state = engine.NewState(must(engine.Compile(must(engine.ReadFiles("")), engine.Options{})), must(identity.NewDirectory(contents)))

	db := must(database.Open(tb.Context(), dir))
	counter := meter.Start(ledger.NewUsage(db), quiet)
	tb.Cleanup(func() {
		_, _, _ = counter.Close(), db.Close(), c.log.Close()
		c.logins.Close()
	})
	c.gateway = gateway.New(gateway.Options{
		Broker: &c.broker, Logins: c.logins.Gateway, Names: ledger.NewNames(db), Meter: counter, Log: quiet,
		PublishedAsOf: time.Now(), LongpollMax: time.Minute, MaxParkedPops: 10,
	})
	c.gateway.Follow(c.state.Directory)
	c.openLog()
	return c
}

func (c *cell) openLog() {
	c.log = must(audit.Open(audit.Options{Dir: c.auditDir, Logger: slog.New(slog.DiscardHandler)}))
	pipeline := server.New(server.Options{Gate: engine.NewGate(c.log), BufferedBodyBytes: 64 << 20})
	c.handle = pipeline.Mount(c.gateway).Handle
	must(0, pipeline.Activate(c.state))
}

type request struct {
	method, target string
	body           []byte
}

func push(queue string, items, payloadBytes int) request {
	item := fmt.Sprintf(`{"queue":%q,"payload":{"text":%q}}`, queue, strings.Repeat("x", payloadBytes))
	return request{"POST", "/api/v1/push", []byte(`{"items":[` + strings.Repeat(item+",", items-1) + item + `]}`)}
}

var (
	longPoll = request{"GET", "/api/v1/pop/queue/mail?batch=1&wait=true&timeout=30000", nil}
	ack      = request{"POST", "/api/v1/ack", []byte(`{"transactionId":"t","partitionId":"p","status":"completed"}`)}
)

func (c *cell) send(tb testing.TB, key int, r request, status int) {
	header := &c.ctx.Request.Header
	c.ctx.Response.Reset()
	header.SetMethod(r.method)
	header.SetRequestURI(r.target)
	header.SetBytesV(fasthttp.HeaderAuthorization, c.keys[key])
	c.body.Reset(r.body)
	c.ctx.Request.SetBodyStream(&c.body, len(r.body))
	if c.handle(&c.ctx); c.ctx.Response.StatusCode() != status {
		tb.Helper()
		tb.Fatalf("%s: got %d %s, want %d", r.target, c.ctx.Response.StatusCode(), c.ctx.Response.Body(), status)
	}
}

// tightPlan has room for one more of everything.
func tightPlan() *identity.Plan {
	plan := identity.UnlimitedPlan("tight")
	plan.Requests, plan.Messages = identity.Rate{PerSecond: 1e-6, Burst: 2}, identity.Rate{PerSecond: 1e-6, Burst: 1}
	plan.MonthlyMessages, plan.MaxQueues, plan.MaxPartitionsPerQueue, plan.MaxParkedPops = 1, 2, 1, 1
	return plan
}

func (c *cell) wantNothingUsed(t *testing.T) {
	t.Helper()
	c.send(t, 0, push("second", 1, 1), 200)
	c.send(t, 0, longPoll, 200)
	c.send(t, 0, ack, 429)
}

func TestUnrecordedRequestUsesUpNothing(t *testing.T) {
	c := newCell(t, tightPlan(), 1, 1)
	must(0, c.log.Close())
	c.send(t, 0, push("first", 1, 1), 503)
	c.send(t, 0, longPoll, 503)
	if c.broker.calls > 0 {
		t.Fatal("an unrecorded request reached the broker")
	}
	c.openLog()
	c.wantNothingUsed(t)
}

func TestUndeliveredRequestUsesUpNothing(t *testing.T) {
	c := newCell(t, tightPlan(), 1, 1)
	c.broker.fail = upstream.ErrUnreachable
	c.send(t, 0, push("first", 1, 1), 502)
	c.send(t, 0, longPoll, 502)
	c.broker.fail = nil
	c.wantNothingUsed(t)
}

func TestAHandlerKeepsNothingOfAHugeBody(t *testing.T) {
	c := newCell(t, identity.UnlimitedPlan("open"), 1, 1)
	items := make([]string, 50_000)
	for i := range items {
		items[i] = fmt.Sprintf(`{"queue":"mail","partition":"\/%0100d"}`, i)
	}
	huge := request{"POST", "/api/v1/push", []byte(`{"items":[` + strings.Join(items, ",") + `]}`)}
	// One collection leaves the pools' handlers alive, as traffic does.
	heapAfter := func(r request) int {
		c.send(t, 0, r, 200)
		c.send(t, 0, ack, 200)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heapAfter(ack)
	if kept := heapAfter(huge) - before; kept > 2<<20 {
		t.Errorf("%d KiB are kept", kept>>10)
	}
	runtime.KeepAlive(huge)
}

func TestABodyTakesLittleMoreMemoryThanItReserves(t *testing.T) {
	c := newCell(t, identity.UnlimitedPlan("open"), 1, 1)
	large := push("mail", 1, 9<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.send(t, 0, large, 200)
	runtime.ReadMemStats(&after)
	// The race detector's builds allocate a grown buffer twice.
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 24<<20 {
		t.Errorf("a body of 9 MiB took %d MiB", taken>>20)
	}
}

// roomyPlan has every limit, and none within reach.
func roomyPlan() *identity.Plan {
	rate := identity.Rate{PerSecond: 1e9, Burst: 1e9}
	return &identity.Plan{
		Name: "roomy", Requests: rate, Messages: rate, MonthlyMessages: 1e15,
		MaxQueues: 200, MaxPartitionsPerQueue: 32, MaxParkedPops: 1000, MaxPayloadBytes: 1 << 20, MaxBatchItems: 5000,
	}
}

var usualRequests = []struct {
	name string
	request
}{{"push", push("mail", 1, 20)}, {"pop", longPoll}, {"ack", ack}, {"batch", push("mail", 100, 1024)}}

func TestGatewayAllocatesNothingForUsualRequests(t *testing.T) {
	c := newCell(t, roomyPlan(), 1, 1)
	for _, usual := range usualRequests {
		// The race detector makes pools lose things, so it is the usual request that counts.
		least := 1e9
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { c.send(t, 0, usual.request, 200) }))
		}
		// The router copies each parameter that it matches, and a pop has one.
		if params := strings.Count(usual.target, "/queue/"); least > float64(params) {
			t.Errorf("every %s allocates %v times", usual.name, least)
		}
	}
}

// BenchmarkRequest is all that a request costs beside its two sockets.
func BenchmarkRequest(b *testing.B) {
	const tenants, keys = 1000, 10_000
	c := newCell(b, roomyPlan(), tenants, keys)
	for _, usual := range usualRequests {
		for key := range keys {
			c.send(b, key, usual.request, 200)
		}
		b.Run(usual.name, func(b *testing.B) {
			for b.Loop() {
				c.send(b, rand.IntN(keys), usual.request, 200)
			}
		})
	}
}
