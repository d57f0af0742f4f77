package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/internal/standin"
)

// marker tells the tests' requests apart, at the broker, from each other and
// from those that the gateway makes for itself.
const marker = "X-Test-Request"

// The outcomes that recur.
const (
	blocked      = "404 route_blocked"
	unauthorized = "401 unauthorized"
	forbidden    = "403 forbidden"
	overQuota    = "403 quota_exceeded"
	badRequest   = "400 bad_request"
	tooLarge     = "413 payload_too_large"
	rateLimited  = "429 rate_limited"
	badGateway   = "502 bad_gateway"
	timedOut     = "504 upstream_timeout"
)

// request is sent as written: no client library tidies its path or retries it.
type request struct {
	line    string // such as "GET /health"
	body    string
	headers []string
	chunked bool
	trailer string // whole lines, after the last chunk
}

func get(target string) request { return request{line: "GET " + target} }

func post(target, body string) request { return request{line: "POST " + target, body: body} }

func pop(queueAndQuery string) request { return get("/api/v1/pop/queue/" + queueAndQuery) }

func push(items ...string) request {
	return post("/api/v1/push", `{"items":[`+strings.Join(items, ",")+`]}`)
}

func transaction(operations ...string) request {
	return post("/api/v1/transaction", `{"operations":[`+strings.Join(operations, ",")+`]}`)
}

func cycle(items ...string) request {
	return post("/streams/v1/cycle", `{"query_id":"q","partition_id":"p","push_items":[`+strings.Join(items, ",")+`]}`)
}

func configure(queue string) request { return post("/api/v1/configure", `{"queue":"`+queue+`"}`) }

// item also serves as a transaction's flat operation. A slash parts the queue
// from a partition.
func item(target string) string { return sizedItem(target, 2) }

func sizedItem(target string, payloadBytes int) string {
	queue, partition, named := strings.Cut(target, "/")
	if named {
		partition = `"partition":"` + partition + `",`
	}
	return `{"type":"push","queue":"` + queue + `",` + partition + `"payload":"` + strings.Repeat("x", payloadBytes-2) + `"}`
}

func items(count int, target string) []string { return slices.Repeat([]string{item(target)}, count) }

func (r request) with(headers ...string) request {
	r.headers = slices.Concat(r.headers, headers)
	return r
}

func (r request) encode(credential, id string) string {
	headers := append([]string{r.line + " HTTP/1.1", "Host: gateway.test", marker + ": " + id}, r.headers...)
	if credential != "" {
		headers = append(headers, "Authorization: Bearer "+credential)
	}
	body := r.body
	if r.chunked {
		headers = append(headers, "Transfer-Encoding: chunked")
		body = fmt.Sprintf("%x\r\n%s\r\n0\r\n%s\r\n", len(body), body, r.trailer)
	} else if body != "" || strings.HasPrefix(r.line, "POST") {
		headers = append(headers, "Content-Length: "+strconv.Itoa(len(body)))
	}
	return strings.Join(headers, "\r\n") + "\r\n\r\n" + body
}

type reply struct {
	id     string
	status int
	header http.Header
	body   string
	err    error
}

// outcome is the status, with the code if the body has one.
func (r reply) outcome() string {
	if r.err != nil {
		return "broken: " + r.err.Error()
	}
	var refusal struct{ Code string }
	if r.status >= http.StatusBadRequest {
		_ = json.Unmarshal([]byte(r.body), &refusal)
	}
	return strings.TrimSpace(strconv.Itoa(r.status) + " " + refusal.Code)
}

type connection struct {
	net.Conn

	reader *bufio.Reader
}

func (c *cell) dial() *connection {
	c.Helper()
	conn, err := new(net.Dialer).DialContext(c.Context(), "tcp", c.gate.Gateway.Address)
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { conn.Close() })
	return &connection{conn, bufio.NewReader(conn)}
}

// begin sends a request and returns what waits for its reply.
func (c *connection) begin(credential string, r request) (wait func() reply) {
	id := uuid.NewString()
	_ = c.SetDeadline(time.Now().Add(2 * time.Minute))
	// A refusal can come, and close the connection, before the body is written.
	go func() { _, _ = io.WriteString(c, r.encode(credential, id)) }()
	return func() reply {
		method, _, _ := strings.Cut(r.line, " ")
		response, err := http.ReadResponse(c.reader, &http.Request{Method: method})
		if err != nil {
			return reply{id: id, err: err}
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return reply{id, response.StatusCode, response.Header, string(body), err}
	}
}

func (c *connection) send(credential string, r request) reply { return c.begin(credential, r)() }

func (c *cell) send(credential string, r request) reply {
	c.Helper()
	conn := c.dial()
	defer conn.Close()
	return conn.send(credential, r)
}

// forwarded returns what the broker received of a request.
func (c *cell) forwarded(r reply) []standin.Request {
	return slices.DeleteFunc(c.broker.Requests(), func(seen standin.Request) bool { return seen.Header.Get(marker) != r.id })
}

// want checks a request's outcome, that a refusal never reached the broker, and
// that nothing reached it twice.
func (c *cell) want(outcome, credential string, r request) reply {
	c.Helper()
	got := c.send(credential, r)
	if got.outcome() != outcome {
		c.Errorf("%.40s: %s %.120s: got %s (%.200s), want %s", credential, r.line, r.body, got.outcome(), got.body, outcome)
		return got
	}
	refused := strings.Contains(outcome, " ") && got.status < http.StatusInternalServerError
	if times := len(c.forwarded(got)); times > 1 || (times > 0 && refused) {
		c.Errorf("%s: %s, but the broker received it %d times", r.line, outcome, times)
	}
	return got
}

// relayed is want for a request that must reach the broker. It returns what arrived.
func (c *cell) relayed(outcome, credential string, r request) standin.Request {
	c.Helper()
	seen := c.forwarded(c.want(outcome, credential, r))
	if len(seen) != 1 {
		c.Fatalf("%s: the broker received it %d times", r.line, len(seen))
	}
	return seen[0]
}

// soon repeats a request until it has the outcome.
func (c *cell) soon(outcome, credential string, r request) {
	c.Helper()
	c.eventually(r.line+" gives "+outcome, func() bool { return c.send(credential, r).outcome() == outcome })
}

// park holds a long poll on an empty queue at the broker.
func (c *cell) park(credential, queue string) (conn *connection, wait func() reply) {
	c.Helper()
	before := c.broker.Parked()
	conn = c.dial()
	wait = conn.begin(credential, pop(queue+"?wait=true&timeout=90000"))
	c.eventually("the pop is parked", func() bool { return c.broker.Parked() > before })
	return conn, wait
}

type delivery struct {
	TransactionID string          `json:"transactionId"`
	PartitionID   string          `json:"partitionId"`
	LeaseID       string          `json:"leaseId"`
	Data          json.RawMessage `json:"data"`
}

func (r reply) deliveries() []delivery {
	var body struct{ Messages []delivery }
	_ = json.Unmarshal([]byte(r.body), &body)
	return body.Messages
}

// ack also serves as a transaction's operation.
func (d delivery) ack(status string) string {
	return fmt.Sprintf(`{"type":"ack","transactionId":%q,"partitionId":%q,"leaseId":%q,"status":%q}`,
		d.TransactionID, d.PartitionID, d.LeaseID, status)
}

// lease pushes a message to an empty queue and pops it.
func (c *cell) lease(credential, queue string) delivery {
	c.Helper()
	c.want("201", credential, push(item(queue)))
	messages := c.want("200", credential, pop(queue)).deliveries()
	if len(messages) != 1 {
		c.Fatalf("popped %d messages, want 1", len(messages))
	}
	return messages[0]
}

// deadLetter makes one and returns the request that retries it.
func (c *cell) deadLetter(credential, queue string) request {
	c.Helper()
	message := c.lease(credential, queue)
	c.want("200", credential, post("/api/v1/ack", message.ack("dlq")))
	return post("/api/v1/messages/"+message.PartitionID+"/"+message.TransactionID+"/retry", "")
}
