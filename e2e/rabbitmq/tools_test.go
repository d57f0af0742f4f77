//go:build real

package rabbitmq_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheBrokersRabbitmqadmin(t *testing.T) {
	g := startReal(t, root+alice, "payroll.eu")
	g.writeGrants(denyPayroll)
	g.reload()
	g.Write("rabbitmqadmin", direct(t, "GET", "/cli/rabbitmqadmin", ""))
	host, port, _ := net.SplitHostPort(g.Management.Address)
	run := func(name, words string) string {
		t.Helper()
		command := exec.Command("python3", append([]string{"rabbitmqadmin", "-H", host, "-P", port, "-u", name, "-p", "plain", "-f", "tsv"}, strings.Fields(words)...)...)
		command.Dir = g.Dir
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("rabbitmqadmin %s: %v\n%s", words, err, output)
		}
		return strings.Join(strings.Fields(string(output)), " ")
	}
	users := strings.ReplaceAll(root+alice, password, "plain")
	g.writeUsers(users)
	g.reload()

	expect(t, "vhosts", run("alice", "list vhosts name"), "name prod")
	run("alice", "-V prod declare exchange name=events type=topic")
	run("alice", "-V prod declare queue name=orders durable=true")
	run("alice", "-V prod declare binding source=events destination=orders routing_key=order.#")
	expect(t, "bindings", run("alice", "list bindings source routing_key"), "source routing_key orders events order.#")
	run("alice", "-V prod purge queue name=orders")
	run("root", "-V prod export prod.json")
	run("root", "export all.json")
	run("alice", "-V prod delete binding source=events destination_type=queue destination=orders properties_key=order.%23")
	run("alice", "-V prod delete queue name=orders")
	run("alice", "-V prod delete exchange name=events")
	expect(t, "queues after deleting", run("root", "list queues name"), "name payroll.eu")
	run("root", "-V prod import prod.json")

	g.Stop()
	g.sections = strings.Replace(g.sections, "extended", "core", 1)
	g.writeUsers(users)
	g.Start()
	g.awaitReady()
	expect(t, "queues", run("alice", "list queues"), "name messages orders 0")
	expect(t, "the overview", run("alice", "show overview rabbitmq_version object_totals.queues"), "rabbitmq_version object_totals.queues 4.3.4 1")
	run("root", "export core.json")
	run("root", "import all.json")
}

// TestGuide runs the guide's own commands, in its order, on a broker that has a user and queues.
func TestGuide(t *testing.T) {
	g := prepareReal(t, "")
	direct(t, "PUT", "/api/users/alice", `{"password":"wonderland","tags":"management"}`)
	direct(t, "PUT", "/api/permissions/prod/alice", `{"configure":"","write":"","read":".*"}`)
	direct(t, "PUT", "/api/queues/prod/orders", `{"durable":true}`)
	direct(t, "PUT", "/api/queues/prod/payroll.eu", `{"durable":true}`)

	ports := strings.NewReplacer("127.0.0.1:15680", g.Management.Address, "127.0.0.1:15672", rabbit.ManagementAddress,
		"127.0.0.1:5672", rabbit.AMQPAddress, "127.0.0.1:8181", adminAddress)
	g.Env = []string{"RABBITMQ_PASSWORD=the-services-password", "ALICE_PASSWORD=wonderland", "ENFORCER_PASSWORD=" + enforcerPassword}
	steps, home := blocks(t, "sh"), g.Dir
	next := func() string {
		t.Helper()
		command := exec.Command("sh", "-ec", `PATH="$0:$PATH"; `+ports.Replace(steps[0]), filepath.Dir(testgate.Binary(t)))
		command.Dir, command.Env = home, append(rabbit.Env(), g.Env...)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s%v\n%s", steps[0], err, output)
		}
		steps = steps[1:]
		return string(output)
	}

	next()
	next()
	g.Dir = filepath.Join(home, "gate")
	config := regexp.MustCompile(`(?s)\[management\].*?\n\n`).ReplaceAllLiteralString(string(testgate.Must(os.ReadFile(g.Path("mqgate.toml")))(t)), blocks(t, "toml")[0]+"\n")
	g.Write("mqgate.toml", ports.Replace(config))
	g.Start()
	g.awaitReady()
	client := g.Management.Basic("alice", "wonderland")
	expect(t, "queues", len(listedNames(client, "/api/queues/prod")), 2)
	next()
	testgate.Eventually(t, "the grant is live", func() bool { return len(listedNames(client, "/api/queues/prod")) == 1 })
	listed := next()
	expect(t, listed, strings.Contains(listed, "orders") && !strings.Contains(listed, "payroll"), true)

	next()
	testgate.Eventually(t, "the broker's login is live", func() bool { return g.ask("user", "username", "nobody").Status == 200 })
	next()
	// Without the guide's restart, a later test's alice would leave a connection that is listed for good.
	testgate.Check(t, rabbit.Restart())
	conn := testgate.Must(dial(t, "127.0.0.1", "alice", "wonderland", "prod"))(t)
	expect(t, "alice consumes orders", consumes(t, conn, "orders"), true)
	expect(t, "alice consumes payroll", consumes(t, conn, "payroll.eu"), false)
	testgate.NewClient(t, rabbit.ManagementAddress).Basic("alice", "wonderland").Get("/api/queues").Expect(401)
	expect(t, "steps not run", len(steps), 0)
}
