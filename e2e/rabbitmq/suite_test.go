// Package rabbitmq_test puts the real binary in front of RabbitMQ. The tests
// without the tag `real` play the broker's part themselves.
package rabbitmq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	password = "p@ss & wörd+1"
	anything = `configure = ".*", write = ".*", read = ".*"`

	enforcerName, enforcerPassword = "rabbitmq", "the-enforcers-password"

	denyPayroll = "p, user:alice, vhost:prod, queue:payroll.*, read, deny"
)

// user writes a [[users]] entry.
func user(name, tags string, permissions ...string) string {
	return fmt.Sprintf("[[users]]\nname = %q\npassword = %q\ntags = [%s]\npermissions = [%s]\n", name, password, tags, strings.Join(permissions, ", "))
}

func entry(vhost, patterns string) string { return fmt.Sprintf("{ vhost = %q, %s }", vhost, patterns) }

var (
	root  = user("root", `"administrator"`, entry("", anything))
	alice = user("alice", `"management"`, entry("prod", anything))
	bob   = user("bob", `"management"`, entry("prod", anything))
)

func withNewPassword(user string) string { return strings.Replace(user, password, "another", 1) }

// rule is a file of custom rules with one for each body.
func rule(bodies ...string) string {
	file := "package mqgate.custom\n"
	for i, body := range bodies {
		file += fmt.Sprintf("\ndeny contains \"rule %d\" if {\n%s\n}\n", i, body)
	}
	return file
}

// payrollOnlyFrom is a rule on both the name and the address.
func payrollOnlyFrom(network string) string {
	return rule(fmt.Sprintf("startswith(input.resource.name, \"payroll.\")\nnot net.cidr_contains(%q, input.client_ip)", network))
}

type gate struct {
	*testgate.Gate
	t *testing.T
	// sections are the configuration but for its users.
	sections string
}

// prepare sets up a gate on the shipped policy, with the broker's login on the admin listener.
func prepare(t *testing.T, adminAddress, sections, users string) *gate {
	t.Helper()
	policy := testgate.BarePolicy(t)
	g := &gate{Gate: testgate.New(t, "", policy), t: t}
	g.Admin = testgate.NewClient(t, adminAddress)
	g.sections = fmt.Sprintf("policy_dir = \"policies\"\n[[admin.users]]\nname = %q\npassword = %q\ntags = [\"enforcer\"]\n%s\n",
		enforcerName, enforcerPassword, sections)
	g.writeUsers(users)
	return g
}

func (g *gate) writeUsers(users string) { g.Configure(g.sections + users) }

// writeGrants adds lines to the shipped grants.
func (g *gate) writeGrants(lines ...string) {
	g.Write("policies/grants.csv", testgate.Policy(g.t)["policies/grants.csv"]+strings.Join(lines, "\n")+"\n")
}

func (g *gate) writeRules(rules string) { g.Write("policies/site.rego", rules) }

// reload waits until what was written is live.
func (g *gate) reload() {
	g.t.Helper()
	if !g.Reload() {
		g.t.Fatal("the change did not go live")
	}
}

// closings returns the records of the connections that were closed.
func (g *gate) closings() (records []testgate.Record) {
	for _, record := range g.Records() {
		if record.Method == "CLOSE" {
			records = append(records, record)
		}
	}
	return records
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
