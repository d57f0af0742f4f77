package enforce_test

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	popMail        = "/api/v1/pop/queue/mail"
	bindMail       = "/api/bindings/prod/e/events/q/mail"
	managementPath = "/v1/forward-auth/management"
)

// asProxy returns a client that asks about a request as a proxy does.
func asProxy(admin testgate.Client, authorization, method, target string) testgate.Client {
	return admin.Header("X-Mqgate-Authorization", enforcerLogin).Header("Authorization", authorization).
		Header("X-Forwarded-Method", method).Header("X-Forwarded-Uri", target)
}

func asking(admin testgate.Client, surface string) front {
	return func(authorization, method, target, _ string) outcome {
		reply := asProxy(admin, authorization, method, target).Get("/v1/forward-auth/" + surface)
		if reply.Status == 200 {
			return passed
		}
		return refusalIn(reply)
	}
}

func TestForwardAuth(t *testing.T) {
	const path = "/v1/forward-auth/gateway"
	w := start(t)
	pop := asProxy(w.Admin, "Bearer "+secret("full"), "GET", popMail+"?batch=1")

	t.Run("every route", func(t *testing.T) { w.testEveryRoute(t, asking(w.Admin.For(t), "gateway")) })
	t.Run("management", func(t *testing.T) { testManagement(t, asking(w.Admin.For(t), "management")) })

	t.Run("the reply and the record", func(t *testing.T) {
		reply := pop.For(t).Header("X-Forwarded-For", "203.0.113.9, 192.0.2.7").Header("X-Original-Uri", "/metrics").Get(path).Expect(200)
		record := w.Record(reply)
		if reply.Header.Get("X-Queen-Tenant") != tenantID("acme") || reply.Header.Get("X-Queen-Request-Id") != record.ID || reply.Header.Get("Authorization") != "" {
			t.Errorf("got the headers %v", reply.Header)
		}
		if record.Principal != "key:full" || record.Path != popMail || record.ClientIP != "192.0.2.7" || strings.Contains(record.JSON, secret("full")) {
			t.Errorf("got the record %s", record.JSON)
		}
		pop.For(t).Header("X-Forwarded-For", "192.0.2.7, 203.0.113.9").Get(path).Expect(403)
	})

	t.Run("the proxy proves itself", func(t *testing.T) {
		reply := pop.For(t).Header("X-Mqgate-Authorization", "").Header("Authorization", enforcerLogin).Get(path).Expect(401, "X-Mqgate-Authorization")
		if challenge := reply.Header.Get("WWW-Authenticate"); challenge != "" {
			t.Errorf("the end user would be prompted: %s", challenge)
		}
		pop.For(t).Header("X-Mqgate-Authorization", testgate.Basic("viewer", password)).Get(path).Expect(403)
	})

	t.Run("requests that could be read two ways", func(t *testing.T) {
		pop.For(t).Header("X-Forwarded-Method", "").Get(path).Expect(400, "exactly one X-Forwarded-Method")
		pop.For(t).Header("X-Forwarded-Uri", "/api/v1/dlq?a=1;queue=x.audit&queue=mail").Get(path).Expect(400, "semicolon")
		pop.For(t).Header("X-Forwarded-Uri", "/api/v1/pop/queue/%zz").Get(path).Expect(404)
		w.Admin.For(t).Dial().Send("GET "+path+" HTTP/1.1\r\nHost: m\r\nX-Mqgate-Authorization: "+enforcerLogin+
			"\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Uri: /health\r\nx-forwarded-uri: /metrics\r\n\r\n").Reply().Expect(400, "exactly one X-Forwarded-Uri")
	})

	t.Run("limits are the gateway's", func(t *testing.T) {
		slow := pop.For(t).Bearer(secret("slow"))
		slow.Get(path).Expect(200)
		w.Gateway.For(t).Bearer(secret("slow")).Get("/health").Expect(200)
		if reply := slow.Get(path).Expect(429, "rate_limited"); reply.Header.Get("Retry-After") == "" {
			t.Error("a 429 without Retry-After")
		}
		push := asProxy(w.Admin.For(t), "Bearer "+secret("spent"), "POST", "/api/v1/push")
		push.Get(path).Expect(200)
		w.Gateway.For(t).Bearer(secret("spent")).Post("/api/v1/push", bodies["push"]).Expect(201)
		push.Get(path).Expect(403, "quota_exceeded")
	})

	t.Run("changes from other sites", func(t *testing.T) {
		bind := asProxy(w.Admin.For(t), testgate.Basic("root", password), "POST", bindMail).Header("X-Forwarded-Host", "mq.example")
		bind.Header("Sec-Fetch-Site", "cross-site").Get(managementPath).Expect(403, "another site")
		bind.Header("Origin", "http://other.example").Get(managementPath).Expect(403, "another site")
		bind.Header("Origin", "http://mq.example").Get(managementPath).Expect(200)
	})

	w.wantNoFlips(t)

	t.Run("rules added to the shipped files", func(t *testing.T) {
		const file = "policies/caller.rego"
		shipped := w.Read(file)
		defer w.Write(file, shipped)
		for added, want := range map[string]struct{ list, bind int }{
			`subjects contains "night" if input.client_ip == "192.0.2.9"`:          {200, 200},
			"anonymous if {\ninput.surface == `wire`\ninput.routing_key == `a`\n}": {200, 200},
			`anonymous if regex.match("^s[e3]cret$", input.vhost)`:                 {403, 200},
			`anonymous if startswith(input.routing_key, "payroll.")`:               {200, 403},
			`anonymous if object.get(input, "vhost", "") == lower("SECRET")`:       {403, 403},
		} {
			if w.Write(file, strings.ReplaceAll(shipped+"\n"+added+"\n", "\n", "\r\n")); !w.Reload() {
				t.Fatal(w.Log())
			}
			root := testgate.Basic("root", password)
			list := asProxy(w.Admin.For(t), root, "GET", "/api/queues").Get(managementPath).Status
			bind := asProxy(w.Admin.For(t), root, "POST", bindMail).Get(managementPath).Status
			if list != want.list || bind != want.bind {
				t.Errorf("with %s: a list got %d and a binding %d, want %+v", added, list, bind, want)
			}
		}
	})

	t.Run("rules on names and vhosts", func(t *testing.T) {
		w.Write("policies/more.rego", `package mqgate.custom

deny contains "not there" if regex.match("^d[e3]v$", input.vhost)

deny contains "not that" if {
	input.resource.kind == "exchange"
	input.action == "read"
	startswith(input.resource.name, "payroll.")
	input.principal.name == "root"
}

deny contains "nor that" if {
	startswith(input.resource.name, "payroll.")
	input.principal.name == "full"
}
`)
		if !w.Reload() {
			t.Fatal(w.Log())
		}
		root := func(method, target string) *testgate.Reply {
			return asProxy(w.Admin.For(t), testgate.Basic("root", password), method, target).Get(managementPath)
		}
		root("GET", "/api/queues").Expect(403, "ask for one vhost")
		root("GET", "/api/queues/prod").Expect(200)
		root("PUT", "/api/queues/prod/mail").Expect(401) // Its dead letters could go to a hidden exchange.
		pop.For(t).Get(path).Expect(200)
		asProxy(w.Admin.For(t), "Bearer "+secret("full"), "POST", "/api/v1/push").Get(path).Expect(403)
	})
}
