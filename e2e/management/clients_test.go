package management_test

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/mqgate/mqgate/internal/testgate"
)

func (g *gate) rabbitHole(name string) *rabbithole.Client {
	g.t.Helper()
	return testgate.Must(rabbithole.NewClient(g.Management.URL(), name, password))(g.t)
}

// changed checks a write of rabbit-hole's, and returns the reply's header.
func changed(response *http.Response, err error) func(*testing.T, int) http.Header {
	return func(t *testing.T, status int) http.Header {
		t.Helper()
		defer testgate.Must(response, err)(t).Body.Close()
		expectEqual(t, response.Request.Method+" "+response.Request.URL.Opaque, response.StatusCode, status)
		return response.Header
	}
}

func expectGone(t *testing.T, err error) {
	t.Helper()
	if reply, _ := errors.AsType[rabbithole.ErrorResponse](err); reply.StatusCode != 404 {
		t.Errorf("got %v, want a 404", err)
	}
}

func TestRabbitHoleReadsTheCoreAPI(t *testing.T) {
	g := startFilled(t, setup{api: "core", users: alice, files: hidPayroll})
	client := g.rabbitHole("alice")

	overview := testgate.Must(client.Overview())(t)
	expectEqual(t, "version", overview.RabbitMQVersion, "4.3.4")
	expectEqual(t, "queues in the overview", overview.ObjectTotals.Queues, 2)
	expectEqual(t, "queues", len(testgate.Must(client.ListQueues())(t)), 2)
	expectEqual(t, "an argument", testgate.Must(client.GetQueue("prod", "app.orders"))(t).Arguments["x-message-ttl"], any(60000.0))
	expectEqual(t, "exchanges", len(testgate.Must(client.ListExchangesIn("prod"))(t)), 9)
	expectEqual(t, "type", testgate.Must(client.GetExchange("prod", "events"))(t).Type, "topic")
	expectEqual(t, "bindings", len(testgate.Must(client.ListBindings())(t)), 5)
	expectEqual(t, "bindings of a queue", len(testgate.Must(client.ListQueueBindings("prod", "app.orders"))(t)), 3)
	_, err := client.GetQueue("prod", "payroll.eu")
	expectGone(t, err)

	admin := g.rabbitHole("root")
	definitions := testgate.Must(admin.ListDefinitions())(t)
	expectEqual(t, "exported queues", len(*definitions.Queues), 4)
	expectEqual(t, "exported bindings", len(*definitions.Bindings), 5)
	expectEqual(t, "exported users", len(*definitions.Users), 2)
	definitions.Permissions = nil                         // the type of rabbit-hole drops their user and vhost
	changed(admin.UploadDefinitions(definitions))(t, 204) //nolint:bodyclose // changed closes it
}

// The Terraform provider makes these calls, through rabbit-hole, to create,
// read and delete a vhost, an exchange, a queue and their bindings.
//
//nolint:bodyclose // changed closes each body
func TestTerraformProvidersCalls(t *testing.T) {
	g := start(t, setup{users: root})
	client := g.rabbitHole("root")
	const vhost = "team/a"

	changed(client.PutVhost(vhost, rabbithole.VhostSettings{Description: "managed", DefaultQueueType: "classic"}))(t, 201)
	expectEqual(t, "description", testgate.Must(client.GetVhost(vhost))(t).Description, "managed")
	expectEqual(t, "limits", len(testgate.Must(client.GetVhostLimits(vhost))(t)), 0)

	changed(client.DeclareExchange(vhost, "by header", rabbithole.ExchangeSettings{Type: "headers", Durable: true}))(t, 201)
	expectEqual(t, "type", testgate.Must(client.GetExchange(vhost, "by header"))(t).Type, "headers")
	changed(client.DeclareQueue(vhost, "jobs", rabbithole.QueueSettings{Durable: true, Arguments: map[string]any{"x-max-length": 10}}))(t, 201)
	expectEqual(t, "an argument", testgate.Must(client.GetQueue(vhost, "jobs"))(t).Arguments["x-max-length"], any(10.0))

	for _, arguments := range []map[string]any{nil, {"x-match": "all", "level": 3}, {"ratio": 0.5, "list": []int{-1}}} {
		binding := rabbithole.BindingInfo{Source: "by header", Destination: "jobs", DestinationType: "queue", RoutingKey: "a b.#", Arguments: arguments}
		location := changed(client.DeclareBinding(vhost, binding))(t, 201).Get("Location")
		binding.PropertiesKey = testgate.Must(url.PathUnescape(path.Base(location)))(t)
		listed := func() bool {
			return slices.ContainsFunc(testgate.Must(client.ListQueueBindingsBetween(vhost, "by header", "jobs"))(t), func(found rabbithole.BindingInfo) bool {
				return found.PropertiesKey == binding.PropertiesKey
			})
		}
		expectEqual(t, location+" is listed", listed(), true)
		changed(client.DeleteBinding(vhost, binding))(t, 204)
		expectEqual(t, location+" is still listed", listed(), false)
	}

	changed(client.DeleteQueue(vhost, "jobs"))(t, 204)
	_, err := client.GetQueue(vhost, "jobs")
	expectGone(t, err)
	changed(client.DeleteExchange(vhost, "by header"))(t, 204)
	changed(client.DeleteVhost(vhost))(t, 204)
	_, err = client.GetVhost(vhost)
	expectGone(t, err)
}
