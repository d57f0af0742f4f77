// Package enforce_test asks the real binary for decisions, as other programs and proxies do.
package enforce_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	brokerToken = "the-cells-own-token"
	tokenSecret = "0123456789abcdef0123456789abcdef"
	password    = "wonderland"
)

var enforcerLogin = testgate.Basic(testgate.AdminName, testgate.AdminPassword)

const settings = `
policy_dir = "policies"
users = [
	{name = "root", password = "wonderland", tags = ["administrator"]},
	{name = "carol", password = "wonderland", tags = ["administrator"]},
	{name = "alice", password = "wonderland", tags = ["management"], permissions = [{vhost = "prod", configure = '^app\.', write = '^app\.', read = ".*"}]},
	{name = "bob", password = "wonderland", tags = ["management"], permissions = [{vhost = "prod", read = ".*"}]},
	{name = "service", password = "wonderland", permissions = [{vhost = "prod", read = '^app\.'}]},
]
[[admin.users]]
name = "viewer"
password = "wonderland"
tags = ["auditor", "administrator"]
[management]
enable = true
api = "extended"
[gateway]
enable = true
upstream = %q
upstream_token = %q
operator_enabled = true
[gateway.token]
issuer = "https://id.example.com"
audience = "gateway"
secret = %q
[plans.pro]
features = ["streams", "traces"]
[plans.basic]
[plans.slow]
requests_per_second = 0.001
request_burst = 2
[plans.spent]
monthly_messages = 1
`

const grants = `
p, key:narrow, tenant:acme, queue:*.audit, *, deny
p, user:bob, vhost:prod, queue:payroll.*, read, deny
p, user:carol, vhost:fin*, queue:payroll.*, read, deny
`

const rules = `package mqgate.custom

deny contains "that network is shut out" if startswith(input.client_ip, "203.0.113.")
`

var tenants = []struct{ name, plan, status string }{
	{"acme", "pro", "active"}, {"basic", "basic", "active"}, {"late", "pro", "push_blocked"},
	{"gone", "pro", "suspended"}, {"slow", "slow", "active"}, {"spent", "spent", "active"},
}

func tenantID(name string) string {
	hash := testgate.KeyHash(name)
	return hash[:8] + "-0000-4000-8000-" + hash[8:20]
}

const allScopes = `["produce", "consume", "admin", "read"]`

var keys = []struct{ name, tenant, scopes string }{
	{"full", "acme", allScopes}, {"narrow", "acme", allScopes}, {"expired", "acme", allScopes},
	{"producer", "acme", `["produce"]`}, {"consumer", "acme", `["consume"]`}, {"reader", "acme", `["read"]`}, {"admin", "acme", `["admin"]`},
	{"basic", "basic", allScopes}, {"late", "late", allScopes}, {"gone", "gone", allScopes},
	{"slow", "slow", allScopes}, {"spent", "spent", allScopes}, {"operator", "", `["operator"]`},
}

func secret(key string) string { return "qk_test_" + testgate.KeyHash(key)[:43] }

// world is an mqgate with callers of every kind, and a stand-in for its broker.
type world struct {
	*testgate.Gate
	broker   *standin.Broker
	enforcer testgate.Client
}

func start(t *testing.T) *world {
	t.Helper()
	broker := testgate.StartQueen(t)
	config := fmt.Sprintf(settings, broker.URL, brokerToken, tokenSecret)
	for _, tenant := range tenants {
		config += fmt.Sprintf("[[tenants]]\nname = %q\nid = %q\nplan = %q\nstatus = %q\n", tenant.name, tenantID(tenant.name), tenant.plan, tenant.status)
	}
	for _, key := range keys {
		config += fmt.Sprintf("[[keys]]\nname = %q\nscopes = %s\nsha256 = %q\n", key.name, key.scopes, testgate.KeyHash(secret(key.name)))
		if key.tenant != "" {
			config += fmt.Sprintf("tenant = %q\n", key.tenant)
		}
		if key.name == "expired" {
			config += "expires = 2020-01-01T00:00:00Z\n"
		}
	}
	policy := testgate.Policy(t)
	policy["policies/grants.csv"] += grants
	policy["policies/custom.rego"] = rules
	gate := testgate.Start(t, config, policy)
	return &world{gate, broker, gate.Admin.Header("Authorization", enforcerLogin)}
}

type route struct{ Method, Pattern, Class, Endpoint string }

// routes returns a surface's table without the catch-alls.
func routes(t *testing.T, gate *testgate.Gate, surface string) (listed []route) {
	t.Helper()
	var all []route
	testgate.Check(t, json.Unmarshal([]byte(gate.Run("routes", "--json", "--surface", surface).Stdout), &all))
	for _, r := range all {
		if r.Method != "*" && !strings.HasSuffix(r.Pattern, "*") {
			listed = append(listed, r)
		}
	}
	return listed
}

// wantNoFlips holds the records to what the policy tools make of them.
func (w *world) wantNoFlips(t *testing.T) {
	t.Helper()
	if got := w.Run("policy", "replay", "policies"); got.Code != 0 {
		t.Errorf("replaying under the same policy: %+v", got)
	}
}
