package analysis_test

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestAShadowDisagreesOnRecordAndChangesNoReply(t *testing.T) {
	t.Parallel()
	gate := startOffice(t, testgate.PolicyIn(t, "candidate"), testgate.Files{"candidate/payroll.rego": payrollRule})
	gate.Configure("shadow_policy_dir = \"candidate\"\n" + ownPolicy + office)
	gate.AwaitLog("shadowing")

	as(gate, "alice").Get(payrollQueue).Expect(200)
	want := map[string]string{
		as(gate, "bob").Get(payrollQueue).Expect(200).Header.Get("X-Decision-Id"):                     `"allow":false`,
		as(gate, "bob").Get("/api/queues/prod").Expect(200, "payroll.eu").Header.Get("X-Decision-Id"): "queue:payroll.eu would be left out",
	}
	testgate.Eventually(t, "both are counted", func() bool { return gate.Metric("mqgate_shadow_disagreements_total") == 2 })
	for _, record := range gate.Records() {
		if record.Type != "shadow" {
			continue
		}
		of := decode[struct{ Of string }](t, record.JSON).Of
		if want[of] == "" || !strings.Contains(record.JSON, want[of]) || !strings.Contains(record.JSON, "payroll.rego:3") {
			t.Errorf("unexpected: %s", record.JSON)
		}
		delete(want, of)
	}
	if len(want) > 0 {
		t.Errorf("not on record: %v", want)
	}

	gate.Write("candidate/payroll.rego", "package mqgate.custom\ndeny {")
	gate.Restart()
	as(gate, "bob").Get(payrollQueue).Expect(200)
	gate.AwaitLog("payroll.rego:2")
	if gate.Metric("mqgate_shadow_broken") != 1 || gate.Metric("mqgate_shadow_info") != 0 {
		t.Error("the broken candidate is not reported")
	}
	run(t, gate, 0, "audit", "verify")
}
