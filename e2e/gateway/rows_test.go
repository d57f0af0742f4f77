package gateway_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestAListsRowsAreRecordedExplainedShadowedAndReplayed(t *testing.T) {
	const live, next = "queue:payroll.*", "queue:mail*"
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, " + live + ", read, deny"})
	candidate := testgate.PolicyIn(t, "candidate")
	candidate["candidate/grants.csv"] += "p, key:acme-read, tenant:acme, " + next + ", read, deny\n"
	for name, text := range candidate {
		c.gate.Write(name, text)
	}
	c.gate.Configure("shadow_policy_dir = \"candidate\"\n" + c.config)
	c.gate.AwaitLog("shadowing")
	c.want("201", acme, push(item("mail"), item("payroll.eu"), item("sent\u009b")))
	id := c.want("200", key("acme-read"), get(lists[0])).header.Get("X-Decision-Id")
	c.want("200", acme, get(lists[0]))

	holds := func(what, text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s lacks %s:\n%s", what, part, text)
			}
		}
	}
	holds("the outcome", c.gate.Output("audit", "query", "--id", id, "--type", "outcome", "--json"),
		`"shown":2,"hidden":1`, `"rows":{"shown":["mail","sent\u009b"],"hidden":["payroll.eu"]}`)
	holds("the explanation", c.gate.Output("explain", "--id", id), "2 shown, 1 hidden", "queue:payroll.eu")

	c.eventually("the shadow disagrees", func() bool { return c.gate.Metric("mqgate_shadow_disagreements_total") == 1 })
	holds("the shadow's record", c.gate.Output("audit", "query", "--id", id, "--type", "shadow", "--json"),
		"queue:mail would be left out", "queue:payroll.eu would be allowed")

	for _, against := range [][]string{nil, {"--recorded"}} {
		replay := c.gate.Run(append([]string{"policy", "replay", "candidate", "--json"}, against...)...)
		holds("the replay", strings.Join(strings.Fields(replay.Stdout), ""), `"flipped":1,`, "rows_refused", "queue:mail", "rows_allowed", "queue:payroll.eu", id)
		if same := c.gate.Run(append([]string{"policy", "replay", "policies"}, against...)...); replay.Code != 1 || same.Code != 0 {
			t.Errorf("the candidate exits %d and the live policy %d:\n%s", replay.Code, same.Code, same.Stdout)
		}
	}
}

func TestReplayFindsACandidateThatStopsFilteringAList(t *testing.T) {
	c := start(t, setup{grants: "p, key:acme-read, tenant:acme, queue:payroll.*, read, deny"})
	unfiltered := regexp.MustCompile(`\{[^{}]*from: rows[^{}]*\},? *`)
	candidate := testgate.PolicyIn(t, "candidate")
	candidate["candidate/grants.csv"] += "p, key:acme-read, tenant:acme, queue:payroll.*, read, deny\n"
	for name, text := range candidate {
		c.gate.Write(name, unfiltered.ReplaceAllString(text, ""))
	}
	c.want("201", acme, push(item("payroll.eu")))
	c.want("200", key("acme-read"), get(lists[0]))
	if replay := c.gate.Run("policy", "replay", "candidate"); replay.Code != 1 || !strings.Contains(replay.Stdout, "queue:payroll.eu") {
		t.Errorf("the replay exits %d:\n%s%s", replay.Code, replay.Stdout, replay.Stderr)
	}
}

func TestAListTooLongToRecordIsServedAndReplaySaysSo(t *testing.T) {
	c := start(t, setup{})
	for i := range 70 {
		c.want("201", acme, push(item(fmt.Sprint(i, strings.Repeat("<", 100)))))
	}
	id := c.want("200", acme, get(lists[0])).header.Get("X-Decision-Id")
	if outcome := c.gate.Output("audit", "query", "--id", id, "--type", "outcome", "--json"); !strings.Contains(outcome, `"shown":70`) || len(outcome) > 1000 {
		t.Errorf("the outcome is %.1200s", outcome)
	}
	if replay := c.gate.Output("policy", "replay", "policies"); !strings.Contains(replay, "without their rows: 1") {
		t.Errorf("the replay says:\n%s", replay)
	}
}
