package management_test

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// The sorts of route, which are the columns of the callers' table.
const (
	general = iota
	inVhost
	readsObject
	probesVhost
	writesObject
	administers
)

// request is one route, sent in a way that leaves the topology as it is.
type request struct {
	sort                 int
	method, target, body string
	// status is that of a caller whom the policy allows.
	status int
}

const (
	toQueue    = "/api/bindings/prod/e/events/q/app.orders"
	toExchange = "/api/bindings/prod/e/events/e/archive"
)

var requests = map[string]request{
	"GET /api/overview":                             {general, "GET", "/api/overview", "", 200},
	"GET /api/queues":                               {general, "GET", "/api/queues", "", 200},
	"GET /api/exchanges":                            {general, "GET", "/api/exchanges", "", 200},
	"GET /api/bindings":                             {general, "GET", "/api/bindings", "", 200},
	"GET /api/whoami":                               {general, "GET", "/api/whoami", "", 200},
	"GET /api/vhosts":                               {general, "GET", "/api/vhosts", "", 200},
	"GET /api/health/checks/alarms":                 {general, "GET", "/api/health/checks/alarms", "", 200},
	"GET /api/health/checks/local-alarms":           {general, "GET", "/api/health/checks/local-alarms", "", 200},
	"GET /api/health/checks/virtual-hosts":          {general, "GET", "/api/health/checks/virtual-hosts", "", 200},
	"GET /api/health/checks/is-in-service":          {general, "GET", "/api/health/checks/is-in-service", "", 200},
	"GET /api/health/checks/ready-to-serve-clients": {general, "GET", "/api/health/checks/ready-to-serve-clients", "", 200},

	"GET /api/queues/{vhost}":       {inVhost, "GET", "/api/queues/prod", "", 200},
	"GET /api/exchanges/{vhost}":    {inVhost, "GET", "/api/exchanges/prod", "", 200},
	"GET /api/bindings/{vhost}":     {inVhost, "GET", "/api/bindings/prod", "", 200},
	"GET /api/vhost-limits/{vhost}": {inVhost, "GET", "/api/vhost-limits/prod", "", 200},

	"GET /api/queues/{vhost}/{name}":                            {readsObject, "GET", "/api/queues/prod/app.orders", "", 200},
	"GET /api/queues/{vhost}/{name}/bindings":                   {readsObject, "GET", "/api/queues/prod/app.orders/bindings", "", 200},
	"GET /api/exchanges/{vhost}/{name}":                         {readsObject, "GET", "/api/exchanges/prod/events", "", 200},
	"GET /api/exchanges/{vhost}/{name}/bindings/source":         {readsObject, "GET", "/api/exchanges/prod/events/bindings/source", "", 200},
	"GET /api/exchanges/{vhost}/{name}/bindings/destination":    {readsObject, "GET", "/api/exchanges/prod/archive/bindings/destination", "", 200},
	"GET /api/bindings/{vhost}/e/{source}/q/{queue}":            {readsObject, "GET", toQueue, "", 200},
	"GET /api/bindings/{vhost}/e/{source}/e/{exchange}":         {readsObject, "GET", toExchange, "", 200},
	"GET /api/bindings/{vhost}/e/{source}/q/{queue}/{props}":    {readsObject, "GET", toQueue + "/orders.%2523", "", 200},
	"GET /api/bindings/{vhost}/e/{source}/e/{exchange}/{props}": {readsObject, "GET", toExchange + "/%2523", "", 200},

	"GET /api/aliveness-test/{vhost}": {probesVhost, "GET", "/api/aliveness-test/prod", "", 200},

	"PUT /api/queues/{vhost}/{name}":                               {writesObject, "PUT", "/api/queues/prod/app.retry", `{"durable":true}`, 204},
	"DELETE /api/queues/{vhost}/{name}":                            {writesObject, "DELETE", "/api/queues/prod/gone", "", 404},
	"DELETE /api/queues/{vhost}/{name}/contents":                   {writesObject, "DELETE", "/api/queues/prod/app.retry/contents", "", 204},
	"PUT /api/exchanges/{vhost}/{name}":                            {writesObject, "PUT", "/api/exchanges/prod/events", `{"type":"topic","durable":true}`, 204},
	"DELETE /api/exchanges/{vhost}/{name}":                         {writesObject, "DELETE", "/api/exchanges/prod/gone", "", 404},
	"POST /api/bindings/{vhost}/e/{source}/q/{queue}":              {writesObject, "POST", toQueue, `{"routing_key":"orders.#"}`, 201},
	"POST /api/bindings/{vhost}/e/{source}/e/{exchange}":           {writesObject, "POST", toExchange, `{"routing_key":"#"}`, 201},
	"DELETE /api/bindings/{vhost}/e/{source}/q/{queue}/{props}":    {writesObject, "DELETE", toQueue + "/gone", "", 404},
	"DELETE /api/bindings/{vhost}/e/{source}/e/{exchange}/{props}": {writesObject, "DELETE", toExchange + "/gone", "", 404},

	"GET /api/definitions":          {administers, "GET", "/api/definitions", "", 200},
	"POST /api/definitions":         {administers, "POST", "/api/definitions", topology, 204},
	"GET /api/definitions/{vhost}":  {administers, "GET", "/api/definitions/prod", "", 200},
	"POST /api/definitions/{vhost}": {administers, "POST", "/api/definitions/prod", `{"queues":[{"name":"app.retry"}]}`, 204},
	"GET /api/vhosts/{vhost}":       {administers, "GET", "/api/vhosts/prod", "", 200},
	"PUT /api/vhosts/{vhost}":       {administers, "PUT", "/api/vhosts/test", "", 204},
	"DELETE /api/vhosts/{vhost}":    {administers, "DELETE", "/api/vhosts/gone", "", 404},
}

// outcome is a refusal. The zero outcome is the request's own reply.
type outcome struct {
	status int
	body   string
}

var (
	ok       outcome
	noLogin  = outcome{401, ""}
	badLogin = outcome{401, notAuthorized}
	noTag    = outcome{401, `{"error":"not_authorised","reason":"Not management user"}`}
	notAdmin = outcome{401, `{"error":"not_authorised","reason":"Not administrator user"}`}
	refused  = outcome{401, accessRefused}
	noVhost  = outcome{404, vhostNotFound}
	noObject = outcome{404, objectNotFound}
)

type outcomes [administers + 1]outcome

func always(o outcome) outcomes { return outcomes{o, o, o, o, o, o} }

var (
	member   = outcomes{ok, ok, ok, ok, ok, notAdmin}
	outsider = outcomes{ok, noVhost, noVhost, noVhost, noVhost, notAdmin}

	callers = []struct {
		name, tags  string
		permissions []string
		want        outcomes
	}{
		{"untagged", ``, []string{entry("prod", anything)}, always(noTag)},
		{"own-tag", `"finance"`, []string{entry("prod", anything)}, always(noTag)},
		{"management", `"management"`, []string{entry("prod", anything)}, member},
		{"policymaker", `"policymaker"`, []string{entry("prod", anything)}, member},
		{"monitoring", `"monitoring"`, []string{entry("prod", anything)}, member},
		{"administrator", `"administrator"`, []string{entry("prod", anything)}, always(ok)},
		{"wildcard", `"management"`, []string{entry("", anything)}, member},
		{"empty-patterns", `"management"`, []string{entry("prod", `configure = "", write = "", read = ""`)}, outcomes{ok, ok, ok, ok, refused, notAdmin}},
		{"elsewhere", `"management"`, []string{entry("test", anything)}, outsider},
		{"monitoring-elsewhere", `"monitoring"`, []string{entry("test", anything)}, outsider},
		{"nowhere", `"management"`, []string{""}, outsider},
		{"administrator-elsewhere", `"administrator"`, []string{entry("test", anything)}, outcomes{ok, ok, ok, refused, refused, ok}},
		{"unscoped", `"management"`, nil, outcomes{ok, ok, noObject, ok, refused, notAdmin}},
		{"administrator-unscoped", `"administrator"`, nil, always(ok)},
	}
)

type caller struct {
	client testgate.Client
	want   outcomes
}

func TestEveryRouteAsEveryUser(t *testing.T) {
	var users string
	for _, c := range callers {
		users += user(c.name, c.tags, c.permissions...)
	}
	g := startFilled(t, setup{users: users})
	all := map[string]caller{
		"anonymous":      {g.Management, always(noLogin)},
		"wrong password": {g.Management.Basic("root", "wrong"), always(badLogin)},
	}
	for _, c := range callers {
		all[c.name] = caller{g.as(c.name), c.want}
	}
	g.sendEverything(all)
}

func TestEveryRouteWithAToken(t *testing.T) {
	g := start(t, setup{management: tokenSection})
	holder := g.Management.Basic("ignored", token(t, nil))
	holder.Post("/api/definitions", topology).Expect(204)
	g.sendEverything(map[string]caller{"token": {holder, always(ok)}, "no token": {g.as("root"), always(badLogin)}})
}

func TestEveryRouteWithoutAuthentication(t *testing.T) {
	g := start(t, setup{management: "authentication = false"})
	g.as("anyone").Post("/api/definitions", topology).Expect(204)
	g.sendEverything(map[string]caller{"open": {g.as("anyone"), always(ok)}, "anonymous": {g.Management, always(noLogin)}})
}

// sendEverything checks the table under the shipped policy. It then replaces
// only Rego, to allow everything and to refuse everything, so each outcome is
// seen to change: none is restated in Go.
func (g *gate) sendEverything(all map[string]caller) {
	g.t.Helper()
	const head = "package mqgate.management\n\nexposed := true\n\nverdict := "
	for _, policy := range []struct {
		name, rego string
		outcome    outcome
	}{
		{name: "shipped"},
		{"allowing", head + `{"allow": true, "reasons": {"test"}, "subjects": {"tag:administrator"}}`, ok},
		{"refusing", head + `{"allow": false, "reasons": {"test"}, "refusal": "method_not_allowed"}`, outcome{405, ""}},
	} {
		if policy.rego != "" {
			g.save("management.rego", policy.rego)
		}
		for name, c := range all {
			if policy.rego != "" {
				c.want = always(policy.outcome)
			}
			for _, r := range requests {
				reply, want := c.client.Do(r.method, r.target, r.body), c.want[r.sort]
				served := want == ok && reply.Status == r.status && (r.status != 404 || reply.Body == objectNotFound)
				if !served && (outcome{reply.Status, reply.Body}) != want {
					g.t.Errorf("%s policy, %s, %s %s: got %d %s, want %v", policy.name, name, r.method, r.target, reply.Status, strings.TrimSpace(reply.Body), want)
				}
			}
		}
	}
}
