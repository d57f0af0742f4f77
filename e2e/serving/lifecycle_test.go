package serving

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func refusesToServe(t *testing.T, gate *testgate.Gate, causes ...string) {
	t.Helper()
	result := gate.Run("serve")
	for _, cause := range causes {
		if result.Code == 0 || !strings.Contains(result.Stderr, cause) {
			t.Errorf("got code %d and %q, want a refusal with %q", result.Code, result.Stderr, cause)
		}
	}
}

func TestShutdownFinishesRequestsAndFlushes(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, strings.Replace(tenants, "[plans.pro]", "[plans.pro]\nmonthly_messages = 1", 1))
	upload := gate.Gateway.Dial().Send(request("POST", push) + "Expect: 100-continue\r\nContent-Length: 40\r\n\r\n")
	upload.Reply().Expect(100)

	gate.Signal(syscall.SIGTERM)
	awaitStatus(t, gate.Admin, "/readyz", 503)
	gate.Admin.Get("/healthz").Expect(200)
	testgate.Eventually(t, "new connections are refused", func() bool { return !listening(gate.Gateway.Address) })
	reply := upload.Send(pushBody).Reply().Expect(201)
	upload.Close()
	if code := gate.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	gate.Record(reply)
	if records := gate.Records(); !strings.Contains(records[len(records)-1].JSON, `"closed":true`) {
		t.Errorf("the audit log ends with %s", records[len(records)-1].JSON)
	}
	gate.Start()
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(403, "quota") // The month's one message was counted.
}

func TestShutdownEndsOnTime(t *testing.T) {
	t.Parallel()
	broker, tenants := gateway(t)
	gate := testgate.Start(t, "shutdown_timeout = '200ms'\n"+tenants)
	gate.Gateway.Dial().Send(request("GET", pop+"?wait=true&timeout=90000") + "\r\n")
	testgate.Eventually(t, "the pop is parked", func() bool { return broker.Parked() == 1 })
	gate.Stop() // It would give up before the pop does.
}

func TestDataFilesArePrivateAndForOneServer(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.Start(t, management+users+tenants)
	declare(gate, "q")
	root(gate).Get("/api/queues").Expect(200)
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(201)
	testgate.Check(t, filepath.WalkDir(gate.Path("data"), func(path string, _ fs.DirEntry, err error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	refusesToServe(t, testgate.New(t, "data_dir = '"+gate.Path("data")+"'"), gate.Path("data"), "another")
	gate.Kill()
	gate.Start()
	root(gate).Get("/api/queues/v/q").Expect(200)
}

func TestPlainTextBeyondLoopbackIsRefused(t *testing.T) {
	t.Parallel()
	exposed := management + "listen = '0.0.0.0:15672'\n" + users
	gate := testgate.New(t, exposed)
	if result := gate.Run("check"); result.Code != 2 || !strings.Contains(result.Stdout+result.Stderr, "behind_tls_proxy") {
		t.Errorf("got %+v", result)
	}
	gate.Configure("behind_tls_proxy = true\n" + exposed)
	if result := gate.Run("check"); result.Code != 0 {
		t.Errorf("behind a proxy: %+v", result)
	}
}

func TestManagementIsOptIn(t *testing.T) {
	t.Parallel()
	if gate := testgate.Start(t, "[management]\n"+users); listening(gate.Management.Address) {
		t.Error("it listens without enable = true")
	}
}

func TestTakenManagementPortStopsNothingElse(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	gate := testgate.New(t, management+users+tenants)
	squatter, err := net.Listen("tcp", gate.Management.Address)
	testgate.Check(t, err)
	defer squatter.Close()
	gate.Start()
	gate.AwaitLog("address already in use")
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(201)
	if gate.Metric("mqgate_listener_up", `"management"`) != 0 || gate.Metric("mqgate_listener_up") != 2 {
		t.Error("the metric does not show exactly that listener as down")
	}
}

func TestUnopenedBrokerStopsNothingElseAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, management+users)
	declare(gate, "q")
	gate.Stop()
	databases, _ := filepath.Glob(gate.Path("data/*.db"))
	if len(databases) != 1 {
		t.Fatalf("the databases are %v", databases)
	}
	testgate.Check(t, os.Rename(databases[0], gate.Path("backup")))
	testgate.Check(t, os.WriteFile(databases[0], []byte(strings.Repeat("not a database ", 100)), 0o600))
	gate.StartUntil("/healthz")
	testgate.Eventually(t, "both listeners are up", func() bool { return gate.Metric("mqgate_listener_up") == 2 })
	gate.Admin.Get("/readyz").Expect(503)
	root(gate).Get("/api/overview").Expect(503, "broker not ready")
	gate.Management.Get("/api/overview").Expect(503, "broker not ready")

	testgate.Check(t, os.Rename(gate.Path("backup"), databases[0]))
	awaitStatus(t, gate.Admin, "/readyz", 200)
	root(gate).Get("/api/queues/v/q").Expect(200)
}

func TestPortConflictIsRefusedAtStartAndReload(t *testing.T) {
	t.Parallel()
	gate := testgate.New(t, "")
	_, port, _ := net.SplitHostPort(gate.Management.Address)
	for other, config := range map[string]string{
		"admin.listen":   management + "listen = '" + gate.Admin.Address + "'\n" + users,
		"reserved_ports": "reserved_ports = [" + port + "]\n" + management + users,
	} {
		gate.Configure(config)
		refusesToServe(t, gate, "management.listen", other)

		gate.Configure(management + users)
		gate.Start()
		gate.Configure(config)
		if gate.Reload() {
			t.Errorf("a conflict with %s reloaded", other)
		}
		gate.AwaitLog(other)
		root(gate).Get("/api/overview").Expect(200)
		gate.Stop()
	}
}

func TestCheckRefusesTheRouteTablesThatServeDoes(t *testing.T) {
	t.Parallel()
	for surface, endpoint := range map[string]string{"management": "overview", "admin": "metrics"} {
		files, table := testgate.Policy(t), "routes/"+surface+"/data.yaml"
		files["policies/"+table] = strings.Replace(files["policies/"+table], "endpoint: "+endpoint, "endpoint: misspelt", 1)
		gate := testgate.New(t, ownPolicy+management+users, files)
		refusesToServe(t, gate, table, "misspelt")
		if result := gate.Run("check"); result.Code != 2 || !strings.Contains(result.Stderr, table) {
			t.Errorf("%s: got %+v", surface, result)
		}
	}
}
