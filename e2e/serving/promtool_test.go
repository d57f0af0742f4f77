//go:build real

package serving

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command("promtool", args...)
	command.Dir, command.Stdin = filepath.Join(testgate.Root(t), "deploy", "prometheus"), strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v (make test-real installs it): %v\n%s", args, err, output)
	}
}

func TestPromtoolAcceptsTheScrapeAndTheAlerts(t *testing.T) {
	promtool(t, everyMetric(t), "check", "metrics")
	promtool(t, "", "check", "config", "--syntax-only", "prometheus.yaml")
	promtool(t, "", "test", "rules", "alerts_test.yaml")
}

func TestPromtoolParsesTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testgate.Check(t, json.Unmarshal([]byte(testgate.ProjectFile(t, "deploy/grafana/mqgate.json")), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	if !strings.Contains(rules, "mqgate_") {
		t.Fatal("the dashboard has no queries")
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	testgate.Check(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", path)
}
