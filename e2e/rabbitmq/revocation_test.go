package rabbitmq_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

// register stands in for the broker's lists of connections, consumers and users.
type register struct {
	mu          sync.Mutex
	connections map[string]listed
	opened      int
	listings    int
	down        bool
}

type listed struct {
	Name    string            `json:"name"`
	User    string            `json:"user"`
	Vhost   string            `json:"vhost"`
	Queue   map[string]string `json:"queue"`
	Channel map[string]string `json:"channel_details"`
}

func (r *register) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := slices.Collect(maps.Values(r.connections))
	switch path := strings.TrimPrefix(request.URL.Path, "/api/"); {
	case r.down:
		w.WriteHeader(http.StatusInternalServerError)
	case request.Method == http.MethodDelete:
		delete(r.connections, strings.TrimPrefix(path, "connections/"))
	case path == "consumers":
		rows = slices.DeleteFunc(rows, func(row listed) bool { return row.Queue == nil })
	case path == "users":
		rows = []listed{{Name: "service"}, {Name: "legacy"}}
	default:
		r.listings++
	}
	_ = json.NewEncoder(w).Encode(rows)
}

// add lists a connection to the vhost prod, with a consumer unless queue is "".
func (r *register) add(user, address, queue string) (name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opened++
	name = fmt.Sprintf("%s:%d -> 127.0.0.1:5672", address, 1000+r.opened)
	row := listed{Name: name, User: user, Vhost: "prod", Channel: map[string]string{"connection_name": name}}
	if queue != "" {
		row.Queue = map[string]string{"vhost": "prod", "name": queue}
	}
	r.connections[name] = row
	return name
}

func (r *register) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *register) has(name string) (found bool) {
	r.locked(func() { _, found = r.connections[name] })
	return found
}

type watchedGate struct {
	*gate
	*register
}

func prepareWatched(t *testing.T, users string) watchedGate {
	t.Helper()
	t.Parallel()
	broker := &register{connections: map[string]listed{}}
	server := httptest.NewServer(broker)
	t.Cleanup(server.Close)
	section := fmt.Sprintf("[rabbitmq]\nmanagement_url = %q\nusername = \"service\"\npassword = \"the-services-password\"\n", server.URL)
	return watchedGate{prepare(t, testgate.FreeAddress(t), section, users), broker}
}

func startWatched(t *testing.T, users string) watchedGate {
	t.Helper()
	g := prepareWatched(t, users)
	g.Start()
	return g
}

// publisher opens a connection that the broker lists no consumer for.
func (g watchedGate) publisher(user, password, address, exchange string) (name string) {
	g.t.Helper()
	expect(g.t, "login and vhost", g.logIn(user, password)+g.open(user, "prod", address), "allowallow")
	name = g.add(user, address, "")
	expect(g.t, "publishing", g.use(user, "write", "exchange", exchange), "allow")
	return name
}

func (g watchedGate) awaitClosed(name string) {
	g.t.Helper()
	testgate.Eventually(g.t, name+" is closed", func() bool { return !g.has(name) })
}

// expectOpen has mqgate look at the connections twice more, when their answers have settled.
func (g watchedGate) expectOpen(names ...string) {
	g.t.Helper()
	time.Sleep(time.Second)
	for range 2 {
		var before, now int
		g.locked(func() { before = g.listings })
		g.reload()
		testgate.Eventually(g.t, "the connections are listed", func() bool {
			g.locked(func() { now = g.listings })
			return now > before
		})
	}
	for _, name := range names {
		expect(g.t, name+" is open", g.has(name), true)
	}
}

const denyEvents = "p, user:alice, vhost:prod, exchange:events, write, deny"

func TestEachKindOfRevocationWhileRunningOrNot(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*gate){
		"grant":        func(g *gate) { g.writeGrants(denyEvents) },
		"rule":         func(g *gate) { g.writeRules(rule(`input.principal.name == "alice"`)) },
		"address rule": func(g *gate) { g.writeRules(rule(`input.client_ip == "10.0.0.1"`)) },
		"entry":        func(g *gate) { g.writeUsers(bob + user("alice", "")) },
		"password":     func(g *gate) { g.writeUsers(bob + withNewPassword(alice)) },
		"user":         func(g *gate) { g.writeUsers(bob) },
	} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stopped %t", name, stopped), func(t *testing.T) {
				g := startWatched(t, alice+bob)
				revoked, other := g.publisher("alice", password, "10.0.0.1", "events"), g.publisher("bob", password, "10.0.0.2", "events")
				if stopped {
					g.Stop()
				}
				if revoke(g.gate); stopped {
					g.Start()
				}
				g.awaitClosed(revoked)
				g.AwaitLog("closed a connection")
				g.Stop()
				expect(t, "the other user's connection is open", g.has(other), true)
				if closings := g.closings(); len(closings) != 1 || closings[0].Path != revoked || closings[0].Allow || closings[0].Surface != "wire" {
					t.Errorf("the closings on record: %+v", closings)
				}
				g.expectNoSecret(password, "the-services-password")
			})
		}
	}
}

func TestACrashLosesNoAnswer(t *testing.T) {
	g := startWatched(t, alice+bob)
	other := g.publisher("bob", password, "10.0.0.2", "events")
	expect(t, "login", g.logIn("alice", password), "allow")
	saved := g.Read("data/wire-answers")
	revoked := g.publisher("alice", password, "10.0.0.1", "events")
	g.Kill()
	g.Write("data/wire-answers", saved)
	g.writeGrants(denyEvents)
	g.Start()
	g.awaitClosed(revoked)
	g.AwaitLog("closed a connection")
	g.Stop()
	expect(t, "the other user's connection is open", g.has(other), true)
}

func TestAPasswordThatChangesWithTheServiceAccountsIsRevoked(t *testing.T) {
	g := startWatched(t, alice)
	revoked := g.publisher("alice", password, "10.0.0.1", "events")
	g.Stop()
	g.writeUsers(withNewPassword(alice))
	g.Write("mqgate.toml", strings.Replace(g.Read("mqgate.toml"), "the-services-password", "a-new-one", 1))
	g.Start()
	g.awaitClosed(revoked)
}

func TestAClientThatReconnectsStays(t *testing.T) {
	g := startWatched(t, alice)
	first := g.publisher("alice", password, "10.0.0.1", "events")
	g.writeGrants(denyEvents)
	g.awaitClosed(first)
	second := g.publisher("alice", password, "10.0.0.1", "metrics")
	g.expectOpen(second)
	g.writeUsers(withNewPassword(alice))
	g.awaitClosed(second)
}

func TestAClientInMidHandshakeDoesNotOutliveItsPassword(t *testing.T) {
	g := startWatched(t, alice)
	first := g.publisher("alice", password, "10.0.0.1", "events")
	loggedIn := time.Now()
	expect(t, "the late client's login", g.logIn("alice", password), "allow")
	g.writeUsers(withNewPassword(alice))
	g.awaitClosed(first)
	g.AwaitLog("closed a connection")
	g.Restart()
	expect(t, "its vhost", g.open("alice", "prod", "10.0.0.2"), "allow")
	g.awaitClosed(g.add("alice", "10.0.0.2", ""))
	expect(t, "closed while other handshakes may go on", time.Since(loggedIn) < 15*time.Second, false)
	g.expectOpen(g.publisher("alice", "another", "10.0.0.1", "events"))
}

// A connection's name is its addresses, so a client can come back under the same one.
func TestAClientThatReconnectsFromTheSamePortIsStillWatched(t *testing.T) {
	g := startWatched(t, alice)
	name := g.publisher("alice", password, "10.0.0.1", "events")
	var row listed
	g.locked(func() { row = g.connections[name] })
	g.writeGrants(denyEvents)
	g.awaitClosed(name)
	g.locked(func() { g.connections[name] = row })
	expect(t, "coming back", g.logIn("alice", password)+g.open("alice", "prod", "10.0.0.1")+g.use("alice", "write", "exchange", "metrics"), "allowallowallow")
	g.expectOpen(name)
	g.writeUsers(bob)
	g.awaitClosed(name)
}

func TestNobodyLogsInUnderTheServiceAccountsName(t *testing.T) {
	g := startWatched(t, user("service", ""))
	expect(t, "the login", g.logIn("service", password), "deny")
}

func TestOtherBackendsUsersAreLeftAlone(t *testing.T) {
	g := startWatched(t, alice+user("legacy", "")+user("service", ""))
	g.publisher("alice", password, "10.0.0.1", "events")
	g.expectOpen(g.add("legacy", "10.0.0.2", "q"), g.add("from-ldap", "10.0.0.3", "q"), g.add("service", "10.0.0.4", "q"))
	g.AwaitLog("RabbitMQ has users of its own")
}

func TestABrokerThatNeverAsksIsLeftAlone(t *testing.T) {
	g := prepareWatched(t, user("alice", ""))
	name := g.add("alice", "10.0.0.1", "q")
	g.Start()
	g.reload()
	time.Sleep(time.Second)
	g.Stop()
	expect(t, "the connection is open", g.has(name), true)
}

func TestConsumersThatAnotherNodeAllowedAreClosed(t *testing.T) {
	g := startWatched(t, alice+bob)
	g.publisher("bob", password, "10.0.0.2", "events")
	payroll, orders := g.add("alice", "10.0.0.1", "payroll.eu"), g.add("alice", "10.0.0.1", "orders")
	g.writeGrants(denyPayroll)
	g.awaitClosed(payroll)
	g.expectOpen(orders)
}

func TestAnAddressThatAnotherNodeAdmittedComesFromTheBroker(t *testing.T) {
	g := prepareWatched(t, alice+bob)
	g.writeRules(payrollOnlyFrom("10.0.0.0/8"))
	g.Start()
	g.add("alice", "10.0.0.1", "")
	g.add("bob", "192.0.2.1", "")
	expect(t, "from inside", g.use("alice", "read", "queue", "payroll.eu"), "allow")
	expect(t, "from outside", g.use("bob", "read", "queue", "payroll.eu"), "deny")
}

func TestRuleOnTheClockClosesWithoutAReload(t *testing.T) {
	g := startWatched(t, alice)
	name := g.publisher("alice", password, "10.0.0.1", "events")
	end := time.Now().Add(3 * time.Second).Truncate(time.Second)
	g.writeRules(rule(fmt.Sprintf("input.surface == \"wire\"\ntime.now_ns() >= %d", end.UnixNano())))
	g.awaitClosed(name)
	expect(t, "closed before its time", time.Now().Before(end), false)
}

func TestRevocationWaitsForTheBroker(t *testing.T) {
	g := startWatched(t, alice)
	name := g.publisher("alice", password, "10.0.0.1", "events")
	g.locked(func() { g.down = true })
	g.writeGrants(denyEvents)
	g.AwaitLog("cannot check the broker's connections")
	g.locked(func() { g.down = false })
	g.awaitClosed(name)
}

func TestTooManyAnswersCloseAtAnyChangeOfPolicy(t *testing.T) {
	g := startWatched(t, alice)
	name := g.publisher("alice", password, "10.0.0.1", "events")
	for i := range 10_000 {
		g.use("alice", "configure", "queue", fmt.Sprint("reply.", i))
	}
	g.Restart()
	g.writeUsers(alice + bob)
	g.expectOpen(name)
	g.writeGrants("p, user:alice, vhost:prod, queue:reply.9999, configure, deny")
	g.awaitClosed(name)
	g.AwaitLog("remembered_answers")
}

func TestDamagedMemoryIsRefused(t *testing.T) {
	g := prepareWatched(t, alice)
	g.Write("data/wire-answers", "cut sh")
	result := g.Run("serve")
	expect(t, result.Stderr, result.Code != 0 && strings.Contains(result.Stderr, "wire-answers: the file is damaged"), true)
}
