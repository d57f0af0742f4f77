package management_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestParametersAreDecodedOnce(t *testing.T) {
	g := start(t, setup{api: "core", users: root})
	admin := g.as("root")
	admin.Post("/api/definitions", `{"vhosts":[{"name":"/x"}],"queues":[
		{"vhost":"/x","name":"a b"},{"vhost":"/x","name":"a+b"},{"vhost":"/x","name":"a%2Bb"},{"vhost":"/x","name":"ü/队列"}]}`).Expect(204)
	for target, name := range map[string]string{
		"/api/queues/%2Fx/a%20b":                       "a b",
		"/api/queues/%2Fx/a+b":                         "a+b",
		"/api/queues/%2fx/a%2Bb/":                      "a+b",
		"/api/queues/%2Fx/a%252Bb":                     "a%2Bb",
		"/api/queues/%2Fx/%C3%BC%2F%E9%98%9F%E5%88%97": "ü/队列",
		"/api/%71ueues/other/%2E%2E/./%2Fx/a+b":        "a+b",
		"/api/exchanges/%2Fx/amq.default":              "",
		"/api/exchanges/%2Fx//":                        "",
	} {
		admin.Get(target).Expect(200, `"name":`+strconv.Quote(name))
	}
	for _, target := range []string{"/api/queues/%252Fx", "/api/queues//", "/api/queues/%2Fx//bindings", "//api/overview", "/api/overview//", "/api/queues/%FF"} {
		admin.Get(target).Expect(404, objectNotFound)
	}
	admin.Dial().Send("GET /api/queues/%zz HTTP/1.1\r\nHost: h\r\n\r\n").Reply().Expect(400)
}

func TestPathAndMethodComeBeforeTheLogin(t *testing.T) {
	g := startFilled(t, setup{api: "core"})
	for _, target := range []string{"/", "/index.html", "/api", "/api/connections", "/api/channels", "/api/nodes", "/api/vhosts", "/api/whoami", "/api/health/checks/alarms", "/api/definitions/prod"} {
		for _, method := range []string{"GET", "POST"} {
			g.Management.Do(method, target, "").Expect(404, objectNotFound)
			g.as("root").Do(method, target, "").Expect(404, objectNotFound)
		}
	}
	expectAllow := func(target, want string) {
		t.Helper()
		for method, status := range map[string]int{"PATCH": 405, "OPTIONS": 200} {
			reply := g.Management.Do(method, target, "").Expect(status)
			expectEqual(t, method+" "+target, reply.Header.Get("Allow")+"|"+reply.Body, want+"|")
		}
	}
	expectAllow("/api/queues/prod/app.orders", "HEAD, GET, OPTIONS")
	expectAllow("/api/definitions", "HEAD, GET, POST, OPTIONS")
	g.as("root").Do("DELETE", "/api/queues/prod/app.orders", "").Expect(405)

	g.restartWith(setup{users: root})
	expectAllow("/api/queues/prod/app.orders", "HEAD, GET, PUT, DELETE, OPTIONS")
	expectAllow("/api/queues/prod/app.orders/contents", "DELETE, OPTIONS")
}

func TestHeadIsGetWithoutTheBody(t *testing.T) {
	g := startFilled(t, setup{api: "core"})
	g.Management.Do("HEAD", "/api/overview", "").Expect(401)
	for _, target := range []string{"/api/exchanges/prod", "/api/exchanges/prod/missing"} {
		get := g.as("root").Get(target)
		head := g.as("root").Do("HEAD", target, "").Expect(get.Status)
		expectEqual(t, "length", head.Header.Get("Content-Length"), strconv.Itoa(len(get.Body)))
	}
}

func TestCoreListsComeInFull(t *testing.T) {
	g := startFilled(t, setup{api: "core"})
	client := g.as("root").Header("x-vhost", "test").Header("Accept", "application/bert, application/json;q=0.1")
	expectList(t, client, "/api/queues?page=2&page_size=1&columns=vhost&sort_reverse=true", "app.orders", "app.retry", "payroll.eu", "scratch")
	g.as("root").Header("Accept", "text/html").Get("/api/queues").Expect(406)

	for _, binding := range list(client, toQueue) {
		if binding.PropertiesKey != nil {
			expectEqual(t, "the only properties key", *binding.PropertiesKey, "orders.%23")
		}
	}
	client.Get(toQueue).Expect(200, `"properties_key":"orders.%23"`, `"arguments":{"a":1}`)
	client.Get("/api/bindings/prod/e/payroll.runs/q/app.retry").Expect(200, `"properties_key":"~"`)
}

func TestWhatEveryVhostHas(t *testing.T) {
	g := startFilled(t, setup{api: "core"})
	admin := g.as("root")
	builtIn := []string{"", "amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.rabbitmq.trace", "amq.topic"}
	expectList(t, admin, "/api/exchanges/test", builtIn...)
	expectList(t, admin, "/api/exchanges/%2F", slices.Insert(builtIn, 5, "amq.rabbitmq.log")...)
	admin.Get("/api/queues/test/scratch/bindings").Expect(200, `"source":""`, `"routing_key":"scratch"`)

	overview := admin.Get("/api/overview").Expect(200, `"product_name":"mqgate"`, `"rabbitmq_version":"4.3.4"`, `"management_version":"4.3.4"`)
	for _, unknown := range []string{"message_stats", `"node"`, "memory", "_details"} {
		if body := overview.Body + admin.Get("/api/queues").Body; strings.Contains(body, unknown) {
			t.Errorf("%s is reported, though it is not known", unknown)
		}
	}
	testgate.Eventually(t, "the queue has its counts", func() bool {
		return strings.Contains(admin.Get("/api/queues/test/scratch").Body, `"messages":0,"messages_ready":0,"messages_unacknowledged":0`)
	})

	expectEqual(t, "aliveness", admin.Get("/api/aliveness-test/test").Expect(200).Body, `{"status":"ok"}`)
	expectList(t, admin, "/api/queues/test", "scratch")
	admin.Get("/api/aliveness-test/missing").Expect(404, objectNotFound)
}

type page struct {
	Items     []row
	Page      int
	PageCount int `json:"page_count"`
	Filtered  int `json:"filtered_count"`
	Total     int `json:"total_count"`
}

func TestPagesCoverOnlyWhatTheCallerSees(t *testing.T) {
	g := startFilled(t, setup{users: user("alice", `"management"`, entry("", anything)), files: testgate.Files{"policies/payroll.rego": payrollRule}})
	g.as("root").Post("/api/definitions", `{"queues":[{"vhost":"test","name":"app.orders"}]}`).Expect(204)
	alice := g.as("alice")
	for query, want := range map[string]string{
		"page=1":                              "app.orders app.retry|1 of 1|2 of 2",
		"page=2&page_size=1":                  "app.retry|2 of 2|2 of 2",
		"page=1&name=RETRY":                   "app.retry|1 of 1|1 of 2",
		"page=1&name=payroll":                 "|1 of 0|0 of 2",
		"page=1&sort=name&sort_reverse=true":  "app.retry app.orders|1 of 1|2 of 2",
		"page=1&sort=arguments.x-message-ttl": "app.retry app.orders|1 of 1|2 of 2",
		"page=1&use_regex=true&pagination=false&name=%5EAPP.o": "app.orders|1 of 1|1 of 2",
		"page=1&use_regex=true&name=%5E((%3F!orders).)*%24":    "app.retry|1 of 1|1 of 2",
	} {
		var p page
		alice.Get("/api/queues/prod?" + query).Expect(200).JSON(&p)
		expectEqual(t, query, fmt.Sprintf("%s|%d of %d|%d of %d", strings.Join(names(p.Items), " "), p.Page, p.PageCount, p.Filtered, p.Total), want)
	}
	for query, want := range map[string]string{
		"page=3&page_size=1":             "page_out_of_range",
		"page=9223372036854775807":       "page_out_of_range",
		"page=0":                         "invalid_pagination_parameters",
		"page=1&page_size=501":           "invalid_pagination_parameters",
		"page=x":                         "bad_request",
		"page=1&use_regex=true&name=%28": "bad_request",
	} {
		alice.Get("/api/queues/prod?"+query).Expect(400, want)
	}
	expectEqual(t, "columns", alice.Get("/api/queues/prod?columns=name,nothing").Body, `[{"name":"app.orders"},{"name":"app.retry"}]`)
	expectEqual(t, "columns", alice.Get("/api/overview?columns=product_name").Body, `{"product_name":"mqgate"}`)
}
