package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const ok = http.StatusOK

// allowed is the figure that the page should have, from the log itself.
func (s *site) allowed() string {
	count := 0
	for _, record := range s.Records() {
		if record.Allow && record.Class != "console" {
			count++
		}
	}
	return fmt.Sprintf("Allowed %d ", count)
}

func TestDecisions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for range 2 { // Neither the counts nor the list take in the first look.
		s.open("/console/").shows(ok, s.allowed(), "Refused 2", "user:alice", "payroll is for the finance team").lacks("GET /console")
	}
	s.open(s.open("/console").link("Show them")).shows(ok, "admin:testgate GET /console/decisions")

	for query, want := range map[string]string{
		"principal=alice&outcome=refused": "Allowed 0 Refused 2 Share refused 100.0%",
		"principal=+User:alice+":          "Allowed 1 Refused 2",
		"object=mail&tenant=acme":         "Allowed 1 Refused 0",
		"surface=gateway&since=all":       "Allowed 1 Refused 0",
		"vhost=vhost:prod&object=pay*":    "Refused 2",
		"principal=nobody":                "No decisions match in this time",
		"since=2001-01-01&until=1h":       "No decisions yet in this time",
	} {
		s.open("/console/decisions?"+query).shows(ok, want)
	}
	for query, want := range map[string]string{
		"since=yesterday": "want how long ago", "since=1h&until=2h": "must be before", "outcome=denied": "want allowed, refused or limited",
		"surface=amqp": "want management", "through=7": "is not a record id", "id=7": "X-Decision-Id", "since=%zz": "The link is damaged",
	} {
		s.open("/console/decisions?"+query).shows(http.StatusBadRequest, want)
	}

	tail := s.open("/console/decisions?outcome=refused").find(`data-tail="([^"]*)"`)
	s.alice.Get("/api/queues/prod/payroll.us")
	news := s.open(tail).shows(ok, "payroll.us").lacks("payroll.eu")
	s.open(news.find(`data-tail="([^"]*)"`)).shows(ok).lacks("payroll.us")
}

func TestOlderPagesHoldEachDecisionOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	s, want := newSite(t), map[string]bool{}
	for i := range 120 {
		if want[idOf(s.alice.Get("/api/overview"))] = true; i == 70 {
			s.open("/console/decisions")
			s.Restart()
		}
	}
	s.open("/console/decisions").shows(ok, s.allowed())
	for target := "/console/decisions?principal=alice"; len(want) > 0; {
		p := s.open(target).shows(ok)
		for _, row := range regexp.MustCompile(`(?s)href="/console/decisions/([\w-]+)".*?<bdi>(/[^<]*)`).FindAllStringSubmatch(p.Body, -1) {
			if row[2] == "/api/overview" && !want[row[1]] {
				t.Fatalf("%s comes twice", row[1])
			}
			delete(want, row[1])
		}
		if len(want) > 0 {
			target = p.link("Older →")
		}
	}
}

func TestADecisionShowsTheLinesOfItsOwnRevision(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	list := idOf(s.alice.Get("/api/queues/prod"))
	s.Write("policies/payroll.rego", "package mqgate.custom\n")
	s.Reload()

	p := s.open("/console/decisions?id="+s.refusal).shows(ok, "refused", "Payroll is for the finance team", "no longer live", `"name": "payroll.eu"`)
	if marked := p.find(`<mark>(.*?)</mark>`); !strings.Contains(marked, "payroll is for the finance team") {
		t.Errorf("marked %s", marked)
	}
	s.open(p.link("payroll.rego")).shows(ok, "not live", `not "finance" in input.principal.tags`).find(`class="line marked"><[^>]*>(3)<`)
	s.open(p.link("Who else could?")).shows(ok, "user:root").lacks("user:alice")
	s.open("/console/decisions/"+list).shows(ok, "1 shown, 2 hidden", "queue:payroll.eu")

	s.open("/console/decisions/999-000000000000-1").shows(http.StatusNotFound, "not in the audit log", "Each node keeps its own log")
	s.open("/console/decisions/"+s.refusal[:strings.LastIndex(s.refusal, "-")]+"-1").shows(http.StatusNotFound, "not a decision")
}

func TestAccess(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.open("/console/access").shows(ok, "user:alice", "vhost:prod", "key:acme-app", "tenant:acme ✓ ✓ ✓", "admin:ops")
	s.open("/console/access?principal=ALICE").shows(ok, "user:alice").lacks("user:root")
	s.open("/console/access?scope=nowhere").shows(ok, "Nobody has such access")
	s.open("/console/access?at=2001-01-01").shows(http.StatusBadRequest, "Choose a later time")

	const ask = "/console/access/who-can?action=read&object=queue:payroll.eu&in="
	s.open("/console/access/who-can").shows(ok, "Name a queue or an exchange")
	s.open(ask+"vhost:prod").shows(ok, "1 of 3 principals can read", "user:root").lacks("user:alice")
	s.open(ask+"tenant:acme").shows(ok, "Nobody can")
	s.open(ask+"prod").shows(http.StatusBadRequest, "want vhost:NAME or tenant:NAME")

	then := testgate.Moment()
	s.Write("policies/payroll.rego", "package mqgate.custom\n")
	s.Reload()
	s.open(ask+"vhost:prod").shows(ok, "3 of 3", "user:alice")
	s.open(ask+"vhost:prod&at="+then).shows(ok, "1 of 3")
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	testgate.Eventually(t, "the shadow disagrees", func() bool {
		return strings.Contains(s.open("/console/policy").text(), "refused orders are closed orders.rego:3")
	})
	p := s.open("/console/policy").shows(ok, "First in the log", "payroll.rego+0 −8").lacks("reload failed")
	s.open(p.find(`href="(/console/policy/changes/[^"]*)"`)).shows(ok, "payroll.rego+8 −0", "finance team")
	s.open(p.link("Read the source")).shows(ok, "live", "package mqgate")
	s.open(p.link("Read the source")+"?file=../mqgate.toml").shows(http.StatusNotFound, "has no file")
	s.open("/console/policy/revisions/0000").shows(http.StatusNotFound, "not in the audit log")

	s.Configure(settings(s.upstream) + "[[users]]\nname = \"mallory\"\npassword = \"mallory-password\"\ntags = [\"administrator\"]\n")
	s.Reload()
	s.open(s.open("/console/policy").link("Users, keys or tenants")).shows(ok, `"name": "mallory"`).lacks("password")

	s.Write("policies/broken.rego", "package mqgate.custom\n\ndeny contains {")
	s.Reload()
	s.open("/console/policy").shows(ok, "did not go live", "broken.rego:3", "stays live")
	s.open("/console/tenants").shows(ok, "reload failed")
}

func TestTenants(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	testgate.Eventually(t, "the usage is stored", func() bool { return strings.Contains(s.open("/console/tenants").text(), "acme small 3 75% 1 of 5 1") })
	s.open("/console/tenants/acme?span=7d").shows(ok, "3 of 4", "limit 4", "produce 1 3", "1000 a second", "acme-app")
	s.open("/console/tenants?name=zz").shows(ok, "No tenant has that in its name")
	s.open("/console/tenants/zz").shows(http.StatusNotFound, "serves no tenant")
	s.open("/console/tenants/acme?span=2h").shows(http.StatusBadRequest, "want 1h")
}

func TestANodeWithNothingEnabledSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := &site{Gate: testgate.Start(t, "grants = false"), t: t}
	s.auditor = s.Admin.Basic(testgate.AdminName, testgate.AdminPassword)
	s.open("/console/decisions").shows(ok, "No decisions yet")
	s.open("/console/access").shows(ok, "admin:testgate")
	s.open("/console/policy").shows(ok, "Grant lines off", "shadow_policy_dir")
	s.open("/console/tenants").shows(ok, "The gateway is not enabled")
	s.try(url.Values{}).shows(ok, "The draft is the live policy").lacks("grants.csv")
}

// everyPage has an address for each, with markup wherever a page can show it.
func (s *site) everyPage() map[string]string {
	id, name := s.refuseMarkup(), url.QueryEscape(markup)
	policy := s.open("/console/policy")
	return map[string]string{
		"decisions":  "/console/decisions",
		"search":     "/console/decisions?principal=" + name + "&class=" + name,
		"decision":   "/console/decisions/" + id,
		"access":     "/console/access",
		"who-can":    "/console/access/who-can?object=queue:" + name + "&in=vhost:prod",
		"policy":     "/console/policy",
		"change":     policy.find(`href="(/console/policy/changes/[^"]*)"`),
		"source":     policy.link("Read the source") + "?file=payroll.rego",
		"playground": "/console/playground?file=payroll.rego&from=" + id,
		"tenants":    "/console/tenants",
		"tenant":     "/console/tenants/acme",
	}
}

func TestEveryPageIsGuardedRecordedAndKeepsMarkupAsText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	inline := regexp.MustCompile(`<img src=x|<style|<script>|<[^<>"]*("[^"]*"[^<>"]*)*\s(style|on\w+)=|(src|href|action)="(\w+:|//)`)
	for name, target := range s.everyPage() {
		s.Admin.Get(target).Expect(http.StatusUnauthorized)
		s.Admin.Basic("ops", "ops-password").Get(target).Expect(http.StatusForbidden)
		p := s.open(target).shows(ok)
		if record := s.Record(p.Reply); record.Class != "console" || record.Principal != "admin:testgate" {
			t.Errorf("%s is recorded as %s", name, record.JSON)
		}
		if policy := p.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", name, policy)
		}
		if found := inline.FindString(p.Body); found != "" {
			t.Errorf("%s holds %s", name, found)
		}
		if !strings.HasPrefix(name, "tenant") {
			p.shows(ok, markup)
		}
	}
	s.alice.Get("/api/queues/prod/payroll.%E2%80%AEue")
	s.open("/console/decisions").shows(ok, `"queue:payroll.\u202eue"`)
	s.open(s.open("/console").find(`stylesheet" href="([^"]*)"`)).Expect(ok, "prefers-color-scheme")
	s.open("/console/assets/..%2Ftemplates%2Ftail.html").Expect(http.StatusNotFound)
}

func TestASearchIsRecordedWithoutSecrets(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, "")
	reply := gate.Admin.Basic(testgate.AdminName, testgate.AdminPassword).
		Get("/console/decisions?object=queue:payroll.*&principal=" + key + "&access_token=s3cret").Expect(ok)
	records := gate.Output("audit", "query", "--type", "outcome", "--id", reply.Header.Get("X-Decision-Id"))
	if !strings.Contains(records, "object=queue%3Apayroll.%2A&principal=REDACTED") || strings.Contains(records, "s3cret") {
		t.Errorf("got %s", records)
	}
}
