package main

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// broker gives Queen's replies without storing anything, so that it is never
// what the benchmark waits for.
type broker struct {
	address string
	server  fasthttp.Server
	// queues has the list of each tenant's queues, by its UUID.
	queues sync.Map
	// parked counts the long polls, which wait until release is closed.
	parked  atomic.Int64
	release chan struct{}
}

var (
	pushReply  = pushResults(1)
	batchReply = pushResults(batchItems)
	popReply   = []byte(strings.ReplaceAll(`{"success":true,"queue":"mail","partition":"eu","partitionId":"ID","leaseId":"ID",`+
		`"consumerGroup":"workers","messages":[{"id":"ID","transactionId":"m7","traceId":null,"data":{"to":7,"subject":"Your order"},`+
		`"producerSub":null,"createdAt":"2026-08-01T10:00:00.000Z","partitionId":"ID","partition":"eu","leaseId":"ID",`+
		`"consumerGroup":"workers"}],"partitionsClaimed":1}`, `"ID"`, `"`+someID+`"`))
	ackReply = []byte(`[{"index":0,"transactionId":"m7","success":true,"error":null,"leaseReleased":true,"dlq":false,"noop":false}]`)
)

func pushResults(count int) []byte {
	results := make([]string, count)
	for i := range results {
		results[i] = fmt.Sprintf(`{"index":%d,"message_id":%q,"transaction_id":"m%d","queueName":"mail","status":"queued"}`, i, someID, i)
	}
	return []byte("[" + strings.Join(results, ",") + "]")
}

func startBroker() (*broker, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &broker{address: socket.Addr().String(), release: make(chan struct{})}
	b.server.Handler, b.server.NoDefaultServerHeader = b.answer, true
	go func() { _ = b.server.Serve(socket) }()
	return b, nil
}

// host has the broker list a world's queues as existing.
func (b *broker) host(w *world) {
	for _, t := range w.tenants {
		b.queues.Store(t.id, `{"queues":[{"name":"`+strings.Join(t.queues[:], `"},{"name":"`)+`"}]}`)
	}
}

func (b *broker) stop() { _ = b.server.Shutdown() }

func (b *broker) answer(ctx *fasthttp.RequestCtx) {
	ctx.SetContentType("application/json")
	switch target := ctx.Request.Header.RequestURI(); {
	case string(target) == "/api/v1/push":
		ctx.SetStatusCode(fasthttp.StatusCreated)
		if ctx.Response.SetBodyRaw(pushReply); len(ctx.PostBody()) > 1024 {
			ctx.Response.SetBodyRaw(batchReply)
		}
	case string(target) == "/api/v1/ack":
		ctx.Response.SetBodyRaw(ackReply)
	case bytes.Contains(target, []byte("wait=true")):
		b.parked.Add(1)
		<-b.release
		fallthrough
	case bytes.HasPrefix(target, []byte("/api/v1/pop/")):
		ctx.Response.SetBodyRaw(popReply)
	case string(target) == "/api/v1/resources/queues":
		queues, _ := b.queues.LoadOrStore(string(ctx.Request.Header.Peek("X-Queen-Tenant")), `{"queues":[]}`)
		ctx.SetBodyString(queues.(string))
	case bytes.HasPrefix(target, []byte("/api/v1/resources/queues/")):
		ctx.SetBodyString(`{"partitions":[{"name":"eu"}]}`)
	default:
		ctx.SetStatusCode(fasthttp.StatusNotFound)
	}
}
