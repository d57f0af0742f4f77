//go:build real

package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

// behindNginx runs the manual's configuration in front of the nodes.
func (f *fleet) behindNginx() testgate.Client {
	f.Helper()
	manual, err := os.ReadFile(filepath.Join(testgate.Root(f), "docs", "fleet.md"))
	testgate.Check(f.T, err)
	dir, address := f.TempDir(), testgate.FreeAddress(f)
	site := strings.NewReplacer(
		"listen 6711", "listen "+address,
		"10.0.0.1:6711", f.nodes[0].Gateway.Address, "10.0.0.2:6711", f.nodes[1].Gateway.Address, "10.0.0.3:6711", f.nodes[2].Gateway.Address,
	).Replace(string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1]))
	testgate.Check(f.T, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, `user root root; daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp; %s }`, site), 0o600))

	program, err := exec.LookPath(filepath.Join(testgate.Root(f), ".tools", "bin", "nginx"))
	if err != nil {
		program = "nginx"
	}
	var log strings.Builder
	nginx := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = &log
	testgate.Check(f.T, nginx.Start())
	f.Cleanup(func() {
		_ = nginx.Process.Signal(syscall.SIGTERM)
		if _ = nginx.Wait(); f.Failed() {
			f.Logf("nginx's log:\n%.8000s", &log)
		}
	})
	client := testgate.NewClient(f, address)
	f.eventually("nginx listens", func() bool { return status(client.Try(http.MethodGet, "/health", "")) != 0 })
	return client
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	f := prepare(t, plans{"acme": roomy + "\nmax_parked_pops = 100"}, "")
	// With this timeout, a node that held its parked pops would not stop in the test's time.
	f.config = strings.Replace(f.config, "shutdown_delay = '0s'", "shutdown_delay = '1s'\nshutdown_timeout = '10m'", 1)
	client := f.grow(3).behindNginx().Bearer(key("acme"))

	pushes, stopPushes := f.load(3*time.Millisecond, func(int) int { return push(client, "mail") })
	pops, stopPops := f.load(time.Millisecond, func(int) int {
		return status(client.Try(http.MethodGet, "/api/v1/pop/queue/idle?wait=true&timeout=90000&leaseSeconds=1", ""))
	})
	for _, n := range f.nodes {
		f.eventually("the pops are parked", func() bool { return f.broker.Parked() == 6 })
		n.Restart()
		served := n.Metric("mqgate_decisions_total", `"gateway"`)
		f.eventually("nginx has taken the node back", func() bool { return n.Metric("mqgate_decisions_total", `"gateway"`) > served+20 })
	}
	stopPushes()
	waking, stopWaking := f.load(10*time.Millisecond, func(i int) int { return push(client, fmt.Sprint("idle/", i)) })
	stopPops()
	stopWaking()

	t.Logf("pushes %v, pops %v", pushes.counts, pops.counts)
	f.wantOnly("pushes", pushes, 201)
	f.wantOnly("pops", pops, 200, 204)
	if stored := f.broker.Counts(tenantID("acme")).Accepted; stored != pushes.of(201)+waking.of(201) || pops.of(204) < 6 {
		t.Errorf("the broker stored %d messages of %d, and %d pops were released", stored, pushes.of(201)+waking.of(201), pops.of(204))
	}
	f.awaitUsage("acme")
}

func TestAStopLosesNoMessageOfAnAutoAckPop(t *testing.T) {
	f := prepare(t, plans{"acme": ""}, "").grow(2)
	stopping, other := f.nodes[0], f.nodes[1]
	f.broker.SetFault(standin.Fault{Path: "/api/v1/pop/queue/claimed", Lag: 1500 * time.Millisecond})
	poll := func(n node, queue, timeout string) <-chan int {
		got := make(chan int, 1)
		go func() {
			got <- status(as("acme", n).Try(http.MethodGet, "/api/v1/pop/queue/"+queue+"?wait=true&autoAck=true&timeout="+timeout, ""))
		}()
		return got
	}
	began := time.Now()
	claimed, idle := poll(stopping, "claimed", "90000"), poll(stopping, "idle", "90000")
	patient, brief := poll(other, "later", "90000"), poll(other, "idle", "5500")
	f.eventually("the pops are parked", func() bool { return f.broker.Parked() == 4 })

	f.wantStatus("a push", push(as("acme", other), "claimed"), 201)
	stopping.Stop()
	f.wantStatus("a pop whose message is on its way", <-claimed, 200)
	f.wantStatus("an idle pop", <-idle, 204)

	if f.wantStatus("a pop whose time is up", <-brief, 204); time.Since(began) < 5500*time.Millisecond {
		t.Errorf("it ended after %v", time.Since(began))
	}
	f.wantStatus("a push", push(as("acme", other), "later"), 201)
	f.wantStatus("a pop that has waited longer than a turn", <-patient, 200)
	f.eventually("each pop is metered once", func() bool {
		return strings.Contains(f.run(other, "usage", "--class", "consume", "--by", "month", "--csv"), ",consume,4,2,")
	})
}
