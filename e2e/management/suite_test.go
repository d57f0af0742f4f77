// Package management_test drives the management API of the real binary.
package management_test

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// backend gives a test a broker that holds nothing but the vhost "/". It
// returns the value of management.broker, and any sections that go with it.
type backend func(t *testing.T) (name, sections string)

var onRabbitMQ bool

// broker is what the suite runs against.
var broker backend = embedded

func embedded(t *testing.T) (name, sections string) {
	t.Parallel()
	return "embedded", ""
}

//go:embed testdata/topology.json
var topology string

const (
	password = "a password"
	anything = `configure = ".*", write = ".*", read = ".*"`

	objectNotFound = `{"error":"Object Not Found","reason":"Not Found"}`
	vhostNotFound  = `{"error":"not_found","reason":"Not Found"}`
	accessRefused  = `{"error":"not_authorised","reason":"Access refused."}`
	notAuthorized  = `{"error":"not_authorized","reason":"Not_Authorized"}`

	payrollRule = `package mqgate.custom

deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}
`
)

// user writes a [[users]] entry. Without permissions, it has no such setting.
func user(name, tags string, permissions ...string) string {
	entry := fmt.Sprintf("[[users]]\nname = %q\npassword = %q\ntags = [%s]\n", name, password, tags)
	if len(permissions) > 0 {
		entry += "permissions = [" + strings.Join(permissions, ", ") + "]\n"
	}
	return entry
}

func entry(vhost, patterns string) string { return fmt.Sprintf("{ vhost = %q, %s }", vhost, patterns) }

// root is in every configuration that has users, and sees everything.
var root = user("root", `"administrator", "finance"`)

// setup is what a test wants of its gate.
type setup struct {
	// api is "extended" unless given.
	api string
	// top, management and users are TOML for the top level, the section, and the file's end.
	top, management, users string
	files                  testgate.Files
	// on replaces the suite's broker.
	on backend
}

type gate struct {
	*testgate.Gate
	t                    *testing.T
	brokerName, sections string
}

// start runs a gate on the shipped policy, which the test may edit, and an empty broker.
func start(t *testing.T, s setup) *gate {
	t.Helper()
	g := prepare(t, s)
	g.Start()
	testgate.Eventually(t, "the broker is ready", func() bool { return g.Management.Get("/api/overview").Status != 503 })
	return g
}

func prepare(t *testing.T, s setup) *gate {
	t.Helper()
	g := &gate{t: t}
	if s.on == nil {
		s.on = broker
	}
	g.brokerName, g.sections = s.on(t)
	policy := testgate.BarePolicy(t)
	g.Gate = testgate.New(t, g.config(s), policy, s.files)
	return g
}

// startFilled is start with root, and with testdata/topology.json imported.
func startFilled(t *testing.T, s setup) *gate {
	t.Helper()
	s.users = root + s.users
	g := start(t, s)
	g.as("root").Post("/api/definitions", topology).Expect(204)
	return g
}

func (g *gate) config(s setup) string {
	if s.api == "" {
		s.api = "extended"
	}
	return fmt.Sprintf("policy_dir = \"policies\"\n%s\n[management]\nenable = true\nbroker = %q\napi = %q\n%s\n%s\n%s",
		s.top, g.brokerName, s.api, s.management, g.sections, s.users)
}

// restartWith runs the gate again on the same broker.
func (g *gate) restartWith(s setup) {
	g.t.Helper()
	g.Stop()
	g.Configure(g.config(s))
	g.Start()
	testgate.Eventually(g.t, "the broker is ready", func() bool { return g.Management.Get("/api/overview").Status != 503 })
}

func (g *gate) as(name string) testgate.Client { return g.Management.Basic(name, password) }

// save changes a file of the policy and waits until it is live.
func (g *gate) save(name, content string) {
	g.t.Helper()
	g.Write("policies/"+name, content)
	if !g.Reload() {
		g.t.Fatalf("%s did not go live:\n%s", name, g.Log())
	}
}

// grant adds lines to the shipped grants.
func (g *gate) grant(lines ...string) {
	g.t.Helper()
	g.save("grants.csv", testgate.Policy(g.t)["policies/grants.csv"]+strings.Join(lines, "\n")+"\n")
}

// row has the fields by which tests tell the rows of any list apart.
type row struct {
	Vhost, Name, Source, Destination string
	PropertiesKey                    *string `json:"properties_key"`
}

func (r row) String() string {
	if r.Destination != "" {
		return r.Source + ">" + r.Destination
	}
	return r.Name
}

func names(rows []row) (names []string) {
	for _, r := range rows {
		names = append(names, r.String())
	}
	return names
}

func list(client testgate.Client, target string) (rows []row) {
	client.Get(target).Expect(200).JSON(&rows)
	return rows
}

func expectList(t *testing.T, client testgate.Client, target string, want ...string) {
	t.Helper()
	if got := names(list(client, target)); !slices.Equal(got, want) {
		t.Errorf("%s lists %q, want %q", target, got, want)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
