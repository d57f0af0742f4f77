package serving

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestHeaderLimit(t *testing.T) {
	t.Parallel()
	for config, limit := range map[string]int{"": 32 << 10, "[limits]\nmax_header_bytes = 100_000": 100_000} {
		gate := testgate.Start(t, config)
		for size, status := range map[int]int{limit: 200, limit + 1: 431} {
			const start, end = "GET /healthz HTTP/1.1\r\nHost: gate\r\nX-Pad: ", "\r\n\r\n"
			conn := gate.Admin.Dial()
			conn.Send(start + strings.Repeat("p", size-len(start+end)) + end).Reply().Expect(status)
			conn.Close()
		}
	}
}

func TestNoSecretReachesALog(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, "[log]\nlevel = 'debug'\n"+management+users+tenants)
	for _, listener := range []testgate.Client{gate.Admin, gate.Management, gate.Gateway} {
		conn := listener.Dial()
		if reply := conn.Send(request("GET", "/") + "s3cret header\r\n\r\n").Reply().Expect(400); strings.Contains(reply.Body, "s3cret") {
			t.Errorf("echoed: %s", reply.Body)
		}
		conn.Close()
	}
	gate.Management.Basic("s3cret-as-name", "s3cret").Get("/api/overview").Expect(401)
	gate.Gateway.Bearer("qk_s3cret").Get(pop).Expect(401)
	root(gate).Get("/api/overview").Expect(200)
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(201)
	written := gate.Metrics()
	gate.Stop()
	written += gate.Log() + fmt.Sprint(gate.Records())
	for _, hidden := range []string{"s3cret", acmeKey, "root-password", "upstream-secret", testgate.AdminPassword} {
		if strings.Contains(written, hidden) {
			t.Errorf("%q was written", hidden)
		}
	}
}

func TestStalledClientsAreCutButLongPollsAreNot(t *testing.T) {
	t.Parallel()
	broker, tenants := gateway(t)
	gate := testgate.Start(t, "[limits]\nread_timeout = '1s'\nwrite_timeout = '1s'\nidle_timeout = '2s'\n"+tenants)
	poll := gate.Gateway.Dial().Send(request("GET", pop+"?wait=true&timeout=90000") + "\r\n")
	testgate.Eventually(t, "the pop is parked", func() bool { return broker.Parked() == 1 })

	stalled := map[string]*testgate.Conn{
		"silent":      gate.Gateway.Dial(),
		"in a header": gate.Gateway.Dial().Send(request("GET", pop)),
		"in a body":   gate.Gateway.Dial().Send(request("POST", push) + "Content-Length: 40\r\n\r\n{"),
		"idle":        gate.Gateway.Dial().Send(request("GET", "/api/v1/resources/queues") + "\r\n"),
	}
	for name, conn := range stalled {
		if _, err := io.Copy(io.Discard, conn); err != nil {
			t.Errorf("%s: %v, want it closed", name, err)
		}
	}
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(201)
	poll.Reply().Expect(200, "jobs")
}

func TestSilentClientsCannotFillAListener(t *testing.T) {
	t.Parallel()
	for _, sent := range []string{"", request("POST", push) + "Content-Length: 40\r\n\r\n{"} {
		_, tenants := gateway(t)
		gate := testgate.Start(t, "[limits]\nmax_connections = 8\nread_timeout = '1h'\nwrite_timeout = '2s'\n"+tenants)
		for range 8 {
			gate.Gateway.Dial().Send(sent)
		}
		testgate.Eventually(t, "a push gets through", func() bool {
			reply, err := gate.Gateway.Bearer(acmeKey).Try("POST", push, pushBody)
			return err == nil && reply.Status == 201
		})
		if open := gate.Metric("mqgate_connections", `"gateway"`); open > 8 {
			t.Errorf("%v connections are open", open)
		}
	}
}

func TestAStalledUploadGivesUpItsRoom(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, "[limits]\nbuffered_body_bytes = 16_777_216\nread_timeout = '1h'\n"+tenants)
	// More than the sockets hold, so that the server is reading it once it is sent.
	stalled := gate.Gateway.Dial().Send(request("POST", push) + "Content-Length: 16777216\r\n\r\n" + strings.Repeat(" ", 15<<20))
	large := `{"items":[{"queue":"jobs","payload":"` + strings.Repeat("x", 100_000) + `"}]}`
	gate.Gateway.Bearer(otherKey).Post(push, large).Expect(201)
	stalled.Reply().Expect(503, "too many large bodies")
}

func TestOneTenantsUploadsLeaveRoomForAnothers(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, "[limits]\nbuffered_body_bytes = 16_777_216\n"+tenants)
	for range 12 {
		upload := gate.Gateway.Dial().Send(request("POST", push) + "Expect: 100-continue\r\nContent-Length: 4000000\r\n\r\n")
		upload.Reply().Expect(100)
		upload.Send("{")
	}
	large := `{"items":[{"queue":"jobs","payload":"` + strings.Repeat("x", 3<<20) + `"}]}`
	gate.Gateway.Bearer(otherKey).Post(push, large).Expect(201)
}

func TestRefusedBodyIsNeverTakenForARequest(t *testing.T) {
	t.Parallel()
	broker, tenants := gateway(t)
	gate := testgate.Start(t, tenants)
	broker.Record()
	const stranger = "POST " + push + " HTTP/1.1\r\nHost: gate\r\n"
	for _, copies := range []int{1, 200} {
		body := strings.Repeat(request("GET", "/api/v1/pop/queue/smuggled")+"\r\n", copies)
		for _, framed := range []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body),
			fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body),
			fmt.Sprintf("Expect: 100-continue\r\nContent-Length: %d\r\n\r\n%s", len(body), body),
		} {
			conn := gate.Gateway.Dial().Send(stranger + framed + request("GET", "/api/v1/resources/queues") + "\r\n")
			conn.Reply().Expect(401)
			if next, err := conn.TryReply(); err == nil {
				next.Expect(200, "queues")
			}
			conn.Close()
		}
	}
	for _, seen := range broker.Requests() {
		if strings.Contains(seen.Target, "smuggled") {
			t.Fatalf("the broker got %s", seen.Target)
		}
	}
}

func TestOversizedAndDeepBodiesAreRefused(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, management+users+tenants)
	gate.Gateway.Dial().Send(request("POST", push) + "Content-Length: 9000000000\r\n\r\n{").Reply().Expect(413)
	deep := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
	gate.Gateway.Bearer(acmeKey).Post(push, `{"items":[{"queue":"jobs","payload":`+deep+`}]}`).Expect(400)
	root(gate).Post("/api/definitions", `{"queues":`+deep+`}`).Expect(400)
}

func TestEachBodyLimitTakesItsLastByteAndNoMore(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, management+"api = 'extended'\n"+users+tenants)
	for _, test := range []struct {
		client                    testgate.Client
		login, method, path, body string
		limit, status             int
	}{
		{gate.Gateway, "Bearer " + acmeKey, "POST", push, pushBody, 16 << 20, 201},
		{gate.Management, testgate.Basic("root", "root-password"), "POST", "/api/definitions", `{"vhosts":[{"name":"v"}]}`, 32 << 20, 204},
		{gate.Management, testgate.Basic("bob", "bob-password"), "PUT", "/api/queues/v/q", `{"durable":true}`, 256 << 10, 201},
	} {
		head := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: gate\r\nAuthorization: %s\r\nContent-Type: application/json\r\n", test.method, test.path, test.login)
		full := test.body + strings.Repeat(" ", test.limit-len(test.body))
		test.client.Dial().Send(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, test.limit, full)).Reply().Expect(test.status)
		test.client.Dial().Send(fmt.Sprintf("%sContent-Length: %d\r\n\r\n{", head, test.limit+1)).Reply().Expect(413)
		test.client.Dial().Send(fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s ", head, 2*test.limit, full)).Reply().Expect(413)
	}
}

func TestAReplyThatMustBeReadWholeIsBounded(t *testing.T) {
	t.Parallel()
	wordy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"queues":[`+strings.Repeat(" ", 64<<20)+`]}`)
	}))
	defer wordy.Close()
	broker, tenants := gateway(t)
	gate := testgate.Start(t, strings.Replace(tenants, broker.URL, wordy.URL, 1))
	gate.Gateway.Bearer(acmeKey).Get("/api/v1/resources/queues").Expect(502)
}
