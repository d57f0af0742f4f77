package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	// markup is the name of a user, a queue and a tenant's plan, and the text of a reason.
	markup = `<img src=x onerror=alert(1)>'&`
	key    = "qk_test_acme_0123456789abcdefghijklmnop"

	payrollRule = `package mqgate.custom

deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}

deny contains "` + markup + `" if startswith(input.resource.name, "<")
`
)

func settings(upstream string) string {
	return `
policy_dir = "policies"
shadow_policy_dir = "candidate"

[[admin.users]]
name = "ops"
password = "ops-password"
tags = ["monitoring"]

[management]
enable = true

[[users]]
name = "root"
password = "root-password"
tags = ["administrator", "finance"]

[[users]]
name = "alice"
password = "alice-password"
tags = ["management"]
permissions = [{ vhost = "prod", configure = "", write = "", read = ".*" }]

[[users]]
name = "` + markup + `"
password = "markup-password"
tags = ["management"]
permissions = [{ vhost = "prod", configure = "", write = "", read = ".*" }]

[gateway]
enable = true
upstream = "` + upstream + `"

[plans.small]
monthly_messages = 4
max_queues = 5
requests_per_second = 1000

[[tenants]]
name = "acme"
id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"
plan = "small"

[[keys]]
name = "acme-app"
tenant = "acme"
sha256 = "` + testgate.KeyHash(key) + `"
scopes = ["produce", "consume", "read"]
`
}

// site is a node with a little history: the payroll rule went live after the
// start, and has refused alice twice since.
type site struct {
	*testgate.Gate

	t              *testing.T
	upstream       string
	auditor, alice testgate.Client
	// refusal is the id of alice's last.
	refusal string
}

func newSite(t *testing.T) *site {
	t.Helper()
	broker := testgate.StartQueen(t)
	candidate := testgate.Files{"candidate/orders.rego": "package mqgate.custom\n\ndeny contains \"orders are closed\" if input.resource.name == \"orders\"\n"}
	for name, text := range testgate.Policy(t) {
		candidate[strings.Replace(name, "policies/", "candidate/", 1)] = text
	}
	s := &site{t: t, upstream: broker.URL}
	s.Gate = testgate.Start(t, settings(s.upstream), testgate.Policy(t), candidate)
	s.auditor, s.alice = s.Admin.Basic(testgate.AdminName, testgate.AdminPassword), s.Management.Basic("alice", "alice-password")
	s.Management.Basic("root", "root-password").Post("/api/definitions", `{"vhosts":[{"name":"prod"}],"queues":[
		{"vhost":"prod","name":"orders","durable":true},{"vhost":"prod","name":"payroll.eu","durable":true},
		{"vhost":"prod","name":"`+markup+`","durable":true}]}`).Expect(http.StatusNoContent)
	s.Write("policies/payroll.rego", payrollRule)
	if !s.Reload() {
		t.Fatal(s.Log())
	}
	s.alice.Get("/api/queues/prod/orders").Expect(http.StatusOK)
	s.Gateway.Bearer(key).Post("/api/v1/push", `{"items":[{"queue":"mail","payload":1},{"queue":"mail","payload":2},{"queue":"mail","payload":3}]}`).Expect(http.StatusCreated)
	for range 2 {
		s.refusal = idOf(s.alice.Get("/api/queues/prod/payroll.eu"))
	}
	return s
}

func idOf(reply *testgate.Reply) string { return reply.Header.Get("X-Decision-Id") }

// refuseMarkup has the user of that name ask for the queue of that name.
func (s *site) refuseMarkup() (id string) {
	return idOf(s.Management.Basic(markup, "markup-password").Get("/api/queues/prod/" + url.PathEscape(markup)))
}

// page is a reply of the console.
type page struct {
	*testgate.Reply
	t *testing.T
}

func (s *site) open(target string) page {
	s.t.Helper()
	reply := s.auditor.Get(target)
	if reply.Status == http.StatusSeeOther {
		return s.open(reply.Header.Get("Location"))
	}
	return page{reply, s.t}
}

func (s *site) try(form url.Values) page {
	s.t.Helper()
	return page{s.auditor.Header("Content-Type", "application/x-www-form-urlencoded").Post("/console/playground", form.Encode()), s.t}
}

var (
	inlineTag = regexp.MustCompile(`</?(span|bdi|mark|a)\b[^>]*>`)
	anyTag    = regexp.MustCompile(`<[^>]*>`)
)

// text is what a reader sees, with single spaces.
func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(anyTag.ReplaceAllString(inlineTag.ReplaceAllString(p.Body, ""), " "))), " ")
}

func (p page) shows(status int, texts ...string) page {
	p.t.Helper()
	for _, text := range append(texts, "") {
		if p.Status != status || !strings.Contains(p.text(), text) {
			p.t.Fatalf("want %d with %q, got %d: %.4000s", status, text, p.Status, p.text())
		}
	}
	return p
}

func (p page) lacks(text string) page {
	p.t.Helper()
	if strings.Contains(p.text(), text) {
		p.t.Fatalf("%q is in: %.4000s", text, p.text())
	}
	return p
}

// find returns the first group of a pattern in the page's source.
func (p page) find(pattern string) string {
	p.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.Body)
	if match == nil {
		p.t.Fatalf("nothing like %s in: %.4000s", pattern, p.Body)
	}
	return html.UnescapeString(match[1])
}

// link returns the target of the link with a text, without its fragment.
func (p page) link(text string) string {
	p.t.Helper()
	return p.find(`href="([^"#]*)[^"]*"[^>]*>` + regexp.QuoteMeta(text) + `<`)
}
