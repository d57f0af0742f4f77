package console_test

import (
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"
)

func asAlice(pairs ...string) url.Values {
	form := url.Values{"as": {"user:alice"}, "target": {"/api/queues/prod/payroll.eu"}}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		form.Set(pairs[0], pairs[1])
	}
	return form
}

func TestADraftShowsWhatWouldFlipAndNeverGoesLive(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.open(s.open("/console/decisions/"+s.refusal).link("Try in the playground")).shows(ok, "Draft of payroll.rego", "Live policy", "Payroll is for the finance team")

	// A browser sends its lines with CRLF.
	fix := strings.ReplaceAll(strings.Replace(payrollRule, "tags\n", "tags\n\tinput.principal.name != \"alice\"\n", 1), "\n", "\r\n")
	s.try(asAlice("file", "payroll.rego", "rules", fix)).shows(ok, "the outcome flips", "2 of ", "would flip", "user:alice 2", "queue:payroll.eu 2", "payroll.rego+1 −0", "tests pass")
	s.alice.Get("/api/queues/prod/payroll.eu").Expect(http.StatusNotFound)
	if s.Read("policies/payroll.rego") != payrollRule {
		t.Error("the file has changed")
	}

	grants := s.Read("policies/grants.csv") + "p, key:acme-app, tenant:acme, queue:mail, write, deny\n"
	s.try(url.Values{"grants": {grants}}).shows(ok, "1 of ", "refused a grant denies it", "key:acme-app 1").lacks("Live policy")
	s.try(asAlice("open", "1", "choice", "gateway.rego", "rules", "lost")).shows(ok, "Draft of gateway.rego", "package mqgate.gateway").lacks("would flip")
}

func TestThePlaygroundTakesOverTheObjectsOfAQueryOrABody(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	acme := s.Gateway.Bearer(key)
	for _, id := range []string{
		idOf(acme.Get("/api/v1/messages?queue=payroll.eu")),
		idOf(acme.Post("/api/v1/push", `{"items":[{"queue":"mail","payload":1},{"queue":"payroll.eu","payload":1}]}`)),
	} {
		s.open("/console/playground?from="+id).shows(ok, "refused 403 forbidden Payroll is for the finance team")
	}
}

func TestThePlaygroundTakesOverTheRoutingKeyOfAnImport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Write("policies/keys.rego", "package mqgate.custom\n\ndeny contains \"the key is too wide\" if input.routing_key == \"#\"\n")
	if !s.Reload() {
		t.Fatal(s.Log())
	}
	reply := s.Management.Basic("root", "root-password").Post("/api/definitions",
		`{"bindings":[{"vhost":"prod","source":"amq.topic","destination":"orders","destination_type":"queue","routing_key":"#"}]}`).Expect(http.StatusBadRequest)
	played := s.open("/console/playground?from="+idOf(reply)).shows(ok, "the key is too wide")
	if key := played.find(`name="routing_key"[^>]* value="([^"]*)"`); key != "#" {
		t.Errorf("got the routing key %q", key)
	}
}

func TestAFaultyDraftIsToldItsLineAndKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const faulty = http.StatusUnprocessableEntity
	s.try(asAlice("rules", "package mqgate.custom\n\ndeny contains \"mine\" if input.principal.tag")).shows(faulty, "draft.rego:3", `deny contains "mine"`)
	s.try(asAlice("grants", "p, member, *, *, *, alow")).shows(faulty, "grants.csv:1", "alow")
	s.try(asAlice("rules", "package mqgate.custom\n\ndeny contains \"x\" if opa.runtime().env")).shows(faulty, "draft.rego:3", "opa.runtime")
	s.try(asAlice("file", "admin.rego", "rules", strings.Replace(s.Read("policies/admin.rego"), `"console": {"auditor"}`, `"console": {"monitoring"}`, 1))).
		shows(ok, "could not go live", "admin_test.rego")
	s.try(asAlice("as", "user:alise", "rules", "# mine")).shows(http.StatusBadRequest, `did you mean "user:alice"`, "# mine")
	s.try(asAlice("ip", "office")).shows(http.StatusBadRequest, "want one such as")
	s.try(asAlice("file", "../x.rego")).shows(http.StatusBadRequest, "ends in .rego")
	s.open("/console/playground?rules=planted").shows(ok).lacks("planted")
}

func TestPostsFromOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"}} {
		reply := s.auditor.Header(header[0], header[1]).Post("/console/playground", "open=1").Expect(http.StatusForbidden, "only from the console")
		if record := s.Record(reply); record.Limit != "cross_site" {
			t.Errorf("recorded as %s", record.JSON)
		}
	}
	s.auditor.Header("Origin", s.Admin.URL()).Post("/console/playground", "open=1").Expect(ok)
}

func TestADraftThatWantsGigabytesIsStopped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux bounds a draft's memory")
	}
	t.Parallel()
	s := newSite(t)
	// One call of concat asks for 2 GB.
	text := s.try(asAlice("rules", `package mqgate.custom

_megabyte := sprintf("%1000000d", [1])

deny contains "big" if concat(_megabyte, ["" | some _ in numbers.range(1, 2000)]) == input.vhost`)).shows(http.StatusUnprocessableEntity).text()
	// On a busy machine, the time can run out first.
	if !strings.Contains(text, "MiB of memory") && !strings.Contains(text, "stopped after") {
		t.Errorf("the draft was not stopped: %.2000s", text)
	}
	s.alice.Get("/api/queues/prod/orders").Expect(ok)
}

func TestSlowDraftsAreStoppedAndOnlyTwoRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for range 15 {
		s.alice.Get("/api/queues/prod/orders")
	}
	// Each of those requests takes it a second.
	slow := url.Values{"rules": {`package mqgate.custom

deny contains "slow" if {
	some a in numbers.range(1, 10000)
	some b in numbers.range(1, 10000)
	a + b == 0
}`}}
	replies := make(chan string, 3)
	for range cap(replies) {
		go func() {
			reply, err := s.auditor.Try(http.MethodPost, "/console/playground", slow.Encode())
			if err != nil {
				replies <- err.Error()
				return
			}
			replies <- page{reply, t}.text()
		}()
	}
	for _, want := range []string{"2 drafts are running already", "stopped after 10s", "stopped after 10s"} {
		if got := <-replies; !strings.Contains(got, want) {
			t.Fatalf("want %q in: %.2000s", want, got)
		}
		s.alice.Get("/api/queues/prod/orders").Expect(ok)
	}
	s.try(url.Values{}).shows(ok, "0 of ")
}
