//go:build real

package fleet_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

func (f *fleet) awaitLogout(token string, nodes ...node) {
	f.Helper()
	for _, n := range nodes {
		f.eventually("the token is refused", func() bool { return n.Gateway.Bearer(token).Get("/auth/me").Status == 401 })
	}
}

func TestPostgresIsRestoredUnderRunningNodes(t *testing.T) {
	f := prepare(t, plans{"acme": "max_queues = 2"}, "").grow(2)
	a, b, lost, later := f.nodes[0], f.nodes[1], f.token("acme"), f.token("acme")
	backup, err := stores.Postgres.Dump(f.stores.PostgresURL)
	testgate.Check(t, err)
	for _, token := range []string{lost, f.token("acme")} {
		a.Gateway.Bearer(token).Post("/auth/logout", "").Expect(200)
		f.awaitLogout(token, b)
	}
	f.wantStatus("two queues", push(as("acme", a), "one", "two"), 201)
	root(a).Do(http.MethodPut, "/api/queues/%2F/lost", `{"durable":true}`).Expect(201)

	// No real restore ends within the two seconds for which a node goes by the broker's last listing.
	time.Sleep(2 * time.Second)
	testgate.Check(t, stores.Postgres.Restore(f.stores.PostgresURL, backup))
	f.eventually("a logout passes", func() bool { return a.Gateway.Bearer(later).Post("/auth/logout", "").Status != 503 })
	f.awaitLogout(later, b)
	f.awaitLogout(lost, f.grow(3).nodes...)
	for _, n := range f.nodes {
		f.eventually("a third queue is refused", func() bool { return push(as("acme", n), "three") == 403 })
		f.eventually("the topology is the backup's", func() bool { return root(n).Get("/api/queues/%2F/lost").Status == 404 })
	}
}

func TestUsageOutlastsAStopWithoutPostgres(t *testing.T) {
	f := prepare(t, plans{"acme": "monthly_messages = 100"}, "").grow(2)
	stopped, killed := f.nodes[0], f.nodes[1]
	stores.Postgres.Kill()
	mend := once(t, func() { testgate.Check(t, stores.Postgres.Restart()) })
	f.wantStatus("a push", push(as("acme", killed), batch(30)...), 201)
	killed.AwaitLog("usage cannot be stored")
	killed.Kill()
	f.wantStatus("a push", push(as("acme", stopped), batch(40)...), 201)
	stopped.Stop()

	mend()
	testgate.Check(t, stores.Valkey.Restart())
	stopped.Start()
	killed.Start()
	if got := f.published(stopped, "acme"); got != 70 {
		t.Errorf("the usage has %d messages, want 70", got)
	}
	f.wantStatus("past the quota", push(as("acme", killed), batch(31)...), 403)
}
