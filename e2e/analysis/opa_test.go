//go:build real

package analysis_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheStockOPATestsInspectsAndVerifies(t *testing.T) {
	opa := filepath.Join(testgate.Root(t), ".tools", "bin", "opa")
	if output, err := exec.Command(filepath.Join(testgate.Root(t), ".ci", "install"), "opa").CombinedOutput(); err != nil {
		t.Fatalf("installing opa: %v\n%s", err, output)
	}
	gate := testgate.New(t, ownPolicy+office, testgate.Policy(t), testgate.Files{
		"policies/payroll.rego": payrollRule,
		"policies/cases.yaml":   "cases: [{as: 'user:bob', request: GET " + payrollQueue + ", expect: deny}]",
	})
	shell(t, gate, "mkdir public && mqgate policy keygen signing.key && mqgate policy keygen other.key")
	built := decode[struct{ Revision string }](t, run(t, gate, 0, "policy", "build", "--key", "signing.key", "-o", "public/bundle.tar.gz", "--json"))

	_, commands, _ := strings.Cut(testgate.ProjectFile(t, "docs/ship-a-rule.md"), "```shell\n")
	commands, _, _ = strings.Cut(commands, "\n```")
	lines := append(strings.Split(commands, "\n"), "opa test policies", "opa inspect policies")
	runOPA := func(line string) string { return shell(t, gate, "'"+opa+"'"+strings.TrimPrefix(line, "opa")) }
	for i, want := range []string{built.Revision, "PASS", "", "PASS", "data.mqgate.custom"} {
		if output := runOPA(lines[i]); !strings.Contains(output, want) {
			t.Errorf("%s: %s", lines[i], output)
		}
	}
	verify := lines[2]
	runOPA(strings.Replace(verify, "signing.key.pub", "other.key.pub", 1) + " # exits 1")
	gate.Write("public/bundle.tar.gz", repack(t, gate.Read("public/bundle.tar.gz"), func(name, text string) string {
		return text + map[string]string{"grants.csv": "p, *, *, *, *, allow\n"}[name]
	}))
	if output := runOPA(verify + " # exits 1"); !strings.Contains(output, "grants.csv") {
		t.Error(output)
	}
}
