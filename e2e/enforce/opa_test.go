package enforce_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const decisionPath = "/v1/data/mqgate/decision"

// ask builds a body from "kind:name", "action kind:name" and further fields.
func ask(who, what string, more ...string) string {
	kind, name, _ := strings.Cut(who, ":")
	fields := append(more, fmt.Sprintf(`"principal":{"kind":%q,"name":%q}`, kind, name))
	if action, object, given := strings.Cut(what, " "); given {
		kind, name, _ = strings.Cut(object, ":")
		fields = append(fields, fmt.Sprintf(`"action":%q,"resource":{"kind":%q,"name":%q}`, action, kind, name))
	}
	return `{"input":{` + strings.Join(fields, ",") + `}}`
}

func on(method, pattern string) string {
	return fmt.Sprintf(`"route":{"method":%q,"pattern":%q}`, method, pattern)
}

const (
	inProd     = `"vhost":"prod"`
	management = `"surface":"management"`
)

func TestDecisions(t *testing.T) {
	w := start(t)
	for _, c := range []struct{ body, refusal string }{
		{ask("key:producer", "write queue:mail"), ""},
		{ask("key:producer", "read queue:mail"), "forbidden"},
		{ask("key:admin", "configure queue:mail", `"tenant":{"name":"acme"}`), ""},
		{ask("key:admin", "configure queue:mail", `"tenant":{"name":"basic"}`), "unauthorized"},
		{ask("key:narrow", "write queue:mail"), ""},
		{ask("key:narrow", "write queue:mail.audit"), "forbidden"},
		{ask("key:narrow", "", on("POST", "/api/v1/push")), "forbidden"},
		{ask("key:narrow", "read queue:mail", on("GET", "/api/v1/traces/names")), "forbidden"},
		{ask("key:full", "", on("POST", "/api/v1/push")), ""},
		{ask("key:reader", "read queue:mail", `"route":{"class":"read"}`), ""},
		{ask("key:producer", "write queue:mail", on("POST", "/api/v1/transaction"), `"effects":["ack"]`), "forbidden"},
		{ask("key:late", "write queue:mail", on("POST", "/api/v1/transaction")), "push_blocked"},
		{ask("key:basic", "", on("POST", "/api/v1/traces")), "feature_gated"},
		{ask("key:full", "", on("GET", "/metrics")), "route_blocked"},
		{ask("key:operator", "", on("GET", "/api/v1/status")), ""},
		{ask("key:expired", "read queue:mail"), "unauthorized"},
		{ask("key:nobody", "read queue:mail"), "unauthorized"},
		{ask("key:full", "read queue:mail", `"client_ip":"::ffff:203.0.113.9"`), "forbidden"},
		{ask("key:full", "read queue:mail", `"client_ip":null`), ""},

		{ask("user:alice", "write exchange:app.events", inProd), ""},
		{ask("user:alice", "write exchange:events", inProd), "forbidden"},
		{ask("user:alice", "", inProd), ""},
		{ask("user:alice", "", `"vhost":"dev"`), "forbidden"},
		{ask("user:bob", "read queue:payroll.eu", inProd), "forbidden"},
		{ask("user:bob", "read queue:payroll.eu", inProd, management), "object_not_found"},
		{ask("user:bob", "read queue:mail", inProd, management), ""},
		{ask("user:bob", "", management, on("GET", "/api/queues")), ""},
		{ask("user:service", "read queue:app.jobs", inProd), ""},
		{ask("user:service", "read queue:app.jobs", inProd, management), "not_management_user"},
		{ask("user:viewer", "read queue:mail", inProd, management), "unauthorized"},
		{ask("user:root", "read queue:mail", `"surface":"gateway"`), "unauthorized"},
		{ask("open:", "read queue:mail", inProd), "unauthorized"},

		// What the configuration and the route table say is never taken from the input.
		{`{"input":{"surface":"management","principal":{"kind":"user","name":"bob","tags":["administrator"],"scoped":false},
			"route":{"class":"read","method":"GET","pattern":"/api/definitions"}}}`, "not_administrator"},
		{`{"input":{"principal":{"kind":"key","name":"gone","scopes":["produce"]},"tenant":{"status":"active"},"route":{"class":"produce"}}}`, "cluster_suspended"},
		{`{"input":{"principal":{"kind":"user","name":"bob"},"vhost":"prod","action":"write","resource":{"kind":"queue","name":"q","permitted":true}}}`, "forbidden"},
	} {
		var got struct {
			Result struct {
				Allow   bool
				Refusal string
			}
			ID string `json:"decision_id"`
		}
		reply := w.enforcer.Post(decisionPath, c.body).Expect(200)
		reply.JSON(&got)
		record := w.Record(reply)
		if got.Result.Allow != (c.refusal == "") || got.Result.Refusal != c.refusal || record.ID != got.ID || record.Allow != got.Result.Allow ||
			!strings.Contains(record.JSON, `"enforcer":"admin:testgate"`) {
			t.Errorf("%s\ngot %s, want the refusal %q\n%s", c.body, reply.Body, c.refusal, record.JSON)
		}
		w.enforcer.Post(decisionPath+"/allow", c.body).Expect(200, fmt.Sprintf(`{"result":%v,`, c.refusal == ""))
	}
	w.wantNoFlips(t)

	t.Run("a record's input can be sent again", func(t *testing.T) {
		for queue, want := range map[string]string{"mail": `"allow":true`, "mail.audit": `"allow":false`} {
			id := w.Gateway.For(t).Bearer(secret("narrow")).Get("/api/v1/pop/queue/" + queue).Header.Get("X-Decision-Id")
			for line := range strings.Lines(w.Run("audit", "query", "--json", "--principal", "key:narrow").Stdout) {
				var record struct {
					ID    string
					Input json.RawMessage
				}
				if testgate.Check(t, json.Unmarshal([]byte(line), &record)); record.ID == id {
					w.enforcer.For(t).Post(decisionPath, `{"input":`+string(record.Input)+`}`).Expect(200, want)
					id = ""
				}
			}
			if id != "" {
				t.Errorf("no record %s", id)
			}
		}
	})
	t.Run("invalid questions", func(t *testing.T) { testInvalidQuestions(w.enforcer.For(t)) })
	t.Run("filter", func(t *testing.T) { testFilter(t, w) })
	t.Run("only enforcers", func(t *testing.T) {
		body := ask("key:full", "read queue:mail")
		w.Admin.For(t).Post(decisionPath, body).Expect(401, `"code":"unauthorized"`)
		w.Admin.For(t).Basic("root", password).Post(decisionPath, body).Expect(401)
		w.Admin.For(t).Basic("viewer", password).Post(decisionPath, body).Expect(403, `"code":"unauthorized"`)
		w.Admin.For(t).Header("X-Mqgate-Authorization", enforcerLogin).Post(decisionPath, body).Expect(401)
	})
}

func testInvalidQuestions(enforcer testgate.Client) {
	good := ask("key:full", "read queue:mail")
	for body, message := range map[string]string{
		``:                 "ends too soon",
		`{}`:               `has no \"input\"`,
		`{"input":[]}`:     "input must be an object",
		`{"input":{}}`:     "the kind of principal",
		good + `{}`:        "unexpected",
		"{\"input\":\xff}": "not UTF-8",

		ask("key:full", "read queue:mail", `"vhots":"prod"`):         `input has no field \"vhots\"`,
		ask("key:full", "read queue:mail", `"\u0061ction":"read"`):   `the field \"action\" twice`,
		ask("key:full", "read queue:mail", `"client_ip":"nowhere"`):  "not an address",
		ask("key:full", "read queue:mail", `"effects":["explode"]`):  "want ack or publish",
		ask("key:full", "read queue:mail", `"surface":"admin"`):      "want gateway, management or wire",
		ask("key:full", "read queue:mail", inProd):                   "tenants, not vhosts",
		ask("key:full", "read queue:mail", on("GET", "/nowhere")):    "has no route",
		ask("key:full", "read queue:mail", `"route":{"class":"x"}`):  "cannot tell which route",
		ask("key:full", "read queue:q", on("POST", "/api/v1/push")):  "does not take read on queues",
		ask("user:bob", "", inProd, on("POST", "/v1/rabbitmq/user")): "does not take",
		ask("user:bob", "read queue:payroll.eu", management):         "needs a vhost",

		ask("key:full", ""):                                      "cannot tell which route",
		ask("key:full", "read exchange:mail"):                    "cannot tell which route",
		ask("key:full", "delete queue:mail"):                     "want read, write or configure",
		ask("key:full", "read topic:mail"):                       "want queue or exchange",
		ask("key:full", "read queue:"):                           "has no name",
		ask("token:ann", "read queue:mail"):                      "use forward auth",
		ask("admin:viewer", "read queue:mail"):                   "want user, key",
		ask("key:full", "read queue:"+strings.Repeat("q", 1025)): "longer than 1024 bytes",

		ask("key:full", "read queue:mail", `"operator_enabled":`+strings.Repeat("[", 9999)): "nested more than",
	} {
		enforcer.Post(decisionPath, body).Expect(400, `"code":"invalid_parameter"`, message)
	}
	enforcer.Header("Content-Encoding", "gzip").Post(decisionPath, good).Expect(400, "Content-Encoding")
	enforcer.Post(decisionPath, good+strings.Repeat(" ", 64<<10)).Expect(413)
}

func testFilter(t *testing.T, w *world) {
	filter := func(resources string) *testgate.Reply {
		return w.enforcer.For(t).Post("/v1/data/mqgate/filter", ask("user:bob", "", inProd, `"action":"read"`, `"resources":[`+resources+`]`))
	}
	before := len(w.Records())
	filter(`{"kind":"queue","name":"a\"b"},{"kind":"queue","name":"payroll.eu"},{"kind":"exchange","name":"payroll.eu"}`).
		Expect(200, `{"result":{"allowed":[{"kind":"queue","name":"a\"b"},{"kind":"exchange","name":"payroll.eu"}]},"decision_id":"`)
	var recorded []string
	for _, record := range w.Records()[before:] {
		if record.Principal != "" {
			recorded = append(recorded, fmt.Sprint(record.Principal, record.Objects, record.Allow))
		}
	}
	want := `[admin:testgate[] true user:bob[{read queue a"b}] true user:bob[{read queue payroll.eu}] false user:bob[{read exchange payroll.eu}] true]`
	if got := fmt.Sprint(recorded); got != want {
		t.Errorf("recorded %s\nwant %s", got, want)
	}
	filter(``).Expect(200, `"allowed":[]`)
	filter(`{"kind":"queue","name":"a"},{"name":"b"}`).Expect(400, "resources[1]")

	const item = `{"kind":"queue","name":"q"}`
	if got := strings.Count(filter(strings.Repeat(item+",", 9999)+item).Expect(200).Body, item); got != 10_000 {
		t.Errorf("the longest list came back with %d items", got)
	}
	filter(strings.Repeat(item+",", 10_000)+item).Expect(400, "more than 10000 items")
}
