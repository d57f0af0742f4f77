package serving

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestAnArchiveThatCannotBeWrittenIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, management+users)
	declare(gate, "q")
	archive := gate.Path("data/audit/archive")
	testgate.Check(t, os.Rename(archive, archive+".away"))
	root(gate).Get("/api/queues").Expect(503)
	root(gate).Get("/api/queues").Expect(503)
	if gate.Metric("mqgate_audit_errors_total") != 2 || gate.Metric("mqgate_audit_failing") != 1 {
		t.Error("the metrics do not show two failures")
	}

	testgate.Check(t, os.Rename(archive+".away", archive))
	root(gate).Get("/api/queues").Expect(200)
	gate.AwaitLog("the audit archive can be written again")
	if strings.Count(gate.Log(), "the audit archive cannot be written") != 1 || gate.Metric("mqgate_audit_failing") != 0 {
		t.Error("want one line in the log, and the metric back at 0")
	}
}

func TestAFloodOfOptionsWithoutALoginIsSummarised(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, management+users)
	conn := gate.Management.Dial()
	testgate.Eventually(t, "a reply has no record of its own", func() (summarised bool) {
		conn.Send(strings.Repeat("OPTIONS /api/overview HTTP/1.1\r\nHost: gate\r\n\r\n", 250))
		for range 250 {
			summarised = conn.Reply().Expect(http.StatusOK).Header.Get("X-Decision-Id") == "" || summarised
		}
		return summarised
	})
}
