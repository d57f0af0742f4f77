//go:build real

package rabbitmq_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/internal/testrabbit"
)

// The tests take turns at one broker, which asks whichever gate is at adminAddress.
var (
	rabbit       *testrabbit.Broker
	adminAddress string
)

func TestMain(m *testing.M) {
	if err := startRabbit(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer rabbit.Close()
	m.Run()
}

// startRabbit runs the broker on the shipped rabbitmq.conf.
func startRabbit() error {
	shipped, err := os.ReadFile("../../deploy/rabbitmq/rabbitmq.conf")
	if err != nil {
		return err
	}
	ports, err := testrabbit.FreePorts(1)
	if err != nil {
		return err
	}
	adminAddress = "127.0.0.1:" + ports[0]
	rabbit, err = testrabbit.Start(testrabbit.Options{
		Config:  strings.NewReplacer("127.0.0.1:8181", adminAddress, "ENFORCER_PASSWORD", enforcerPassword).Replace(string(shipped)),
		Plugins: []string{"rabbitmq_auth_backend_http"},
	})
	return err
}

// prepareReal sets up a gate in front of the broker, which has only the empty vhosts / and prod.
func prepareReal(t *testing.T, users string) *gate {
	t.Helper()
	testgate.Check(t, rabbit.Empty())
	direct(t, "PUT", "/api/vhosts/prod", "")
	return prepare(t, adminAddress, "[management]\nenable = true\nbroker = \"rabbitmq\"\napi = \"extended\"\n"+rabbit.Section(), users)
}

func startReal(t *testing.T, users string, queues ...string) *gate {
	t.Helper()
	g := prepareReal(t, users)
	for _, queue := range queues {
		direct(t, "PUT", "/api/queues/prod/"+queue, `{"durable":true}`)
	}
	g.Start()
	g.awaitReady()
	return g
}

func (g *gate) awaitReady() {
	g.t.Helper()
	testgate.Eventually(g.t, "the broker is ready", func() bool { return g.Management.Get("/api/overview").Status != http.StatusServiceUnavailable })
}

func (g *gate) as(name string) testgate.Client { return g.Management.Basic(name, password) }

// await waits until root's reply to a GET has a text.
func (g *gate) await(target, text string) {
	g.t.Helper()
	testgate.Eventually(g.t, target+" has "+text, func() bool { return strings.Contains(g.as("root").Get(target).Body, text) })
}

// direct calls the broker's own API.
func direct(t *testing.T, method, target, body string) string {
	t.Helper()
	return string(testgate.Must(rabbit.Call(method, target, body))(t))
}

// dial connects from a loopback address, until the test ends.
func dial(t testing.TB, from, name, password, vhost string) (*amqp.Connection, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	conn, err := amqp.DialConfig("amqp://"+rabbit.AMQPAddress, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: password}}, Vhost: vhost, Dial: dialer.Dial,
	})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func connect(t testing.TB, name string) *amqp.Connection {
	t.Helper()
	return testgate.Must(dial(t, "127.0.0.1", name, password, "prod"))(t)
}

// consumes reports whether basic.consume is allowed, and leaves the consumer running.
func consumes(t testing.TB, conn *amqp.Connection, queue string) bool {
	t.Helper()
	_, err := testgate.Must(conn.Channel())(t).Consume(queue, "", true, false, false, false, nil)
	if refusal, _ := errors.AsType[*amqp.Error](err); refusal != nil && refusal.Code == amqp.AccessRefused {
		return false
	}
	testgate.Check(t, err)
	return true
}

func listedNames(client testgate.Client, target string) (names []string) {
	var rows []struct{ Name string }
	client.Get(target).Expect(http.StatusOK).JSON(&rows)
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return names
}
