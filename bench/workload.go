package main

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/mqgate/mqgate/bench/internal/load"
)

// operation makes one request of a key on a queue.
type operation struct {
	name string
	make func(host, secret, queue string) load.Request
}

var (
	pushed = &load.Want{Statuses: []int{201}, Contains: []byte(`"status":"queued"`)}
	popped = &load.Want{Statuses: []int{200}, Contains: []byte(`"messages":[{`)}
	acked  = &load.Want{Statuses: []int{200}, Contains: []byte(`"transactionId"`)}

	push = operation{"push", func(host, secret, queue string) load.Request {
		body := fmt.Appendf(nil, `{"items":[{"queue":%q,"partition":"eu","payload":{"to":7,"subject":"Your order"},"transactionId":"m7"}]}`, queue)
		return gatewayRequest(host, "POST", "/api/v1/push", secret, queue, body, pushed)
	}}
	pop = operation{"pop", func(host, secret, queue string) load.Request {
		return gatewayRequest(host, "GET", "/api/v1/pop/queue/"+url.PathEscape(queue)+"?batch=1&consumerGroup=workers", secret, queue, nil, popped)
	}}
	ack = operation{"ack", func(host, secret, _ string) load.Request {
		const body = `{"transactionId":"m7","partitionId":"` + someID + `","leaseId":"` + someID + `","consumerGroup":"workers","status":"completed"}`
		return gatewayRequest(host, "POST", "/api/v1/ack", secret, "", []byte(body), acked)
	}}
	smallOperations = []operation{push, pop, ack}
)

const someID = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"

func gatewayRequest(host, method, target, secret, queue string, body []byte, want *load.Want) load.Request {
	// The peers that ask OPA read no bodies, so they are told the queue.
	return load.NewRequest(host, method, target, body, want, "Authorization: Bearer "+secret, "X-Queue: "+queue)
}

// requests has every key do each operation, in a random order, on all of its tenant's queues in turn.
func (w *world) requests(operations ...operation) []load.Request {
	var requests []load.Request
	for i := range max(len(w.keys), 30_000/len(operations)) {
		k := &w.keys[i%len(w.keys)]
		for _, op := range operations {
			requests = append(requests, op.make("mqgate", k.secret, k.tenant.queues[i/len(w.tenants)%len(k.tenant.queues)]))
		}
	}
	w.random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	return requests
}

const batchItems = 100

// batch is a push of 100 items of 1 KiB: a record of twenty short fields and a text.
func (w *world) batch() operation {
	payloads := make([]string, batchItems)
	for i := range payloads {
		var payload strings.Builder
		for field := range 10 {
			fmt.Fprintf(&payload, `"%s":%d,"%s":%q,`, w.word(6), w.random.IntN(1_000_000), w.word(8), w.word(4+field))
		}
		for payload.WriteString(`"text":"`); payload.Len() < 1010; {
			payload.WriteString(w.word(2+w.random.IntN(8)) + " ")
		}
		payloads[i] = "{" + payload.String() + `\n"}`
	}
	bodies := map[string][]byte{}
	return operation{"push of 100 x 1 KiB", func(host, secret, queue string) load.Request {
		if bodies[queue] == nil {
			items := make([]string, len(payloads))
			for i, payload := range payloads {
				items[i] = fmt.Sprintf(`{"queue":%q,"partition":"eu","payload":%s,"transactionId":"m%d"}`, queue, payload, i)
			}
			bodies[queue] = []byte(`{"items":[` + strings.Join(items, ",") + `]}`)
		}
		return gatewayRequest(host, "POST", "/api/v1/push", secret, queue, bodies[queue], pushed)
	}}
}
