//go:build real

package rabbitmq_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/internal/testrabbit"
)

func TestConsumeAgreesWithTheListUnderRandomPolicies(t *testing.T) {
	queues := []string{"orders", "orders.eu", "payroll.eu", "payroll.us", "eu.web.log", "a b", "a+b&c=d", "a%2Bb", "größe"}
	vhosts, names := []string{"prod", "a/b c"}, []string{"ann", "ben", "cat"}
	g := startReal(t, root)
	for _, vhost := range vhosts {
		direct(t, "PUT", "/api/vhosts/"+url.PathEscape(vhost), "")
		for _, queue := range queues {
			g.await("/api/vhosts", vhost)
			g.as("root").Do("PUT", "/api/queues/"+url.PathEscape(vhost)+"/"+url.PathEscape(queue), `{"durable":true}`).Expect(201)
		}
	}
	seen := map[string]int{}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 4))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		users, reads := "", map[[2]string]*regexp.Regexp{}
		for _, name := range names {
			var entries []string
			for _, vhost := range vhosts {
				if read := pick("no entry", ".*", ".*", ".*", "^orders", "eu", ""); read != "no entry" {
					entries = append(entries, entry(vhost, fmt.Sprintf(`configure = "", write = "", read = %q`, read)))
					reads[[2]string{name, vhost}] = regexp.MustCompile(cmp.Or(read, "^$"))
				}
			}
			users += user(name, pick(`"management"`, `"management", "finance"`, `"monitoring"`, `"administrator"`), entries...)
		}
		grants := []string{"g, user:" + pick(names...) + ", role:temp", pick("p, member, *, *, *, allow", "p, member, *, *, read, allow", "p, *, vhost:prod, queue:*, *, allow")}
		for range 4 {
			grants = append(grants, strings.Join([]string{
				"p", pick("user:"+pick(names...), "role:temp", "tag:finance", "member"), pick("*", "vhost:"+pick(vhosts...)),
				"queue:" + pick(pick(queues...), "payroll.*", "*.eu", "a*b"), pick("read", "read", "*", "write"), pick("deny", "deny", "allow"),
			}, ", "))
		}
		g.writeUsers(users)
		g.Write("policies/grants.csv", strings.Join(grants, "\n")+"\n")
		g.writeRules(rule(pick(`startswith(input.resource.name, "payroll.")`, `endswith(input.resource.name, "log")`, `input.resource.name == "a b"`) + "\n" +
			pick(`not "finance" in input.principal.tags`, `input.vhost == "prod"`, `input.principal.name != "ann"`, `input.action == "read"`)))
		g.reload()

		for _, name := range names {
			var rows []struct{ Vhost, Name string }
			g.as(name).Get("/api/queues").Expect(200).JSON(&rows)
			for _, vhost := range vhosts {
				read := reads[[2]string{name, vhost}]
				conn, err := dial(t, "127.0.0.1", name, password, vhost)
				if read == nil {
					expect(t, fmt.Sprintf("seed %d: %s is refused %s", seed, name, vhost), strings.Contains(fmt.Sprint(err), "NOT_ALLOWED"), true)
					seen["no entry"]++
					continue
				}
				testgate.Check(t, err)
				for _, queue := range queues {
					shown := slices.Contains(rows, struct{ Vhost, Name string }{vhost, queue})
					expect(t, fmt.Sprintf("seed %d: %s consumes %s in %s", seed, name, queue, vhost), consumes(t, conn, queue), shown && read.MatchString(queue))
					seen[fmt.Sprintf("listed %t, matches %t", shown, read.MatchString(queue))]++
				}
				testgate.Check(t, conn.Close())
			}
		}
		// The next policy must not take the next connections for these.
		g.Stop()
		testgate.Check(t, os.Remove(g.Path("data/wire-answers")))
		g.Start()
		g.awaitReady()
	}
	t.Log(seen)
	expect(t, "kinds of case", len(seen), 5)
}

// awaitRevoked waits for the broker to end a connection on mqgate's word.
func awaitRevoked(t *testing.T, closed <-chan *amqp.Error) {
	t.Helper()
	start := time.Now()
	select {
	case why := <-closed:
		expect(t, "why", fmt.Sprint(why), `Exception (320) Reason: "CONNECTION_FORCED - access was revoked"`)
		t.Logf("closed after %v", time.Since(start).Round(time.Millisecond))
	case <-time.After(testgate.Patience):
		t.Fatal("the connection is still open")
	}
}

func TestRevocationEndsAConsumer(t *testing.T) {
	g := startReal(t, alice+bob, "payroll.eu", "orders")
	bystander := connect(t, "bob")
	expect(t, "bob consumes", consumes(t, bystander, "payroll.eu"), true)
	consumer := func(t *testing.T, queue string) chan *amqp.Error {
		conn := connect(t, "alice")
		expect(t, "alice consumes", consumes(t, conn, queue), true)
		return conn.NotifyClose(make(chan *amqp.Error, 1))
	}

	closed := consumer(t, "payroll.eu")
	g.writeGrants(denyPayroll)
	awaitRevoked(t, closed)
	g.AwaitLog("closed a connection")
	again := connect(t, "alice")
	expect(t, "alice consumes again", consumes(t, again, "payroll.eu"), false)

	closed = consumer(t, "orders")
	g.Kill()
	g.writeUsers(withNewPassword(alice) + bob)
	g.Start()
	awaitRevoked(t, closed)

	conn := testgate.Must(dial(t, "127.0.0.1", "alice", "another", "prod"))(t)
	closed = conn.NotifyClose(make(chan *amqp.Error, 1))
	g.writeUsers(bob)
	awaitRevoked(t, closed)
	expect(t, "bob's connection is closed", bystander.IsClosed(), false)

	// With its memory gone, mqgate has only the broker's list of consumers.
	closed = bystander.NotifyClose(make(chan *amqp.Error, 1))
	testgate.Eventually(t, "the consumer is listed", func() bool { return strings.Contains(direct(t, "GET", "/api/consumers", ""), "payroll.eu") })
	g.Stop()
	testgate.Check(t, os.Remove(g.Path("data/wire-answers")))
	g.writeUsers(alice + bob)
	g.writeGrants("p, user:bob, *, queue:payroll.*, read, deny")
	g.Start()
	connect(t, "alice")
	awaitRevoked(t, closed)
	testgate.Eventually(t, "the closings are on record", func() bool { return len(g.closings()) >= 4 })
}

func TestRuleOnTheAddressWithRealConnections(t *testing.T) {
	g := startReal(t, alice, "payroll.eu", "orders")
	g.writeRules(payrollOnlyFrom("127.0.0.1/32"))
	g.reload()
	inside := connect(t, "alice")
	expect(t, "payroll from inside", consumes(t, inside, "payroll.eu"), true)
	testgate.Moment()
	outside := testgate.Must(dial(t, "127.0.0.2", "alice", password, "prod"))(t)
	expect(t, "payroll from outside", consumes(t, outside, "payroll.eu"), false)
	expect(t, "orders from outside", consumes(t, outside, "orders"), true)
	g.Restart()
	expect(t, "payroll from outside, after a restart", consumes(t, outside, "payroll.eu"), false)
	testgate.Check(t, outside.Close())
	testgate.Eventually(t, "payroll opens again", func() bool { return consumes(t, inside, "payroll.eu") })
	expect(t, "closings", len(g.closings()), 0)
}

func TestPublishingAndTheBrokersOwnPort(t *testing.T) {
	g := startReal(t, root+alice)
	g.writeRules(rule(`endswith(input.routing_key, ".salary")`))
	g.reload()
	conn := connect(t, "alice")
	for key, want := range map[string]bool{"eu.order": true, "eu.salary": false} {
		channel := testgate.Must(conn.Channel())(t)
		testgate.Check(t, channel.Confirm(false))
		confirmation := testgate.Must(channel.PublishWithDeferredConfirm("amq.topic", key, false, false, amqp.Publishing{}))(t)
		expect(t, key+" is published", confirmation.Wait(), want)
	}
	_, err := dial(t, "127.0.0.1", "alice", "wrong", "prod")
	expect(t, "a wrong password is refused", errors.Is(err, amqp.ErrCredentials), true)
	testgate.NewClient(t, rabbit.ManagementAddress).Basic("root", password).Get("/api/queues").Expect(401, "Not management user")
	g.expectNoSecret(password, testrabbit.Password)
}
