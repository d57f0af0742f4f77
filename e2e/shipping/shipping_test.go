//go:build real

package shipping

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestEveryIDArrivesOnceThroughCrashes(t *testing.T) {
	f := newFleet(t, "segment_bytes = 262144")
	nodes := []*testgate.Gate{f.start(), f.start(), f.start()}
	traffic := startLoad(t, nodes)
	traffic.await(t, 2000)

	nodes[0].Kill()
	traffic.await(t, 500)
	nodes[0].Start()
	traffic.await(t, 1500)

	stores.Valkey.Kill()
	nodes[0].AwaitLog("the fleet's counters are lost")
	traffic.await(t, 500)
	testgate.Check(t, stores.Valkey.Restart())
	traffic.await(t, 500)

	stores.Postgres.Kill()
	nodes[1].AwaitLog("the audit log cannot be shipped")
	testgate.Eventually(t, "the lag shows", func() bool { time.Sleep(100 * time.Millisecond); return nodes[1].Metric(lag) > 3 })
	nodes[2].Kill() // with a backlog
	testgate.Check(t, stores.Postgres.Restart())
	nodes[2].Start()
	nodes[1].AwaitLog("the audit log is shipped again")
	nodes[0].AwaitLog("the fleet's counters are back")
	traffic.await(t, 1500)

	ids := traffic.stop()
	for _, node := range nodes {
		last := pop(node, 1)
		f.awaitShipped(last...)
		ids = append(ids, last...)
	}
	f.wantOnce(ids)
	nodes[0].Output("audit", "verify")
	testgate.Eventually(t, "the lag is gone", func() bool { return nodes[1].Metric(lag) < 3 })
	t.Logf("%d ids", len(ids))
}

func TestASingleNodesLogAnswersTheSameAfterItJoins(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "segment_bytes = 32768")
	single := testgate.Start(t, f.alone)
	ids := pop(single, 200)
	single.Gateway.Bearer("qk_wrong").Get(popPath)
	single.Output("audit", "rotate-key")
	single.Restart()
	ids = append(ids, pop(single, 5)...)
	single.Stop()
	moment := testgate.Moment()

	questions := [][]string{
		{"audit", "query", "--json", "--surface", "gateway", "--until", moment},
		{"audit", "query", "--csv", "--limit", "7", "--until", moment},
		{"audit", "query", "--outcome", "refused", "--until", moment},
		{"explain", "--id", ids[3]},
		{"who-can", "read", "queue:orders", "--in", "tenant:acme", "--at", moment},
		{"policy", "replay", "policies", "--until", moment},
	}
	var answers []string
	for name, content := range testgate.Policy(t) {
		single.Write(name, content)
		f.auditor.Write(name, content)
	}
	for _, question := range questions {
		answers = append(answers, single.Output(question...))
	}
	single.Configure(f.joined)
	single.Start()
	other := f.start()
	for _, node := range []*testgate.Gate{other, single, other} {
		testgate.Moment()
		ids = append(ids, pop(node, 2)...)
	}
	other.Stop()
	single.Stop()
	f.wantOnce(ids)
	for i, question := range questions {
		for _, asker := range []*testgate.Gate{f.auditor, single} {
			if got := asker.Output(question...); got != answers[i] {
				t.Errorf("%v was\n%s\nand in the fleet is\n%s", question, answers[i], got)
			}
		}
	}
	if newest := idsOf(t, f.auditor.Output("audit", "query", "--json", "--principal", principal, "--limit", "6")); !slices.Equal(newest, ids[len(ids)-6:]) {
		t.Errorf("the newest are %v, want %v", newest, ids[len(ids)-6:])
	}
}

func TestAnOldCopyOfAFolderIsRefused(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	node := f.start()
	ids := pop(node, 3)
	f.awaitShipped(ids[2])
	testgate.Check(t, exec.Command("cp", "-a", node.Path("data/audit"), node.Path("backup")).Run())
	ids = append(ids, pop(node, 3)...)
	node.Stop()
	testgate.Check(t, os.RemoveAll(node.Path("data/audit")))
	testgate.Check(t, os.Rename(node.Path("backup"), node.Path("data/audit")))

	if result := node.Run("serve"); result.Code != 2 || !strings.Contains(result.Stderr, "Move it away") {
		t.Fatalf("%+v", result)
	}
	testgate.Check(t, os.Rename(node.Path("data/audit"), filepath.Join(node.Dir, "old")))
	node.Start()
	ids = append(ids, pop(node, 3)...)
	node.Stop()
	f.wantOnce(ids)
}

func TestARestoredDatabaseIsFilledUpAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "segment_bytes = 32768")
	node, db := f.start(), f.database()
	ids := pop(node, 50)
	f.awaitShipped(ids[49])
	restore := backUp(t, db)
	ids = append(ids, pop(node, 200)...)
	f.awaitShipped(ids[249])
	restore()
	f.awaitShipped(ids[249]) // with no new record to bring it up
	f.wantOnce(ids)
}
