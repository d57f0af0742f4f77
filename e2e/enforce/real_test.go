//go:build real

package enforce_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

var serviceLogin = testgate.Basic("mqgate", "the-service-account")

var proxyCommands = map[string][]string{
	"nginx":   {"-p", ".", "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off; master_process off; user root; pid nginx.pid; error_log stderr;"},
	"traefik": {"--configFile", "traefik.yaml"},
	"caddy":   {"run", "--config", "Caddyfile"},
}

// nginx would otherwise write to the folders that it was built with.
const nginxPaths = `
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;`

// startProxy runs a shipped configuration, with its addresses and secrets filled in.
func (w *world) startProxy(t *testing.T, name, rabbitMQ string) (gateway, management testgate.Client) {
	gateway, management = testgate.NewClient(t, testgate.FreeAddress(t)), testgate.NewClient(t, testgate.FreeAddress(t))
	port := func(address string) string { return address[strings.LastIndexByte(address, ':'):] }
	changes := []string{
		":8080", port(gateway.Address), ":8081", port(management.Address), ":8181", port(w.Admin.Address),
		":6632", port(w.broker.URL), ":15673", port(rabbitMQ), "\nhttp {", "\nhttp {" + nginxPaths,
	}
	dir := t.TempDir()
	env := []string{"HOME=" + dir}
	for variable, value := range map[string]string{
		"MQGATE_AUTHORIZATION": enforcerLogin, "QUEEN_AUTHORIZATION": "Bearer " + brokerToken, "RABBITMQ_AUTHORIZATION": serviceLogin,
	} {
		changes, env = append(changes, `default "`+variable, `default "`+value), append(env, variable+"="+value)
	}
	for _, file := range testgate.Must(os.ReadDir(filepath.Join(testgate.Root(t), "deploy", name)))(t) {
		text := strings.NewReplacer(changes...).Replace(testgate.ProjectFile(t, filepath.Join("deploy", name, file.Name())))
		testgate.Check(t, os.WriteFile(filepath.Join(dir, strings.TrimSuffix(file.Name(), ".example")), []byte(text), 0o600))
	}

	var log strings.Builder
	command := exec.Command(name, proxyCommands[name]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, &log, &log
	testgate.Check(t, command.Start())
	exited, exit := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // It ends by the signal below.
		exit()
	}()
	t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGKILL)
		if <-exited.Done(); t.Failed() {
			t.Logf("%.4000s", log.String())
		}
	})
	testgate.Eventually(t, name+" asks mqgate", func() bool {
		testgate.Check(t, exited.Err())
		first, err := gateway.Try("GET", "/health", "")
		second, otherErr := management.Try("GET", "/api/overview", "")
		return err == nil && otherErr == nil && first.Status != http.StatusNotFound && second.Status != http.StatusNotFound
	})
	return gateway, management
}

func TestBehindRealProxies(t *testing.T) {
	for name := range proxyCommands {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Pointer[http.Request]
			rabbitMQ := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived.Store(r) }))
			defer rabbitMQ.Close()
			w := start(t)
			gateway, management := w.startProxy(t, name, rabbitMQ.URL)

			w.testEveryRoute(t, w.through(gateway))
			w.testForgedHeaders(t, gateway)
			testRefusalsKeepTheirHeaders(t, gateway)
			testManagement(t, func(authorization, method, target, body string) outcome {
				reply := management.Header("Authorization", authorization).Header("Cookie", "m=1").Do(method, target, body)
				r := arrived.Swap(nil)
				if r == nil {
					return refusalIn(reply)
				}
				if r.RequestURI != target || r.Header.Get("Authorization") != serviceLogin || r.Header.Get("Cookie")+r.Header.Get("X-Mqgate-Authorization") != "" {
					t.Errorf("%s arrived as %s with %v", target, r.RequestURI, r.Header)
				}
				return passed
			})

			browser := management.Header("Authorization", testgate.Basic("root", password))
			browser.Header("Sec-Fetch-Site", "cross-site").Post(bindMail, "{}").Expect(403, "another site")
			browser.Header("Origin", "http://other.example").Header("X-Forwarded-Host", "other.example").Post(bindMail, "{}").Expect(403, "another site")
			browser.Header("Origin", "http://"+management.Address).Post(bindMail, "{}").Expect(200)

			w.Stop()
			if got := w.through(gateway)("Bearer "+secret("full"), "GET", popMail, ""); got.status < http.StatusInternalServerError {
				t.Errorf("without mqgate: got %+v", got)
			}
		})
	}
}

func (w *world) testForgedHeaders(t *testing.T, gateway testgate.Client) {
	for name, value := range map[string]string{
		"X-Forwarded-Uri": "/health", "X-Original-Uri": "/health", "X-Forwarded-Method": "DELETE", "X-Forwarded-For": "203.0.113.9",
		"X-Real-Ip": "203.0.113.9", "X-Mqgate-Authorization": "Basic Zm9yZ2Vk", "Cookie": "session=1",
		"X-Queen-Tenant": tenantID("basic"), "X-Queen-Request-Id": "forged", "X-Queen-Other": "forged",
		"Connection": "X-Queen-Tenant, X-Queen-Request-Id, X-Forwarded-For, X-Forwarded-Uri",
	} {
		gateway = gateway.Header(name, value)
	}
	gateway.Bearer(secret("full")).Get("/metrics").Expect(404)
	gateway.Bearer(secret("reader")).Get(popMail).Expect(403)

	for _, c := range []struct{ key, tenant, method, target, body string }{
		{"full", tenantID("acme"), "GET", "/api/v1/pop/queue/a%2Fb%2Bc?batch=1", ""},
		{"full", tenantID("acme"), "POST", "/api/v1/push", `{"items":[{"queue":"mail","payload":"` + strings.Repeat("x", 2<<20) + `"}]}`},
		{"operator", "", "GET", "/api/v1/status", ""},
	} {
		w.broker.Record()
		reply := gateway.Bearer(secret(c.key)).Do(c.method, c.target, c.body)
		requests := w.broker.Requests()
		if len(requests) != 1 {
			t.Fatalf("%s reached the broker %d times, and got %d %s", c.target, len(requests), reply.Status, reply.Body)
		}
		got, header := requests[0], requests[0].Header
		if got.Target != c.target || string(got.Body) != c.body || strings.Join(header["X-Queen-Tenant"], ",") != c.tenant ||
			strings.Join(header["Authorization"], ",") != "Bearer "+brokerToken ||
			header.Get("Cookie")+header.Get("X-Queen-Other")+header.Get("X-Mqgate-Authorization") != "" {
			t.Errorf("%s arrived as %s with %v", c.target, got.Target, header)
		}
		reply.Header.Set("X-Decision-Id", header.Get("X-Queen-Request-Id"))
		if record := w.Record(reply); record.ClientIP != "127.0.0.1" || record.Method != c.method {
			t.Errorf("%s was recorded as %s", c.target, record.JSON)
		}
	}
}

func testRefusalsKeepTheirHeaders(t *testing.T, gateway testgate.Client) {
	slow := gateway.Bearer(secret("slow"))
	slow.Get("/health").Expect(200)
	slow.Get("/health").Expect(200)
	if header := slow.Get("/health").Expect(429, "rate_limited").Header; header.Get("Retry-After") == "" || header.Get("X-Decision-Id") == "" {
		t.Errorf("a 429 came with %v", header)
	}
	if header := gateway.Get("/index.html").Expect(401).Header; header.Get("WWW-Authenticate") != "Bearer" || header.Get("Content-Type") != "application/json" {
		t.Errorf("a 401 came with %v", header)
	}
}

func TestOPAsOwnClient(t *testing.T) {
	const script = `
const { OPAClient } = require("@open-policy-agent/opa");
const opa = new OPAClient(process.argv[1], { headers: { authorization: process.argv[2] } });
const reads = (name) => ({ principal: { kind: "user", name: "bob" }, vhost: "prod", action: "read", resource: { kind: "queue", name } });
(async () => console.log(JSON.stringify([
	await opa.evaluate("mqgate/decision", reads("mail")),
	await opa.evaluate("mqgate/decision", reads("payroll.eu")),
	await opa.evaluate("mqgate/decision/allow", reads("mail")),
	await opa.evaluateBatch("mqgate/decision/allow", { a: reads("mail"), b: reads("payroll.eu") }, { fallback: true }),
	await opa.evaluate("mqgate/decision", { principal: 7 }).catch((error) => error.code),
])))();`
	w := start(t)
	command := exec.CommandContext(t.Context(), "node", "--eval", script, w.Admin.URL(), enforcerLogin)
	command.Env = []string{"NODE_PATH=" + filepath.Join(testgate.Root(t), ".tools", "node_modules")}
	got, err := command.CombinedOutput()
	if want := `[{"allow":true},{"allow":false,"refusal":"forbidden"},true,{"a":true,"b":false},"invalid_parameter"]` + "\n"; err != nil || string(got) != want {
		t.Errorf("got %s (%v)\nwant %s", got, err, want)
	}
}
