package gateway_test

import (
	"strings"
	"testing"
)

func TestABodyReachesTheBrokerByteForByte(t *testing.T) {
	c := start(t, setup{})
	odd := " {\"note\":1.0E2,\r\n\t\"it\\u0065ms\" : [ {\"payload\":{\"b\":1,\"b\":\"é\\/\"},\"queue\":\"mail\"} ] }\n"
	for _, body := range []string{odd, push(sizedItem("mail", 3<<20)).body} {
		for _, chunked := range []bool{false, true} {
			seen := c.relayed("201", acme, request{line: "POST /api/v1/push", body: body, chunked: chunked})
			if string(seen.Body) != body {
				t.Errorf("sent %.80q, the broker received %.80q", body, seen.Body)
			}
		}
	}
}

func TestTheScanSeesWhatTheBrokerWillSee(t *testing.T) {
	c := start(t, setup{limits: "max_payload_bytes = 10\nmax_batch_items = 2", grants: `
		p, key:acme, tenant:acme, queue:secret, write, deny
		p, key:acme, tenant:acme, queue:, write, deny`})
	const long = `"123456789"`
	for _, step := range []struct{ outcome, operation string }{
		{forbidden, `{"type":"push","queue":"mail","items":[{"queue":"secret"}]}`},
		{"200", `{"type":"push","queue":"secret","items":[{"queue":"mail"}]}`},
		{forbidden, `{"type":"push","Queue":"mail","\u0071ueue":"secret"}`},
		{"200", `{"type":"push","queue":"mail","Queue":"secret","PAYLOAD":` + long + `}`},
		{forbidden, `{"type":"push","payload":1}`},
		{tooLarge, `{"type":"push","queue":"mail","data":` + long + `}`},
		{"200", `{"type":"push","queue":"mail","data":` + long + `,"payload":1}`},
		{tooLarge, `{"type":"push","queue":"mail"},{"type":"push","items":[{"queue":"mail"},{"queue":"mail"}]}`},
	} {
		c.want(step.outcome, acme, transaction(step.operation))
	}
	if got := c.want("200", acme, get(lists[0])).body; strings.Contains(got, "secret") {
		t.Errorf("the broker has %s", got)
	}
}

func TestADoubtfulBodyIsRefusedWithItsCause(t *testing.T) {
	c := start(t, setup{})
	for cause, r := range map[string]request{
		"ends too soon":    post("/api/v1/push", `{"items":[`),
		"invalid JSON":     post("/api/v1/push", ""),
		"repeated":         push(`{"queue":"mail","queue":"secret","payload":1}`),
		"an object":        push(`["secret",null,1,null]`),
		"partition":        transaction(`{"type":"push","queue":"mail","partition":7}`),
		"timers":           post("/api/v1/transaction", `{"operations":[],"timers":[{"queue":"secret"}]}`),
		"Content-Encoding": push(item("mail")).with("Content-Encoding: gzip"),
		"a string":         post("/api/v1/configure", `{"queue":7}`),
		"source_queue":     post("/streams/v1/queries", `{"source_queue":"mail","source_queue":"secret"}`),
		"push_items":       post("/streams/v1/cycle", `{"push_items":{}}`),
	} {
		if got := c.want(badRequest, acme, r); !strings.Contains(got.body, cause) {
			t.Errorf("%s: the refusal %s does not say %q", r.body, got.body, cause)
		}
	}
}

func TestOtherBodiesAreNotScanned(t *testing.T) {
	c := start(t, setup{})
	if seen := c.relayed("400", acme, post("/api/v1/ack", "not JSON")); string(seen.Body) != "not JSON" {
		t.Errorf("the broker received %q", seen.Body)
	}
}

func TestSizesAreCapped(t *testing.T) {
	c := start(t, setup{limits: "max_payload_bytes = 100\nmax_batch_items = 3"})
	for _, send := range []func(...string) request{push, transaction, cycle} {
		c.wantAllowed(true, acme, send(item("mail"), sizedItem("mail", 100), item("mail")))
		c.want(tooLarge, acme, send(item("mail"), sizedItem("mail", 101)))
		c.want(tooLarge, acme, send(items(4, "mail")...))
	}
}

func TestABodyMayHaveSixteenMebibytes(t *testing.T) {
	c := start(t, setup{})
	for _, chunked := range []bool{false, true} {
		r := push(item("mail"))
		r.body, r.chunked = r.body+strings.Repeat(" ", 16<<20-len(r.body)), chunked
		c.want("201", acme, r)
		r.body += " "
		c.want(tooLarge, acme, r)
	}
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	c := start(t, setup{})
	inner := get("/api/v1/dlq").encode(acme, "in the body")
	for _, size := range []int{2_000, 20_000} {
		for _, chunked := range []bool{false, true} {
			conn := c.dial()
			refused := request{line: "POST /api/v1/push", body: strings.Repeat(inner, size/len(inner)), chunked: chunked}
			if got := conn.send(key("unknown"), refused); got.outcome() != unauthorized {
				t.Fatalf("got %s", got.outcome())
			}
			if next := conn.send(acme, get("/health")); next.err == nil && !strings.Contains(next.body, "healthy") {
				t.Errorf("the next request was answered with %s %s", next.outcome(), next.body)
			}
		}
	}
	if seen := c.forwarded(reply{id: "in the body"}); len(seen) > 0 {
		t.Errorf("the broker received %d requests out of a body", len(seen))
	}
}
