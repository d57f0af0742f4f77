package serving

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

const grants = "policies/grants.csv"

const slowTest = "package slow_test\n\ntest_slow if {\n\tsome a in numbers.range(1, 9999)\n\tsome b in numbers.range(1, 9999)\n\ta + b < 0\n}\n"

const withBob, typo = ownPolicy + management + users, "enabel = true\n"

var withEveForBob = strings.ReplaceAll(withBob, "bob", "eve")

func denyRule(condition string) string {
	return "package mqgate.custom\n\ndeny contains \"the site's rule\" if {\n\t" + condition + "\n}\n"
}

func hiding(queue string) string { return denyRule(fmt.Sprintf("input.resource.name == %q", queue)) }

func visible(gate *testgate.Gate) string {
	var queues []struct{ Name string }
	bob(gate).Get("/api/queues").Expect(200).JSON(&queues)
	return fmt.Sprint(queues)
}

func awaitVisible(t *testing.T, gate *testgate.Gate, want string) {
	t.Helper()
	testgate.Eventually(t, "bob sees "+want, func() bool { return visible(gate) == want })
}

func startWithQueues(t *testing.T, files testgate.Files, queues ...string) *testgate.Gate {
	t.Helper()
	gate := testgate.Start(t, ownPolicy+management+users, testgate.Policy(t), files)
	declare(gate, queues...)
	return gate
}

func TestRuleGoesLiveHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a", "b")
	gate.Write("policies/site.rego", hiding("a"))
	awaitVisible(t, gate, "[{b}]")
	testgate.Check(t, os.WriteFile(gate.Path("policies/site.rego"), []byte("\ufeff"+strings.ReplaceAll(hiding("b"), "\n", "\r\n")), 0o600))
	awaitVisible(t, gate, "[{a}]")
	testgate.Check(t, os.Remove(gate.Path("policies/site.rego")))
	awaitVisible(t, gate, "[{a} {b}]")
	gate.Write("policies/team/deep/site.rego", hiding("a"))
	awaitVisible(t, gate, "[{b}]")
}

func TestEverySwapOfAConfigMapGoesLive(t *testing.T) {
	t.Parallel()
	gate := testgate.New(t, ownPolicy+management+users)
	mount := func(version, rule string) {
		files := testgate.Policy(t)
		files["policies/site.rego"] = rule
		for path, content := range files {
			name := strings.TrimPrefix(path, "policies/")
			gate.Write("policies/"+version+"/"+name, content)
			top, _, _ := strings.Cut(name, "/")
			if err := os.Symlink("..data/"+top, gate.Path("policies/"+top)); !os.IsExist(err) {
				testgate.Check(t, err)
			}
		}
		previous, _ := os.Readlink(gate.Path("policies/..data"))
		testgate.Check(t, os.Symlink(version, gate.Path("policies/..data_tmp")))
		testgate.Check(t, os.Rename(gate.Path("policies/..data_tmp"), gate.Path("policies/..data")))
		if previous != "" {
			testgate.Check(t, os.RemoveAll(gate.Path("policies/"+previous)))
		}
	}
	mount("..2025_01", hiding("none"))
	gate.Start()
	declare(gate, "a", "b")
	mount("..2025_02", hiding("a"))
	awaitVisible(t, gate, "[{b}]")
	mount("..2025_03", hiding("b"))
	awaitVisible(t, gate, "[{a}]")
}

func TestBrokenFileKeepsTheLastGoodState(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a", "b")
	gate.Write("policies/site.rego", hiding("a"))
	gate.Reload()
	for _, test := range []struct{ file, content, part, message string }{
		{"policies/site.rego", "package mqgate.custom\n\ndeny[\"old\"] {\n\ttrue\n}\n", "policy", "site.rego:3"},
		{"policies/site.rego", denyRule(`"x" in input.principal.tag`), "policy", "site.rego:4"},
		{grants, "p, member, *, *, *, allow\np, user:bob, vhost:v, queue:a,b, read, deny\n", "policy", "grants.csv:2"},
		{"mqgate.toml", "data_dir = 'data'\nenabel = true\n", "config", "mqgate.toml:2"},
	} {
		good, failures := gate.Read(test.file), gate.Metric("mqgate_reload_failures_total")
		gate.Write(test.file, test.content)
		gate.Reload()
		gate.AwaitLog(test.message)
		if gate.Metric("mqgate_reload_stale", `"`+test.part+`"`) != 1 || gate.Metric("mqgate_reload_failures_total") <= failures {
			t.Errorf("%s: the metrics do not show it", test.message)
		}
		if got := visible(gate); got != "[{b}]" {
			t.Errorf("%s: bob sees %s", test.message, got)
		}
		if result := gate.Run("check"); result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, test.message) {
			t.Errorf("%s: check gave %+v", test.message, result)
		}
		if gate.Write(test.file, good); !gate.Reload() {
			t.Errorf("%s: the mended file did not reload", test.message)
		}
	}
}

func TestKeyIsRevokedWhileThePolicyIsBroken(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, ownPolicy+tenants, testgate.Policy(t))
	gate.Write("policies/site.rego", "not rego")
	gate.Configure(ownPolicy + strings.Replace(tenants, testgate.KeyHash(acmeKey), testgate.KeyHash("qk_new"), 1))
	awaitStatus(t, gate.Gateway.Bearer(acmeKey), pop, 401)
}

func TestReloadNeverWidensTheLoginMode(t *testing.T) {
	t.Parallel()
	open, tokens := management+"authentication = false\n", management+tokenSection("management", "secret = '"+secret+"'")
	gate := testgate.Start(t, open)
	anyone, holder := gate.Management.Basic("any", "one"), gate.Management.Basic("", testgate.Token(t, secret, claimsFor("management")))
	for i, step := range []struct {
		config               string
		anyone, holder, root int
	}{
		{open, 200, 200, 200},
		{tokens, 401, 200, 401},
		{open, 401, 401, 401},
		{open + users, 401, 401, 200},
		{open, 401, 401, 401},
		{tokens, 401, 401, 401},
	} {
		gate.Configure(step.config)
		gate.Reload()
		got := [3]int{anyone.Get(overview).Status, holder.Get(overview).Status, root(gate).Get(overview).Status}
		if want := [3]int{step.anyone, step.holder, step.root}; got != want {
			t.Errorf("step %d: got %v, want %v", i, got, want)
		}
	}
	gate.Restart()
	holder.Get(overview).Expect(200)
}

func TestNoRequestFailsDuringReloads(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a")
	var stop atomic.Bool
	var asking sync.WaitGroup
	defer asking.Wait()
	defer stop.Store(true)
	asking.Go(func() {
		for sent := 0; !stop.Load() && sent < 20_000; sent++ {
			if reply, err := bob(gate).Try("GET", "/api/queues/v/a", ""); err != nil || reply.Status != 200 {
				t.Errorf("got %+v, %v", reply, err)
				return
			}
		}
	})
	for i := range 3 {
		if gate.Write("policies/site.rego", hiding(fmt.Sprint("q", i))); !gate.Reload() {
			t.Error("the rule did not load")
		}
	}
}

func TestRoleAddedAndRemovedFlipsARequest(t *testing.T) {
	t.Parallel()
	const base = "p, tag:administrator, vhost:*, *, *, allow\np, role:ops, vhost:v, queue:*, read, allow\n"
	gate := startWithQueues(t, testgate.Files{grants: base}, "a")
	for _, step := range []struct {
		lines, visible string
		status         int
	}{{"", "[]", 404}, {"g, user:bob, role:ops\n", "[{a}]", 200}, {"", "[]", 404}} {
		gate.Write(grants, base+step.lines)
		awaitVisible(t, gate, step.visible)
		bob(gate).Get("/api/queues/v/a").Expect(step.status)
	}
}

func TestGrantsMatchNamesLiterallyButForStars(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, testgate.Files{grants: `p, tag:administrator, vhost:*, *, *, allow
p, user:bob, vhost:v, queue:eu.*.log, read, allow
p, user:bob, vhost:v, queue:a*, read, allow
p, user:bob, vhost:v, "queue:a,b", read, deny
`}, "a", "a,b", "eu.web.log", "eu.web.pay", "euXweb.log")
	if got := visible(gate); got != "[{a} {eu.web.log}]" {
		t.Errorf("bob sees %s", got)
	}
}

func TestFailingBuiltInRefusesAndIsRecorded(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, ownPolicy+tenants, testgate.Policy(t), testgate.Files{"policies/site.rego": denyRule("to_number(input.resource.name) > 5")})
	acme := gate.Gateway.Bearer(acmeKey)
	acme.Post(push, strings.Replace(pushBody, "jobs", "4", 1)).Expect(201)
	reply := acme.Post(push, strings.Replace(pushBody, "jobs", "abc", 1))
	if record := gate.Record(reply); reply.Status < 400 || record.Allow || !strings.Contains(record.JSON, "to_number") {
		t.Errorf("got %d, recorded as %s", reply.Status, record.JSON)
	}
	if gate.Metric("mqgate_decisions_total", `outcome="error"`) != 1 {
		t.Error("the error is not counted")
	}
}

func TestNothingReloadsUntilSomethingChanges(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, ownPolicy+management+users, testgate.Policy(t))
	time.Sleep(1500 * time.Millisecond)
	if gate.Metric("mqgate_reload_timestamp_seconds") != 0 {
		t.Error("it reloaded")
	}
}

func TestAStreamOfEditsDoesNotHoldBackAReload(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a", "b")
	edits := 0
	testgate.Eventually(t, "the rule is live", func() bool {
		edits++
		gate.Write("policies/site.rego", fmt.Sprintln(hiding("a"), "# edit", edits))
		time.Sleep(30 * time.Millisecond) // less than a policy takes to load
		return visible(gate) == "[{b}]"
	})
}

func TestKeyIsRevokedWhileASlowPolicyLoads(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, ownPolicy+tenants, testgate.Policy(t))
	gate.Write("policies/slow_test.rego", slowTest)
	gate.Configure(ownPolicy + strings.Replace(tenants, testgate.KeyHash(acmeKey), testgate.KeyHash("qk_new"), 1))
	awaitStatus(t, gate.Gateway.Bearer(acmeKey), pop, 401)
	if gate.Metric("mqgate_reload_stale", `"policy"`) != 0 {
		t.Error("the revocation waited until the policy had failed")
	}
}

func TestANewUserWaitsForItsRule(t *testing.T) {
	t.Parallel()
	for name, obstacle := range map[string]string{"slow": slowTest, "broken": "not rego"} {
		t.Run(name, func(t *testing.T) {
			gate := startWithQueues(t, nil, "a", "b")
			eve := gate.Management.Basic("eve", "eve-password")
			gate.Together(func() {
				gate.Write("policies/slow_test.rego", obstacle)
				gate.Write("policies/site.rego", hiding("a"))
				gate.Configure(withEveForBob)
			})
			testgate.Eventually(t, "bob is revoked", func() bool {
				gate.Signal(syscall.SIGHUP)
				time.Sleep(400 * time.Millisecond)
				return bob(gate).Get(overview).Status == 401
			})
			eve.Get("/api/queues/v/a").Expect(401)
			if name == "broken" {
				testgate.Eventually(t, "the metric shows it", func() bool { return gate.Metric("mqgate_reload_stale", `"config"`) == 1 })
				gate.Write("policies/slow_test.rego", "package slow_test\n")
				awaitStatus(t, eve, "/api/queues/v/b", 200)
				if eve.Get("/api/queues/v/a").Status == 200 {
					t.Error("the rule is not live")
				}
			}
		})
	}
}

func TestAPolicyThatBrokeEarlierHoldsUpNoUser(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a")
	gate.Write("policies/site.rego", "not rego")
	gate.AwaitLog("the policy did not reload")
	gate.Configure(withEveForBob)
	awaitStatus(t, gate.Management.Basic("eve", "eve-password"), "/api/queues/v/a", 200)
}

func TestANewUserWaitsForItsRuleInAPolicyThatBrokeEarlier(t *testing.T) {
	t.Parallel()
	for _, broken := range []string{"broken.rego", "broken.rego.txt"} {
		t.Run(broken, func(t *testing.T) {
			gate := startWithQueues(t, nil, "a")
			gate.Write("policies/"+broken, "not rego")
			gate.Reload()
			gate.Together(func() {
				gate.Write("policies/site.rego", hiding("a"))
				gate.Configure(withEveForBob)
			})
			gate.Reload()
			gate.Management.Basic("eve", "eve-password").Get("/api/queues/v/a").Expect(401)
		})
	}
}

func TestAnEditThatIsUndoneWhileItLoadsLeavesNoUserWithoutItsRule(t *testing.T) {
	t.Parallel()
	const slowButSound = "package slow_test\n\ntest_slow if {\n\tcount([a | some a in numbers.range(1, 1500); some b in numbers.range(1, 1000); a + b < 0]) == 0\n}\n"
	gate := startWithQueues(t, nil, "a", "b")
	gate.Write("policies/site.rego", hiding("a"))
	gate.Reload()
	gate.Together(func() {
		gate.Configure(typo + withEveForBob)
		gate.Write("policies/site.rego", hiding("none"))
		gate.Write("policies/slow_test.rego", slowButSound)
	})
	time.Sleep(600 * time.Millisecond) // The policy is loading.
	gate.Together(func() {
		gate.Configure(withBob)
		gate.Write("policies/slow_test.rego", "not rego")
	})
	if gate.Reload(); visible(gate) != "[{b}]" {
		t.Errorf("bob sees %s", visible(gate))
	}
}

func TestARuleWaitsForItsUserToGo(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"sound before": withBob, "broken before": typo + withBob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := startWithQueues(t, nil, "a", "b")
			gate.Write("policies/site.rego", hiding("a"))
			gate.Reload()
			gate.Configure(before)
			gate.Reload()
			gate.Together(func() {
				gate.Configure(typo + withEveForBob)
				testgate.Check(t, os.Remove(gate.Path("policies/site.rego")))
			})
			for range 2 {
				if gate.Reload(); visible(gate) != "[{b}]" || gate.Metric("mqgate_reload_stale", `"policy"`) != 1 {
					t.Fatalf("bob sees %s", visible(gate))
				}
			}
			gate.Configure(withEveForBob)
			awaitStatus(t, gate.Management.Basic("eve", "eve-password"), "/api/queues/v/a", 200)
		})
	}
}

func TestAConfigurationThatBrokeEarlierHoldsUpNoRule(t *testing.T) {
	t.Parallel()
	gate := startWithQueues(t, nil, "a", "b")
	gate.Write("mqgate.toml", "not TOML")
	gate.Reload()
	gate.Write("policies/site.rego", hiding("a"))
	awaitVisible(t, gate, "[{b}]")
}

func TestHangUpWaitsForAFileThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a writer has its file open")
	}
	const allow, deny = "p, member, *, *, *, allow\n", "p, user:bob, vhost:v, queue:%s, read, deny\n"
	gate := startWithQueues(t, testgate.Files{grants: "p, tag:administrator, vhost:*, *, *, allow\n" + allow + fmt.Sprintf(deny, "a")}, "a", "b", "c")
	file := testgate.Must(os.Create(gate.Path(grants)))(t)
	testgate.Must(file.WriteString(allow))(t)
	gate.Signal(syscall.SIGHUP)
	time.Sleep(time.Second)
	testgate.Must(fmt.Fprintf(file, deny+deny, "a", "b"))(t)
	testgate.Check(t, file.Close())
	awaitVisible(t, gate, "[{c}]")
	if live := strings.Count(gate.Output("audit", "query", "--type", "live", "--json"), "\n"); live != 2 {
		t.Errorf("%d revisions went live, want the first and the whole file", live)
	}
}
