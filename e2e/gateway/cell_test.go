// Package gateway_test drives the tenant gateway through the real binary, with
// the stand-in for Queen behind it.
package gateway_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

const tokenSecret = "the gateway's tokens are signed with this"

func key(name string) string { return "qk_test_" + name }

// Each tenant has a key of its own name, with all four scopes.
var (
	acme     = key("acme")
	globex   = key("globex")
	operator = key("operator")
)

func tenantID(name string) string {
	if name == "" {
		return ""
	}
	return uuid.NewSHA1(uuid.Nil, []byte(name)).String()
}

func keyEntry(name, settings string) string {
	return fmt.Sprintf("[[keys]]\nname = %q\nsha256 = %q\n%s\n", name, testgate.KeyHash(key(name)), settings)
}

func tenantKeyEntry(name, tenant, scopes string) string {
	return keyEntry(name, fmt.Sprintf("tenant = %q\nscopes = [%s]", tenant, scopes))
}

func tenantEntry(name, status, plan string) string {
	return fmt.Sprintf("[[tenants]]\nname = %q\nstatus = %q\nplan = %q\nid = %q\n", name, status, plan, tenantID(name)) +
		tenantKeyEntry(name, name, `"produce", "consume", "admin", "read"`)
}

// setup is what a test adds to the usual configuration.
type setup struct {
	gateway  string // settings of [gateway]
	limits   string // settings of the plan that all tenants but "basic" are on
	sections string
	grants   string            // lines added to the shipped ones
	policy   map[string]string // files added to the shipped ones, or replacing them
	env      []string
}

func (s setup) config(upstream string) string {
	return fmt.Sprintf(`policy_dir = "policies"
[gateway]
enable = true
upstream = %q
operators = ["on-call"]
%s
[gateway.token]
issuer = "tests"
audience = "gateway"
secret = %q
[plans.basic]
features = []
[plans.pro]
features = ["streams", "traces"]
%s
%s
`, upstream, s.gateway, tokenSecret, s.limits, s.sections) +
		tenantEntry("acme", "active", "pro") +
		tenantEntry("globex", "active", "pro") +
		tenantEntry("basic", "active", "basic") +
		tenantEntry("held", "push_blocked", "pro") +
		tenantEntry("frozen", "suspended", "pro") +
		tenantKeyEntry("acme-produce", "acme", `"produce"`) +
		tenantKeyEntry("acme-consume", "acme", `"consume"`) +
		tenantKeyEntry("acme-admin", "acme", `"admin"`) +
		tenantKeyEntry("acme-read", "acme", `"read"`) +
		tenantKeyEntry("basic-read", "basic", `"read"`) +
		tenantKeyEntry("expired", "frozen", `"read"`) + "expires = 2020-01-01T00:00:00Z\n" +
		keyEntry("operator", `scopes = ["operator"]`)
}

// cell is a gateway with its broker.
type cell struct {
	*testing.T

	broker *standin.Broker
	gate   *testgate.Gate
	config string
}

// start also makes the test parallel.
func start(t *testing.T, s setup) *cell {
	t.Helper()
	t.Parallel()
	c := &cell{T: t}
	c.startBroker(testgate.FreeAddress(t))
	c.config = s.config(c.broker.URL)

	files := testgate.BarePolicy(t)
	files["policies/grants.csv"] += s.grants + "\n"
	for name, content := range s.policy {
		files["policies/"+name] = content
	}
	c.gate = testgate.New(t, c.config, files)
	c.gate.Env = s.env
	c.gate.Start()
	return c
}

func (c *cell) startBroker(address string) {
	c.Helper()
	// A process that another test is forking can hold a closed socket for a moment.
	c.eventually(address+" is free", func() bool {
		var err error
		c.broker, err = standin.Start(address)
		return err == nil
	})
	c.Cleanup(c.broker.Close)
	c.broker.Record()
}

// replaceBroker puts an empty one in the old one's place.
func (c *cell) replaceBroker() {
	c.Helper()
	c.broker.Close()
	c.startBroker(strings.TrimPrefix(c.broker.URL, "http://"))
}

// reconfigure saves a change, which the gateway notices in its own time.
func (c *cell) reconfigure(before, after string) {
	c.Helper()
	if !strings.Contains(c.config, before) {
		c.Fatalf("the configuration has no %q", before)
	}
	c.config = strings.Replace(c.config, before, after, 1)
	c.gate.Configure(c.config)
}

type claims = testgate.Claims

func (c *cell) token(own claims) string {
	c.Helper()
	all := claims{"iss": "tests", "aud": "gateway", "jti": uuid.NewString()}
	maps.Copy(all, own)
	return testgate.Token(c, tokenSecret, all)
}

func (c *cell) eventually(what string, holds func() bool) {
	c.Helper()
	testgate.Eventually(c, what, holds)
}

// records returns the audit log by id.
func (c *cell) records() map[string]testgate.Record {
	c.Helper()
	byID := map[string]testgate.Record{}
	for _, record := range c.gate.Records() {
		byID[record.ID] = record
	}
	return byID
}

type counts struct {
	Requests int `json:"requests"`
	Messages int `json:"messages"`
	BytesIn  int `json:"bytes_in"`
	BytesOut int `json:"bytes_out"`
}

func (c counts) plus(more counts) counts {
	return counts{c.Requests + more.Requests, c.Messages + more.Messages, c.BytesIn + more.BytesIn, c.BytesOut + more.BytesOut}
}

// usage sums the stored minutes by tenant and class, as in "acme produce".
func (c *cell) usage() map[string]counts {
	c.Helper()
	var rows []struct {
		counts

		Tenant, Class string
	}
	if err := json.Unmarshal([]byte(c.gate.Output("usage", "--by", "minute", "--json")), &rows); err != nil {
		c.Fatal(err)
	}
	sums := map[string]counts{}
	for _, row := range rows {
		sums[row.Tenant+" "+row.Class] = sums[row.Tenant+" "+row.Class].plus(row.counts)
	}
	return sums
}
