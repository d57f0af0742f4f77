package serving

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	broker, tenants := gateway(t)
	gate := testgate.Start(t, ownPolicy+tenants, testgate.Policy(t), testgate.Files{"policies/site.rego": hiding("payroll")})
	acme := gate.Gateway.Bearer(acmeKey)
	for range 3 {
		acme.Post(push, pushBody).Expect(201)
	}
	acme.Post(push, "{").Expect(400)
	revision := gate.Record(acme.Get("/api/v1/pop/queue/payroll").Expect(403)).Revision
	gate.Gateway.Bearer("qk_unknown").Get(pop).Expect(401)

	misses := gate.Metric("mqgate_cache_misses_total")
	acme.Post(push, pushBody).Expect(201)
	if now := gate.Metric("mqgate_cache_misses_total"); misses == 0 || now != misses {
		t.Errorf("a repeated request took the cache misses from %v to %v", misses, now)
	}

	poll := gate.Gateway.Dial().Send(request("GET", "/api/v1/pop/queue/empty?wait=true&timeout=90000") + "\r\n")
	testgate.Eventually(t, "the pop is parked", func() bool { return broker.Parked() == 1 && gate.Metric("mqgate_parked_pops") == 1 })
	broker.Close()
	poll.Reply().Expect(502)

	for _, test := range []struct {
		want   float64
		series []string
	}{
		{4, []string{"decisions_total", `surface="gateway"`, `class="produce"`, `outcome="allow"`}},
		{1, []string{"decisions_total", `outcome="rejected"`}},
		{1, []string{"decisions_total", `outcome="deny"`, `rule="site.rego:3"`}},
		{5, []string{"request_duration_seconds_count", `class="produce"`}},
		{1, []string{"login_failures_total", `reason="invalid"`}},
		{1, []string{"upstream_errors_total"}},
		{1, []string{"failed_requests_total"}},
		{0, []string{"parked_pops"}},
		{1, []string{"revision_info", revision}},
	} {
		if got := gate.Metric("mqgate_"+test.series[0], test.series[1:]...); got != test.want {
			t.Errorf("%v is %v, want %v", test.series, got, test.want)
		}
	}
}

func TestNoLabelGrowsWithWhatClientsSend(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, management+users+tenants)
	seriesAfter := func(word string) int {
		for _, client := range []testgate.Client{gate.Admin.Basic(word, word), bob(gate), gate.Gateway.Bearer(acmeKey), gate.Gateway.Bearer(word)} {
			for _, target := range []string{"/" + word, "/api/queues/" + word, "/api/v1/pop/queue/" + word, "/metrics?" + word} {
				client.Get(target)
				client.Do(strings.ToUpper(word), target, "")
			}
		}
		gate.Metrics()
		return strings.Count(gate.Metrics(), "\nmqgate_")
	}
	if first, second := seriesAfter("first"), seriesAfter("second"); first != second {
		t.Errorf("%d series became %d", first, second)
	}
}

func TestMetricsAnswerWhileTheAuditLogFails(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, "[audit]\nsegment_bytes = 4096\n"+management+users)
	// With its folder gone, the log cannot begin its next segment.
	testgate.Check(t, os.Rename(gate.Path("data/audit"), gate.Path("data/away")))
	testgate.Eventually(t, "the log fails", func() bool { return gate.Metric("mqgate_audit_failing") == 1 })
	root(gate).Get(overview).Expect(503)
	gate.Admin.Get("/healthz").Expect(200)
	gate.Admin.Get("/metrics").Expect(401)
	if gate.Metric("mqgate_audit_errors_total") == 0 || gate.Metric("mqgate_decisions_total", `"unrecorded"`) == 0 {
		t.Error("the metrics do not show the fault")
	}
	testgate.Check(t, os.Rename(gate.Path("data/away"), gate.Path("data/audit")))
	awaitStatus(t, root(gate), overview, 200)
}

func TestLogIsStructuredAndTraceContextTravels(t *testing.T) {
	t.Parallel()
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	broker, tenants := gateway(t)
	gate := testgate.Start(t, "[log]\nformat = 'json'\n"+tenants)
	broker.Record()
	reply := gate.Gateway.Bearer(acmeKey).Header("traceparent", trace).Get("/api/v1/resources/queues").Expect(200)
	if recorded, sent := gate.Record(reply).Traceparent, broker.Requests()[0].Header.Get("traceparent"); recorded != trace || sent != trace {
		t.Errorf("recorded %q and sent %q", recorded, sent)
	}
	gate.Stop()
	for _, line := range strings.Split(strings.TrimSpace(gate.Log()), "\n") {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %q", line)
		}
	}
}

// everyMetric is a scrape of a node that has each optional part.
func everyMetric(t *testing.T) string {
	t.Helper()
	_, tenants := gateway(t)
	ca := testgate.NewCA(t)
	certificate := ca.Issue("gate")
	gate := testgate.New(t, "shadow_policy_dir = 'policies'\n[tls]\nmode = 'tls'\ncert = 'cert.pem'\nkey = 'key.pem'\n"+tenants,
		testgate.Policy(t), testgate.Files{"cert.pem": certificate.Cert, "key.pem": certificate.Key})
	gate.UseTLS(ca.ClientTLS())
	gate.Start()
	gate.AwaitLog("shadowing")
	gate.Metrics()
	return gate.Metrics()
}

func TestAlertsDashboardAndManualNameTheMetricsThatExist(t *testing.T) {
	t.Parallel()
	scrape, manual := everyMetric(t), testgate.ProjectFile(t, "docs/operations.md")
	for _, file := range []string{"deploy/prometheus/alerts.yaml", "deploy/grafana/mqgate.json", "docs/operations.md"} {
		for _, name := range regexp.MustCompile(`mqgate_\w+`).FindAllString(testgate.ProjectFile(t, file), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scrape) {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (mqgate_\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(manual, fmt.Sprintf("`%s`", match[1])) {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
}
