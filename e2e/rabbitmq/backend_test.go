package rabbitmq_test

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// ask puts one of the broker's questions. fields are names and values in turn.
func (g *gate) ask(about string, fields ...string) *testgate.Reply {
	g.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	client := g.Admin.Basic(enforcerName, enforcerPassword).Header("Content-Type", "application/x-www-form-urlencoded")
	return client.Post("/v1/rabbitmq/"+about, form.Encode())
}

func (g *gate) logIn(name, password string) string {
	g.t.Helper()
	return g.ask("user", "username", name, "password", password).Expect(200).Body
}

func (g *gate) open(name, vhost, address string) string {
	g.t.Helper()
	return g.ask("vhost", "username", name, "vhost", vhost, "ip", address, "tags", "").Expect(200).Body
}

func (g *gate) use(name, permission, kind, object string) string {
	g.t.Helper()
	return g.ask("resource", "username", name, "vhost", "prod", "resource", kind, "name", object, "permission", permission).Expect(200).Body
}

func prepareAlone(t *testing.T, users string) *gate {
	t.Helper()
	t.Parallel()
	return prepare(t, testgate.FreeAddress(t), "", users)
}

func TestAnswers(t *testing.T) {
	unscoped := strings.Replace(user("boss", `"administrator"`), "permissions = []", "", 1)
	g := prepareAlone(t, root+alice+unscoped+user("reader", "", entry("prod", `configure = "", write = "", read = "^(?!secret)"`)))
	g.writeGrants(denyPayroll)
	g.writeRules(rule(`input.routing_key == "eu.salary"`, `input.resource.name == "amq.default"`))
	g.Start()
	topic := func(key string) string {
		return g.ask("topic", "username", "alice", "vhost", "prod", "resource", "topic", "name", "events", "permission", "write", "routing_key", key).Body
	}
	for _, c := range []struct{ what, got, want string }{
		{"an administrator's login, without its tag", g.logIn("root", password), "allow"},
		{"a login without tags", g.logIn("reader", password), "allow"},
		{"a wrong password", g.logIn("alice", "wrong"), "deny"},
		{"no password", g.ask("user", "username", "alice").Body, "deny"},
		{"an unknown user", g.logIn("nobody", password), "deny"},
		{"a user of the admin listener", g.logIn(enforcerName, enforcerPassword), "deny"},
		{"the user's vhost", g.open("alice", "prod", "10.0.0.1"), "allow"},
		{"an unknown address", g.open("alice", "prod", "unknown"), "allow"},
		{"another vhost", g.open("alice", "test", "10.0.0.1"), "deny"},
		{"an entry for all vhosts", g.open("root", "test", "10.0.0.1"), "allow"},
		{"an administrator without entries", g.open("boss", "prod", "10.0.0.1"), "deny"},
		{"an unknown user's vhost", g.open("nobody", "prod", "10.0.0.1"), "deny"},
		{"a queue", g.use("alice", "read", "queue", "orders"), "allow"},
		{"a grant's denial", g.use("alice", "read", "queue", "payroll.eu"), "deny"},
		{"an exchange of that name", g.use("alice", "read", "exchange", "payroll.eu"), "allow"},
		{"a pattern that matches", g.use("reader", "read", "queue", "orders"), "allow"},
		{"a pattern that does not", g.use("reader", "read", "queue", "secrets"), "deny"},
		{"an empty pattern", g.use("reader", "write", "exchange", "events"), "deny"},
		{"the default exchange by its empty name", g.use("alice", "write", "exchange", ""), "deny"},
		{"a routing key", topic("eu.order"), "allow"},
		{"a rule on routing keys", topic("eu.salary"), "deny"},
	} {
		expect(t, c.what, c.got, c.want)
	}
	g.ask("resource", "username", "alice", "vhost", "prod", "resource", "queue", "name", "q", "permission", "own").Expect(400, "permission")
	g.ask("resource", "username", "alice", "vhost", "prod", "resource", "queue", "permission", "read").Expect(400, "name")
	g.ask("vhost", "username", "root").Expect(400, "vhost")
	g.ask("user", "username", "alice", "password", strings.Repeat("x", 100<<10)).Expect(413)
}

func TestOnlyAnEnforcerMayAsk(t *testing.T) {
	g := prepareAlone(t, alice+"[[admin.users]]\nname = \"auditor\"\npassword = \"the-auditors\"\ntags = [\"auditor\"]\n")
	g.writeRules(rule(`input.principal.kind == "admin"`))
	g.Start()
	form := url.Values{"username": {"alice"}, "password": {password}}.Encode()
	g.Admin.Post("/v1/rabbitmq/user", form).Expect(401)
	g.Admin.Basic("alice", password).Post("/v1/rabbitmq/user", form).Expect(401)
	refused := g.Record(g.Admin.Basic("auditor", "the-auditors").Post("/v1/rabbitmq/user", form).Expect(403))
	expect(t, "the refused call", refused.Surface+" "+refused.Principal, "admin admin:auditor")
	g.Admin.Basic(enforcerName, enforcerPassword).Get("/v1/rabbitmq/user?" + form).Expect(405)
	expect(t, "under a rule against the caller", g.open("alice", "prod", "10.0.0.1"), "allow")
}

func TestAQuestionIsOneRecordWithoutThePassword(t *testing.T) {
	g := prepareAlone(t, alice)
	g.writeGrants(denyPayroll)
	g.Start()
	g.logIn("alice", password)
	g.logIn("typed-the-password-here", "")
	failed := g.Record(g.ask("user", "username", "alice", "password", "a-wrong-guess"))
	expect(t, "a failed login", failed.Principal+" "+failed.Claimed, "anonymous user:alice")
	g.open("alice", "prod", "::ffff:10.1.2.3")
	record := g.Record(g.ask("resource", "username", "alice", "vhost", "prod", "resource", "queue", "name", "payroll.eu", "permission", "read"))
	expect(t, "the record", strings.Join([]string{record.Surface, record.Principal, record.Vhost, record.ClientIP, record.Objects[0].Name}, " "),
		"wire user:alice prod 10.1.2.3 payroll.eu")
	expect(t, "it names the enforcer", strings.Contains(record.JSON, `"enforcer":"admin:rabbitmq"`), true)
	decisions := 0
	for _, record := range g.Records() {
		if record.Surface != "" {
			decisions++
		}
	}
	expect(t, "records", decisions, 5)
	expect(t, "refusals in the metrics", g.Metric("mqgate_decisions_total", `surface="wire"`, `outcome="deny"`), 3)
	g.expectNoSecret(password, url.QueryEscape(password), "a-wrong-guess", "typed-the-password-here", enforcerPassword)
}

// expectNoSecret searches the log and the data folder.
func (g *gate) expectNoSecret(secrets ...string) {
	g.t.Helper()
	all := g.Log()
	testgate.Check(g.t, filepath.WalkDir(g.Path("data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // A draft may be gone already.
			all += string(content)
		}
		return err
	}))
	for _, secret := range secrets {
		expect(g.t, secret+" was written", strings.Contains(all, secret), false)
	}
}

func TestRuleOnTheAddressAloneRefusesOnlyTheOutsider(t *testing.T) {
	g := prepareAlone(t, alice)
	g.writeRules(rule(`not net.cidr_contains("10.0.0.0/8", input.client_ip)`))
	g.Start()
	expect(t, "the login", g.logIn("alice", password), "allow")
	expect(t, "before any address is known", g.use("alice", "read", "queue", "orders"), "deny")
	expect(t, "from outside", g.open("alice", "prod", "192.0.2.1"), "deny")
	expect(t, "from inside", g.open("alice", "prod", "10.0.0.1"), "allow")
	expect(t, "a queue", g.use("alice", "read", "queue", "orders"), "allow")
}

func TestManualsRuleHoldsForEveryAddressOfTheUser(t *testing.T) {
	g := prepareAlone(t, alice+bob)
	g.writeRules(blocks(t, "rego")[0])
	g.Start()
	g.open("alice", "prod", "10.0.0.1")
	expect(t, "from inside", g.use("alice", "read", "queue", "payroll.eu"), "allow")
	g.open("bob", "prod", "192.0.2.1")
	expect(t, "another user's address", g.use("alice", "read", "queue", "payroll.eu"), "allow")
	g.open("alice", "prod", "192.0.2.1")
	g.open("alice", "prod", "10.0.0.2")
	expect(t, "also from outside", g.use("alice", "read", "queue", "payroll.eu"), "deny")
	expect(t, "another queue", g.use("alice", "read", "queue", "orders"), "allow")
}

// blocks returns the manual's examples in a language.
func blocks(t *testing.T, language string) (found []string) {
	t.Helper()
	manual := testgate.ProjectFile(t, "docs/rabbitmq.md")
	for _, rest := range strings.Split(manual, "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		found = append(found, block)
	}
	return found
}
