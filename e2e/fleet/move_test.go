//go:build real

package fleet_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/internal/testgate"
)

func (f *fleet) refusesToMove(n node, cause string) {
	f.Helper()
	if result := n.Run("move-to-fleet"); result.Code != 2 || !strings.Contains(result.Stderr, cause) {
		f.Errorf("got %+v, want a refusal with %q", result, cause)
	}
}

func TestMovedDataAnswersTheSame(t *testing.T) {
	f := prepare(t, plans{"acme": "max_queues = 2\nmonthly_messages = 10"}, "")
	single, token := testgate.Start(t, f.config), f.token("acme")
	root(single).Post("/api/definitions", `{
		"vhosts": [{"name": "/", "metadata": {"description": "ours"}}, {"name": "prod"}],
		"exchanges": [{"vhost": "prod", "name": "events", "type": "topic", "durable": true}],
		"queues": [{"vhost": "prod", "name": "größe", "durable": true, "arguments": {"x-max-length": 5}}],
		"bindings": [{"vhost": "prod", "source": "events", "destination": "größe", "destination_type": "queue", "routing_key": "#"}]
	}`).Expect(204)
	f.wantStatus("a push", push(as("acme", single), "a", "a", "a", "b", "b", "b"), 201)
	single.Gateway.Bearer(token).Post("/auth/logout", "").Expect(200)
	topology := func(n node) string { return root(n).Get("/api/definitions").Expect(200).Body }
	before := topology(single)

	f.refusesToMove(single, "no [cluster]")
	single.Configure(f.config + f.cluster)
	f.refusesToMove(single, "stop the server")
	single.Stop()
	single.Configure(f.config)
	usage := f.run(single, "usage", "--by", "minute", "--json")

	single.Configure(f.config + f.cluster)
	for _, want := range []string{"revoked tokens 1, topology objects 5", "in the fleet already"} {
		if got := f.run(single, "move-to-fleet"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	single.Start()
	f.nodes = []node{single}
	for _, n := range f.grow(3).nodes {
		if diff := cmp.Diff([]string{before, usage}, []string{topology(n), f.run(n, "usage", "--by", "minute", "--json")}); diff != "" {
			t.Error(diff)
		}
		n.Gateway.Bearer(token).Get("/auth/me").Expect(401)
		f.wantStatus("a third queue", push(as("acme", n), "c"), 403)
		f.wantStatus("past the quota", push(as("acme", n), "a", "a", "a", "a", "a"), 403)
	}
	f.refusesToMove(f.nodes[1], "nothing to move")

	single.Stop()
	single.Configure(f.config)
	single.Start()
	root(single).Do(http.MethodPut, "/api/queues/prod/later", `{"durable":true}`).Expect(201)
	single.Stop()
	single.Configure(f.config + f.cluster)
	f.refusesToMove(single, "served alone since")
}
