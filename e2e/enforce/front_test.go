package enforce_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// outcome is whether a request was let through, and otherwise how it was refused.
type outcome struct {
	passed bool
	status int
	code   string
}

var passed = outcome{passed: true}

func refusalIn(reply *testgate.Reply) outcome {
	var body struct{ Code, Error string }
	_ = json.Unmarshal([]byte(reply.Body), &body) // A proxy's own error page has no code.
	if body.Code == "" {
		body.Code = body.Error
	}
	return outcome{status: reply.Status, code: body.Code}
}

// front is a way to a broker. authorization is the end user's.
type front func(authorization, method, target, body string) outcome

// through sends requests to a listener or a proxy, and looks whether they reach the broker.
func (w *world) through(client testgate.Client) front {
	return func(authorization, method, target, body string) outcome {
		w.broker.Record()
		reply := client.Header("Authorization", authorization).Do(method, target, body)
		if len(w.broker.Requests()) > 0 {
			return passed
		}
		return refusalIn(reply)
	}
}

var (
	parameter = regexp.MustCompile(`{\w+}`)
	bodies    = map[string]string{
		"push":        `{"items":[{"queue":"mail","payload":1}]}`,
		"transaction": `{"operations":[{"type":"push","items":[{"queue":"mail","payload":1}]}]}`,
		"cycle":       `{"push_items":[{"queue":"mail","payload":1}]}`,
		"configure":   `{"queue":"mail"}`,
		"queries":     `{"name":"q","source_queue":"mail","sink_queue":"mail"}`,
	}
)

func gatewayCallers(t *testing.T) map[string]string {
	callers := map[string]string{"nobody": "", "unknown": "Bearer " + secret("unknown")}
	for _, key := range keys {
		if key.name != "slow" && key.name != "spent" {
			callers[key.name] = "Bearer " + secret(key.name)
		}
	}
	for _, role := range []string{"admin", "viewer"} {
		claims := testgate.Claims{"iss": "https://id.example.com", "aud": "gateway", "sub": role, "tenant": "acme", "role": role}
		callers["token "+role] = "Bearer " + testgate.Token(t, tokenSecret, claims)
	}
	return callers
}

// stricter is the manual's table of what forward auth refuses where the gateway does not.
func stricter(caller string, r route) (refusal outcome, applies bool) {
	unseenNames := []string{"push", "transaction", "cycle", "queries", "configure", "queue_list", "status_list", "group_list"}
	switch {
	case strings.HasPrefix(r.Pattern, "/auth/"):
		return outcome{status: 403, code: "needs_listener"}, true
	case caller == "narrow" && slices.Contains(unseenNames, r.Endpoint),
		caller == "producer" && (r.Endpoint == "transaction" || r.Endpoint == "cycle"):
		return outcome{status: 403, code: "forbidden"}, true
	}
	return outcome{}, false
}

// testEveryRoute compares a front with the gateway, for every route and kind of caller.
func (w *world) testEveryRoute(t *testing.T, proxied front) {
	table, callers, direct := routes(t, w.Gate, "gateway"), gatewayCallers(t), w.through(w.Gateway.For(t))
	if len(table) != 63 {
		t.Fatalf("the gateway has %d routes", len(table))
	}
	table = append(table, route{Method: "GET", Pattern: "/assets/app.js"}, route{Method: "PUT", Pattern: "/api/v1/push"},
		route{Method: "GET", Pattern: "/api/v1/dlq?queue=mail"}, route{Method: "GET", Pattern: "/api/v1/dlq?queue=mail&queue=x.audit"},
		route{Method: "GET", Pattern: "/api/v1/pop/queue/x%2Eaudit"}, route{Method: "GET", Pattern: "/api/v1/pop/queue/a%2Fb%2Bc"},
		route{Method: "GET", Pattern: "/health/../metrics"}, route{Method: "GET", Pattern: "/api//v1/dlq"}, route{Method: "GET", Pattern: "/%6Detrics"})
	for _, r := range table {
		target, anyPassed := parameter.ReplaceAllString(r.Pattern, "mail"), false
		for caller, authorization := range callers {
			if r.Endpoint == "logout" && strings.HasPrefix(caller, "token") { // The gateway would revoke it.
				continue
			}
			got, want := proxied(authorization, r.Method, target, bodies[r.Endpoint]), direct(authorization, r.Method, target, bodies[r.Endpoint])
			answeredItself := strings.HasPrefix(r.Pattern, "/auth/") && want.status <= http.StatusBadRequest
			if refusal, applies := stricter(caller, r); applies && (want.passed || answeredItself) {
				want = refusal
			}
			if anyPassed = anyPassed || got.passed; got != want {
				t.Errorf("%s %s as %s: got %+v, want %+v", r.Method, target, caller, got, want)
			}
		}
		if !anyPassed && r.Class != "" && r.Class != "blocked" && !strings.HasPrefix(r.Pattern, "/auth/") {
			t.Errorf("%s %s passed for nobody", r.Method, target)
		}
	}
}

func testManagement(t *testing.T, proxied front) {
	notFound, notVisible := outcome{status: 404, code: "Object Not Found"}, outcome{status: 404, code: "not_found"}
	refused, unserved := outcome{status: 401, code: "not_authorised"}, outcome{status: 403, code: "needs_listener"}
	for request, want := range map[string]outcome{
		"nobody GET /api/queues/prod":                   {status: 401, code: "not_authorized"},
		"service GET /api/queues/prod":                  refused,
		"root GET /api/users":                           notFound,
		"root PATCH /api/queues/prod/mail":              {status: 405, code: "method_not_allowed"},
		"alice GET /api/queues/prod":                    passed,
		"alice GET /api/queues/%2F":                     notVisible,
		"alice GET /api/queues/prod/../dev":             notVisible,
		"bob GET /api/queues/prod/mail":                 passed,
		"bob GET /api/queues/prod/payroll%2Eeu":         notFound,
		"bob GET /api/queues/prod":                      notFound,
		"bob GET /api/exchanges/prod":                   passed,
		"bob GET /api/exchanges/prod/x/bindings/source": notFound,

		"root GET /api/queues":      passed,
		"root GET /api/overview":    passed,
		"root GET /api/vhosts":      passed,
		"alice GET /api/queues":     notVisible,
		"alice GET /api/overview":   notVisible,
		"alice GET /api/vhosts":     notVisible,
		"carol GET /api/queues":     notFound,
		"carol GET /api/queues/%2F": passed,

		"root PUT /api/queues/prod/mail":             passed,
		"carol PUT /api/queues/finance/mail":         refused,
		"alice PUT /api/queues/prod/app.jobs":        refused,
		"alice DELETE /api/queues/prod/app.jobs":     passed,
		"alice DELETE /api/queues/prod/mail":         refused,
		"root DELETE /api/queues/prod/pay%0Aroll.eu": {status: 400, code: "bad_request"},
		"carol GET /api/queues/detailed":             unserved,
		"root GET /api/whoami":                       unserved,
		"root GET /api/definitions":                  unserved,
		"root POST /api/definitions":                 unserved,
	} {
		words := strings.Fields(request)
		if got := proxied(testgate.Basic(words[0], password), words[1], words[2], ""); got != want {
			t.Errorf("%s: got %+v, want %+v", request, got, want)
		}
	}
}
