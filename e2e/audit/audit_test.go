// Package audit tests the real binary's audit log under crashes and a full disk.
package audit

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

var crashes = flag.Int("crashes", 5, "how often the server is killed under load")

const (
	apiKey  = "qk_audit_0123456789abcdef0123456789abcdef"
	popPath = "/api/v1/pop/queue/orders"
)

func start(t *testing.T, settings string) (*testgate.Gate, *standin.Broker) {
	t.Helper()
	broker := testgate.StartQueen(t)
	return testgate.Start(t, testgate.OneReader(broker.URL, apiKey)+"[audit]\n"+settings+"\n"), broker
}

// wantRecorded verifies the log, and looks in it for each id that a client saw.
func wantRecorded(t *testing.T, gate *testgate.Gate, ids []string) {
	t.Helper()
	gate.Output("audit", "verify")
	recorded := map[string]bool{}
	for line := range strings.Lines(gate.Output("audit", "query", "--json", "--principal", "key:acme-reader")) {
		var record struct{ ID string }
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		recorded[record.ID] = true
	}
	for _, id := range ids {
		if !recorded[id] {
			t.Fatalf("%q is not in the log, or two replies had it", id)
		}
		delete(recorded, id)
	}
}

func TestNoIDIsLostToKill9(t *testing.T) {
	t.Parallel()
	gate, _ := start(t, "segment_bytes = 32768")
	random := rand.New(rand.NewPCG(9, 9))
	var ids []string
	for range *crashes {
		var clients sync.WaitGroup
		var replies atomic.Int64
		seen := make([][]string, 8)
		for i := range seen {
			clients.Go(func() {
				for range 100_000 {
					reply, err := gate.Gateway.Bearer(apiKey).Try(http.MethodGet, popPath, "")
					if err != nil {
						return
					}
					seen[i] = append(seen[i], reply.Header.Get("X-Decision-Id"))
					replies.Add(1)
				}
			})
		}
		enough := 1 + random.Int64N(600)
		testgate.Eventually(t, "the load is under way", func() bool { return replies.Load() >= enough })
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		gate.Kill()
		clients.Wait()
		for _, some := range seen {
			ids = append(ids, some...)
		}
		gate.Start()
	}
	wantRecorded(t, gate, ids)
	files, _ := os.ReadDir(gate.Path("data/audit"))
	t.Logf("%d crashes, %d ids, %d files", *crashes, len(ids), len(files))
}

func TestTheManualsCommandsWorkBesideARunningServer(t *testing.T) {
	t.Parallel()
	gate, _ := start(t, "")
	gate.Gateway.Bearer(apiKey).Get(popPath)
	gate.Gateway.Bearer("qk_wrong").Get(popPath).Expect(http.StatusUnauthorized)
	manual := testgate.ProjectFile(t, "docs/audit.md")
	examples := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual, -1)
	script := `mqgate() { "$MQGATE" "$@"; }` + "\n"
	for _, example := range examples {
		script += example[1]
	}
	shell := exec.CommandContext(t.Context(), "sh", "-e")
	shell.Dir, shell.Env, shell.Stdin = gate.Dir, append(os.Environ(), "MQGATE="+testgate.Binary(t)), strings.NewReader(script)
	out, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "The audit log is whole") || !strings.Contains(string(out), "refused") {
		t.Fatalf("%v\n%s", err, out)
	}
	if all := gate.Output("audit", "query", "--type", "all", "--json"); strings.Contains(all, "qk_") {
		t.Errorf("a key is in the log:\n%s", all)
	}
}
