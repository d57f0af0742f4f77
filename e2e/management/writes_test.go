package management_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
)

const durable = `{"durable":true}`

type step struct {
	method, target, body string
	status               int
	text                 string
}

func (g *gate) run(name string, steps []step) {
	g.t.Helper()
	for _, s := range steps {
		g.as(name).Do(s.method, s.target, s.body).Expect(s.status, s.text)
	}
}

func TestDeclaringAndDeleting(t *testing.T) {
	g := startFilled(t, setup{})
	g.run("root", []step{
		{"PUT", "/api/queues/test/q", `{"durable":"true","arguments":[]}`, 201, ""},
		{"PUT", "/api/queues/test/q", durable, 204, ""},
		{"PUT", "/api/queues/test/q", `{"durable":true,"auto_delete":true}`, 400, "inequivalent arg 'auto_delete' for queue 'q' in vhost 'test': received 'true' but current is 'false'"},
		{"PUT", "/api/queues/test/q", `{"durable":true,"arguments":{"x-message-ttl":5}}`, 400, "received the value '5' of type 'long' but current is none"},
		{"PUT", "/api/queues/test/q2", `[]`, 400, "not_json"},
		{"PUT", "/api/queues/test/a%0Ab", durable, 400, "line break"},
		{"PUT", "/api/queues/test/amq.mine", durable, 401, accessRefused},
		{"PUT", "/api/queues/missing/q", durable, 404, objectNotFound},
		{"PUT", "/api/exchanges/test/x", "", 201, ""},
		{"GET", "/api/exchanges/test/x", "", 200, `"type":"direct","durable":false`},
		{"PUT", "/api/exchanges/test/x", `{"type":"topic"}`, 400, "inequivalent arg 'type'"},
		{"PUT", "/api/exchanges/test/amq.default", "", 401, accessRefused},
		{"DELETE", "/api/exchanges/test/amq.direct", "", 401, accessRefused},

		{"POST", "/api/bindings/test/e/x/q/q", `{"routing_key":"a.#"}`, 201, ""},
		{"POST", "/api/bindings/test/e/x/q/missing", "", 404, objectNotFound},
		{"POST", "/api/bindings/test/e/amq.default/q/q", "", 401, accessRefused},
		{"DELETE", "/api/bindings/test/e/amq.default/q/q/q", "", 401, accessRefused},
		{"GET", "/api/bindings/test/e/x/q/q/a.%23", "", 200, `"routing_key":"a.#"`},
		{"DELETE", "/api/exchanges/test/x?if-unused=true", "", 400, "in use"},
		{"DELETE", "/api/queues/test/q/contents", "", 204, ""},
		{"DELETE", "/api/queues/test/q?if-empty=true", "", 204, ""},
		{"GET", "/api/exchanges/test/x/bindings/source", "", 200, "[]"},
		{"DELETE", "/api/exchanges/test/x?if-unused=true", "", 204, ""},
		{"DELETE", "/api/exchanges/test/x", "", 404, objectNotFound},

		{"PUT", "/api/vhosts/quorum", `{"default_queue_type":"quorum","tags":"a,b"}`, 201, ""},
		{"PUT", "/api/queues/quorum/q", durable, 201, ""},
		{"GET", "/api/queues/quorum/q", "", 200, `"type":"quorum"`},
		{"DELETE", "/api/vhosts/quorum", "", 204, ""},
		{"GET", "/api/queues/quorum", "", 404, objectNotFound},
	})
	g.expectOutcome(g.as("root").Do("DELETE", "/api/queues/test/scratch", ""), `"status":204`, `"applied":1`)
	g.expectOutcome(g.as("root").Do("DELETE", "/api/queues/test/scratch", ""), `"status":404`, `"unapplied":1`)
	g.as("root").Header("Sec-Fetch-Site", "cross-site").Do("DELETE", "/api/vhosts/prod", "").Expect(403)
}

func TestLocationLeadsToTheBinding(t *testing.T) {
	g := startFilled(t, setup{})
	admin := g.as("root")
	for body, want := range map[string]string{
		`{}`:                      "scratch/~",
		`{"routing_key":"a.#"}`:   "scratch/a.%2523",
		`{"routing_key":"a b"}`:   "scratch/a%2Bb",
		`{"routing_key":"a+b~/"}`: "scratch/a%252Bb%257E%252F",
		`{"routing_key":"k","arguments":{"a":1}}`: "scratch/k~Ajat_Q",
	} {
		location := admin.Post("/api/bindings/test/e/amq.topic/q/scratch", body).Expect(201).Header.Get("Location")
		expectEqual(t, body, location, want)
		for _, method := range []struct {
			name   string
			status int
		}{{"GET", 200}, {"DELETE", 204}, {"DELETE", 404}} {
			admin.Do(method.name, "/api/bindings/test/e/amq.topic/q/"+location, "").Expect(method.status)
		}
	}
}

func TestPatternsBindWrites(t *testing.T) {
	g := startFilled(t, setup{users: user("app", `"management"`, entry("prod", `configure = "^(?!payroll)(app|tmp)\\.", write = "app\\.|events", read = "^app\\.|events"`))})
	spillingTo := func(argument, exchange string) string {
		return `{"durable":true,"arguments":{"` + argument + `":"` + exchange + `"}}`
	}
	g.run("app", []step{
		{"PUT", "/api/queues/prod/app.new", durable, 201, ""},
		{"PUT", "/api/queues/prod/other", durable, 401, accessRefused},
		{"PUT", "/api/queues/prod/app.dl", spillingTo("x-dead-letter-exchange", "events"), 201, ""},
		{"PUT", "/api/queues/prod/app.dl2", spillingTo("x-dead-letter-exchange", "archive"), 401, accessRefused},
		{"PUT", "/api/queues/prod/app.dl3", spillingTo("x-dead-letter-exchange", ""), 401, accessRefused},
		{"PUT", "/api/queues/prod/tmp.unreadable", spillingTo("x-dead-letter-exchange", "events"), 401, accessRefused},
		{"PUT", "/api/exchanges/prod/app.x", spillingTo("alternate-exchange", "events"), 201, ""},
		{"PUT", "/api/exchanges/prod/app.y", spillingTo("alternate-exchange", "archive"), 401, accessRefused},
		{"POST", "/api/bindings/prod/e/events/q/app.new", "", 201, ""},
		{"POST", "/api/bindings/prod/e/archive/q/app.new", "", 401, accessRefused},
		{"POST", "/api/bindings/prod/e/events/q/payroll.eu", "", 401, accessRefused},
		{"DELETE", "/api/bindings/prod/e/events/q/payroll.eu/pay", "", 401, accessRefused},
		{"DELETE", "/api/queues/prod/payroll.eu/contents", "", 401, accessRefused},
		{"DELETE", "/api/queues/prod/app.new/contents", "", 204, ""},
		{"DELETE", "/api/queues/prod/payroll.eu", "", 401, accessRefused},
		{"DELETE", "/api/queues/prod/app.new", "", 204, ""},
	})
	expectList(t, g.as("root"), "/api/queues/prod", "app.dl", "app.orders", "app.retry", "payroll.eu")
}

func TestEachWriterSeesItsOwnWriteAtOnce(t *testing.T) {
	g := startFilled(t, setup{users: alice, files: hidPayroll})
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := range 10 {
				name := fmt.Sprintf("w%d.%d", writer, i)
				_, putErr := g.as("alice").Try("PUT", "/api/queues/prod/"+name, durable)
				reply, err := g.as("alice").Try("GET", "/api/queues/prod", "")
				if err = cmp.Or(putErr, err); err != nil {
					t.Error(err)
				} else if !strings.Contains(reply.Body, `"`+name+`"`) || strings.Contains(reply.Body, "payroll") {
					t.Errorf("the list after declaring %s: %s", name, reply.Body)
				}
			}
		})
	}
	writers.Wait()
}

func TestRuleOnTheRoutingKeyBindsAnExchangeThatIsNotKnownYet(t *testing.T) {
	g := startFilled(t, setup{users: alice})
	g.save("custom.rego", "package mqgate.custom\n\ndeny contains \"too wide\" if input.routing_key == \"#\"\n")
	const target = "/api/bindings/test/e/brand-new/q/scratch"
	g.as("root").Do("POST", target, `{"routing_key":"#"}`).Expect(401, accessRefused)
	g.as("root").Do("POST", target, `{"routing_key":"a"}`).Expect(404)
}

func TestRuleOnTheRoutingKeyBindsImportsAndDeletions(t *testing.T) {
	g := startFilled(t, setup{users: alice})
	root := g.as("root")
	root.Do("POST", "/api/bindings/test/e/amq.topic/q/scratch", `{"routing_key":"old.#"}`).Expect(201)
	root.Do("POST", "/api/bindings/test/e/amq.direct/q/scratch", `{"routing_key":"old.#"}`).Expect(201)
	g.save("custom.rego", "package mqgate.custom\n\ndeny contains \"too wide\" if endswith(input.routing_key, \"#\")\n")
	for source, status := range map[string]int{"amq.topic": 401, "amq.direct": 204} {
		target := "/api/bindings/test/e/" + source + "/q/scratch/old.%2523"
		told := g.Run("explain", "--as", "user:root", "DELETE", target)
		// The command does not ask RabbitMQ for an exchange's type, and says so.
		presumed := strings.Contains(told.Stdout, "taken for a topic exchange")
		if refused := status == 401 || presumed; presumed != onRabbitMQ || strings.Contains(told.Stdout, "too wide") != refused || (told.Code == 0) == refused {
			t.Errorf("the listener answers %d for %s, and explain %+v", status, source, told)
		}
		root.Do("DELETE", target, "").Expect(status)
	}

	binding := func(source, key string) string {
		return fmt.Sprintf(`{"source":%q,"destination":"scratch","destination_type":"queue","routing_key":%q}`, source, key)
	}
	reply := root.Post("/api/definitions/test", `{"exchanges":[{"name":"news","type":"topic"},{"name":"plain","type":"direct"}],"bindings":[`+
		strings.Join([]string{binding("amq.topic", "a.#"), binding("news", "b.#"), binding("news", "narrow"), binding("plain", "c.#")}, ",")+`]}`)
	reply.Expect(400, `"applied":4,"unapplied":2`)
	if bound := root.Get("/api/queues/test/scratch/bindings").Expect(200, "old.#", "narrow", "c.#").Body; strings.Contains(bound, "a.#") || strings.Contains(bound, "b.#") {
		t.Errorf("got the bindings %s", bound)
	}
	g.Output("policy", "replay", "policies", "--since", "1h")
	if record := g.Output("audit", "query", "--json", "--id", reply.Header.Get("X-Decision-Id")); !strings.Contains(record, `"routing_key":"a.#"`) {
		t.Errorf("got the record %s", record)
	}
}
