package analysis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

var (
	vhosts = []string{"prod", "test"}
	queues = []string{"a", "ab", "b.a", "7"}
)

// world is a running gate whose policies, grants and callers are random.
type world struct {
	*testgate.Gate
	*rand.Rand
	upstream string
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func newWorld(t *testing.T, seed uint64) *world {
	broker := testgate.StartQueen(t)
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), upstream: broker.URL}
	w.Gate = testgate.Start(t, w.config(), testgate.Policy(t), testgate.PolicyIn(t, "candidate"))
	for _, vhost := range vhosts {
		as(w.Gate, "root").Do("PUT", "/api/vhosts/"+vhost, "{}").Expect(201)
		for _, queue := range queues {
			as(w.Gate, "root").Do("PUT", "/api/queues/"+vhost+"/"+queue, `{"durable": true}`).Expect(201)
		}
	}
	return w
}

const callers = 3

func (w *world) config() string {
	config := ownPolicy + fmt.Sprintf(`
management = { enable = true, api = "extended" }
gateway = { enable = true, upstream = %q }
plans.pro = {}
tenants = [
  { name = "t0", plan = "pro", id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f10" },
  { name = "t1", plan = "pro", id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11", status = %q },
]
[[users]]
name = "root"
password = %q
tags = ["administrator"]
`, w.upstream, pick(w, "active", "push_blocked"), password)
	for i := range callers {
		config += fmt.Sprintf("[[users]]\nname = \"u%d\"\npassword = %q\ntags = [%q, %q]\n", i, password,
			pick(w, "management", "management", "monitoring", "administrator", "none"), pick(w, "finance", "ops"))
		if w.IntN(4) > 0 {
			config += fmt.Sprintf("permissions = [{ vhost = %q, configure = %q, write = \".*\", read = %q }]\n",
				pick(w, "prod", "test", ""), pick(w, ".*", "^a"), pick(w, ".*", "b"))
		}
		config += fmt.Sprintf("[[keys]]\nname = \"k%d\"\ntenant = \"t%d\"\nsha256 = %q\nscopes = [%s]\n", i, i%2,
			testgate.KeyHash(fmt.Sprint("qk_k", i)), pick(w, `"produce", "consume", "read"`, `"consume", "admin"`, `"produce", "read"`))
	}
	return config
}

func (w *world) writePolicy(dir string) {
	names := []string{`startswith(input.resource.name, "a")`, `input.resource.name == "b.a"`, `to_number(input.resource.name) > 3`, `not input.resource; input.surface != "admin"`}
	others := []string{
		`not "finance" in input.principal.tags`, `endswith(input.principal.name, "1")`, `input.action != "read"`, `input.vhost == "test"`,
		`input.tenant.name == "t0"`, `input.route.method == "GET"`, `input.client_ip == "127.0.0.1"`,
	}
	rules := "package mqgate.custom\n"
	for i := range 1 + w.IntN(2) {
		rules += fmt.Sprintf("\ndeny contains \"rule %d\" if {\n\t%s\n\t%s\n}\n", i, pick(w, others...), pick(w, names...))
	}
	grants := "p, member, *, " + pick(w, "*", "*", "queue:*a*") + ", *, allow\n"
	subjects := []string{"user:u0", "user:u1", "key:k0", "key:k2", "tag:finance", "role:a"}
	for range 8 {
		grants += fmt.Sprintf("p, %s, %s, queue:%s, %s, %s\n", pick(w, subjects...), pick(w, "*", "vhost:prod", "tenant:t0"),
			pick(w, "*", "a*", "*a", "7"), pick(w, "read", "write", "configure", "*"), pick(w, "allow", "deny"))
	}
	w.Write(dir+"/custom.rego", rules)
	w.Write(dir+"/grants.csv", grants+"g, "+pick(w, subjects[:5]...)+", role:a\n")
}

// request is one that can be sent any number of times with the same effect.
type request struct {
	principal, scope string
	// route is a method and a pattern. action is "" for a list, and queue where none is named.
	route, action, queue string
}

func everyRequest() (requests []request) {
	add := func(principal, scope string, routes map[string]string) {
		for route, action := range routes {
			if action == "" {
				requests = append(requests, request{principal, scope, route, "", ""})
				continue
			}
			for _, queue := range queues {
				requests = append(requests, request{principal, scope, route, action, queue})
			}
		}
	}
	for i := range callers {
		for _, vhost := range vhosts {
			add(fmt.Sprint("user:u", i), "vhost:"+vhost, map[string]string{
				"GET /api/queues/{vhost}": "", "GET /api/queues/{vhost}/{name}": "read",
				"DELETE /api/queues/{vhost}/{name}/contents": "read", "PUT /api/queues/{vhost}/{name}": "configure",
			})
		}
		add(fmt.Sprint("key:k", i), fmt.Sprint("tenant:t", i%2), map[string]string{
			"GET /api/v1/pop/queue/{queue}": "read", "POST /api/v1/push": "write", "GET /api/v1/dlq": "read", "GET /api/v1/resources/overview": "",
		})
	}
	slices.SortFunc(requests, func(a, b request) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return requests
}

func (r request) line() (method, target string) {
	method, target, _ = strings.Cut(strings.NewReplacer(
		"{vhost}", strings.TrimPrefix(r.scope, "vhost:"), "{name}", r.queue, "{queue}", r.queue, "/dlq", "/dlq?queue="+r.queue,
	).Replace(r.route), " ")
	return method, target
}

// answer is what a listener said.
type answer struct {
	id      string
	status  int
	allowed bool
	rows    []string
}

func (w *world) send(r request) answer {
	kind, name, _ := strings.Cut(r.principal, ":")
	client := as(w.Gate, name)
	if kind == "key" {
		client = w.Gateway.Bearer("qk_" + name)
	}
	method, target := r.line()
	reply := client.Do(method, target, map[string]string{"PUT": `{"durable": true}`, "POST": `{"items": [{"queue": "` + r.queue + `", "payload": 1}]}`}[method])
	a := answer{id: reply.Header.Get("X-Decision-Id"), status: reply.Status, allowed: reply.Status < 300}
	if a.allowed && r.isList() {
		var rows []struct{ Name string }
		reply.JSON(&rows)
		for _, row := range rows {
			a.rows = append(a.rows, row.Name)
		}
	}
	return a
}

func (r request) isList() bool { return r.route == "GET /api/queues/{vhost}" }

func (w *world) observe() map[request]answer {
	answers := map[request]answer{}
	for _, r := range everyRequest() {
		answers[r] = w.send(r)
	}
	return answers
}
