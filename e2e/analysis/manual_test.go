package analysis_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

// shell runs a line in the gate's folder, with mqgate on the path.
func shell(t *testing.T, gate *testgate.Gate, line string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-c", line)
	command.Dir, command.Env = gate.Dir, append(os.Environ(), "PATH="+filepath.Dir(testgate.Binary(t))+":"+os.Getenv("PATH"))
	output, _ := command.CombinedOutput()
	if code := command.ProcessState.ExitCode(); code != exitCode(strings.HasSuffix(line, "# exits 1")) {
		t.Fatalf("%s: exit code %d\n%s", line, code, output)
	}
	return string(output)
}

var (
	fenced = regexp.MustCompile("(?s)```(\\w+)(?: title=\"(.*?)\")?\n(.*?)```")
	// Spacing and the lines of the shipped policy are no promise of the manual's.
	incidental = regexp.MustCompile(`management\.rego:\d+|grants\.csv:\d+| +`)
)

// follow does what a page says: it runs commands, finds each line of their
// printed output, saves files, and hands settings to configure.
func follow(t *testing.T, gate *testgate.Gate, text string, configure func(title, settings string)) (transcript string) {
	output := ""
	for _, block := range fenced.FindAllStringSubmatch(text, -1) {
		switch language, title, body := block[1], block[2], block[3]; language {
		case "sh":
			for line := range strings.Lines(body) {
				output = shell(t, gate, strings.TrimSpace(line))
				transcript += output
			}
		case "text":
			for line := range strings.SplitSeq(body, "\n") {
				if !strings.Contains(incidental.ReplaceAllString(output, ""), incidental.ReplaceAllString(line, "")) {
					t.Errorf("%q is not in\n%s", line, output)
				}
			}
		case "toml":
			configure(title, body)
		case "rego", "yaml":
			gate.Write(title, body)
		}
	}
	return transcript
}

func TestAnEngineerShipsARule(t *testing.T) {
	t.Parallel()
	gate := startOffice(t)
	as(gate, "bob").Get(payrollQueue).Expect(200)
	as(gate, "bob").Get("/api/queues/prod").Expect(200)
	host := httptest.NewServer(http.FileServer(http.Dir(gate.Path("public"))))
	defer host.Close()
	follow(t, gate, strings.Replace(testgate.ProjectFile(t, "docs/ship-a-rule.md"), "https://policies.example.com", host.URL, 1), func(title, settings string) {
		if title == "bundle" {
			gate.Stop()
			gate.Configure(office + settings)
			gate.Start()
			return
		}
		gate.Configure(settings + ownPolicy + office)
		gate.AwaitLog("shadowing")
		as(gate, "bob").Get(payrollQueue).Expect(200)
		testgate.Eventually(t, "the shadow disagrees", func() bool { return gate.Metric("mqgate_shadow_disagreements_total") == 1 })
	})
	as(gate, "bob").Get(payrollQueue).Expect(404)
	as(gate, "alice").Get(payrollQueue).Expect(200)
}

func TestTheRecipeComparesAPullRequestWithItsBase(t *testing.T) {
	t.Parallel()
	gate := testgate.New(t, ownPolicy+office, testgate.Policy(t))
	shell(t, gate, "git init -q && git add . && git -c user.name=ci -c user.email=ci@example.com commit -qm base")
	recipe := "'" + filepath.Join(testgate.Root(t), "deploy/ci/policy-diff.sh") + "' HEAD"
	if output := shell(t, gate, recipe); !strings.Contains(output, "**Nothing changes.**") {
		t.Error(output)
	}
	gate.Write("policies/payroll.rego", payrollRule)
	if output := shell(t, gate, recipe); !strings.Contains(output, "- **What:** `queue:payroll.*`") {
		t.Error(output)
	}
	gate.Write("policies/cases.yaml", "cases: [{as: 'user:bob', request: GET "+payrollQueue+", expect: allow}]")
	shell(t, gate, recipe+" # exits 1")
}

func TestAnAuditorInvestigates(t *testing.T) {
	t.Parallel()
	gate := startOffice(t)
	id := as(gate, "bob").Get(payrollQueue).Expect(200).Header.Get("X-Decision-Id")
	tuesday := time.Now().UTC().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(tuesday) + 5*time.Millisecond)
	gate.Write("policies/payroll.rego", payrollRule)
	gate.Restart()
	as(gate, "bob").Get(payrollQueue).Expect(404)

	transcript := follow(t, gate, strings.NewReplacer(
		"2027-01-05T14:00:00Z", tuesday.Format(time.RFC3339), "42-9f3c1b7e5d20-1734", id,
		"2027-01-05", tuesday.AddDate(0, 0, -1).Format(time.DateOnly), "2027-01-06", tuesday.AddDate(0, 0, 2).Format(time.DateOnly),
	).Replace(testgate.ProjectFile(t, "docs/investigate.md")), nil)
	if strings.Count(transcript, id) < 2 || !strings.Contains(gate.Read("payroll.csv"), id) {
		t.Errorf("bob's request is missing:\n%s", transcript)
	}
}
