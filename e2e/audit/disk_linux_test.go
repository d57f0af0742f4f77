package audit

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mqgate/mqgate/internal/testgate"
)

// A limit on the size of files fails writes as a full disk does, the last one halfway.
func limitFileSize(t *testing.T, gate *testgate.Gate, size uint64) {
	t.Helper()
	if err := unix.Prlimit(gate.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
		t.Fatal(err)
	}
}

func TestAFullDiskRefusesRequestsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	gate, broker := start(t, "")
	client := gate.Gateway.Bearer(apiKey)
	var ids []string
	pop := func() bool {
		reply := client.Get(popPath)
		if reply.Status != http.StatusServiceUnavailable {
			ids = append(ids, reply.Header.Get("X-Decision-Id"))
		}
		return reply.Status != http.StatusServiceUnavailable
	}
	// The process log is a file too, and stays below the limit if the segment is well ahead.
	for range 100 {
		pop()
	}
	segments, _ := filepath.Glob(gate.Path("data/audit/*.ndjson"))
	live, err := os.Stat(segments[0])
	if err != nil {
		t.Fatal(err)
	}
	limitFileSize(t, gate, uint64(live.Size())+2000)
	testgate.Eventually(t, "the disk is full", func() bool { return !pop() })

	broker.Record()
	for range 50 {
		client.Get(popPath).Expect(http.StatusServiceUnavailable)
	}
	for _, request := range broker.Requests() {
		t.Errorf("the broker was reached: %+v", request)
	}
	if failures := gate.Metric("mqgate_audit_errors_total"); failures < 51 {
		t.Errorf("the metric counts %v failures", failures)
	}
	wantRecorded(t, gate, ids)

	limitFileSize(t, gate, unix.RLIM_INFINITY)
	if !pop() || len(broker.Requests()) == 0 {
		t.Error("service did not resume")
	}
	gate.Stop()
	wantRecorded(t, gate, ids)
}
