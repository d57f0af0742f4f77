//go:build real

package rabbitmq_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/internal/testrabbit"
)

func TestServiceAccountEntersOnlyWhereItMust(t *testing.T) {
	g := startReal(t, root)
	permissions := func(vhost string) string { return "/api/permissions/" + vhost + "/" + testrabbit.Username }
	for _, vhost := range []string{"read", "write", "alive", "pinned"} {
		direct(t, "PUT", "/api/vhosts/"+vhost, "")
		direct(t, "PUT", "/api/queues/"+vhost+"/theirs", `{"durable":true}`)
		direct(t, "DELETE", permissions(vhost), "")
	}
	direct(t, "PUT", permissions("pinned"), `{"configure":"","write":"","read":""}`)
	g.await("/api/queues/pinned", "theirs")

	admin := g.as("root")
	admin.Get("/api/queues/read/theirs").Expect(200)
	admin.Do("DELETE", "/api/queues/write/theirs", "").Expect(204)
	admin.Get("/api/aliveness-test/alive").Expect(200, `"ok"`)
	admin.Do("DELETE", "/api/queues/pinned/theirs", "").Expect(400, "service account")
	admin.Get("/api/aliveness-test/pinned").Expect(503, "ACCESS_REFUSED")
	entries := direct(t, "GET", "/api/users/"+testrabbit.Username+"/permissions", "")
	expect(t, "an entry for reading", strings.Contains(entries, `"vhost":"read"`), false)
	expect(t, "the pinned entry is widened", strings.Contains(direct(t, "GET", permissions("pinned"), ""), ".*"), false)
	expect(t, "aliveness left a queue", strings.Contains(direct(t, "GET", "/api/queues?disable_stats=true", ""), "amq.gen"), false)
}

func TestUnfitServiceAccountGives503AndSaysWhy(t *testing.T) {
	g := prepareReal(t, root)
	direct(t, "PUT", "/api/users/weak", `{"password":"another-password","tags":"monitoring"}`)
	g.sections = strings.Replace(g.sections, `"`+testrabbit.Username+`"`, `"weak"`, 1)
	g.writeUsers(root)
	g.Start()
	g.AwaitLog("needs the right password")
	direct(t, "PUT", "/api/users/weak", fmt.Sprintf(`{"password":%q,"tags":"monitoring"}`, testrabbit.Password))
	g.AwaitLog("needs the tag administrator")
	g.as("root").Get("/api/queues").Expect(503, "broker not ready")
	direct(t, "PUT", "/api/users/weak", fmt.Sprintf(`{"password":%q,"tags":"administrator"}`, testrabbit.Password))
	g.awaitReady()
	g.expectNoSecret(testrabbit.Password)
}

func TestCountsFollowTheBroker(t *testing.T) {
	g := startReal(t, root)
	conn := connect(t, "root")
	channel := testgate.Must(conn.Channel())(t)
	kinds := []string{"classic", "quorum", "stream"}
	for _, kind := range kinds {
		testgate.Must(channel.QueueDeclare(kind, true, false, false, false, amqp.Table{"x-queue-type": kind}))(t)
		for range 3 {
			testgate.Check(t, channel.Publish("", kind, false, false, amqp.Publishing{Body: []byte("x")}))
		}
	}
	// Arguments that mqgate would not take must not spoil the lists.
	deep := amqp.Table{}
	for range 50 {
		deep = amqp.Table{"in": deep}
	}
	testgate.Must(channel.QueueDeclare("odd", false, false, true, false, deep))(t)
	consumes(t, conn, "odd")
	for _, kind := range kinds {
		g.await("/api/queues/prod/"+kind, `"messages":3`)
	}
	g.await("/api/queues/prod/odd", `"consumers":1`)
	// So far each queue was read alone. A list says the same of it.
	var alone []string
	for _, name := range append(kinds, "odd") {
		alone = append(alone, g.as("root").Get("/api/queues/prod/"+name).Expect(200).Body)
	}
	g.as("root").Get("/api/queues/prod").Expect(200, alone...)
	g.as("root").Do("DELETE", "/api/queues/prod/classic?if-empty=true", "").Expect(400)
	g.as("root").Do("DELETE", "/api/queues/prod/classic/contents", "").Expect(204)
	g.as("root").Get("/api/queues/prod/classic").Expect(200, `"messages":0`)
}

func TestOddNamesReachOnlyThemselves(t *testing.T) {
	admin := startReal(t, root, "q").as("root")
	admin.Post("/api/definitions", `{"queues":[{"vhost":"prod","name":".."},{"vhost":"prod","name":"a\nb"}]}`).Expect(400, `"unapplied":2`)
	for _, key := range []string{".", "..", "a/b?c", "~", ""} {
		location := admin.Post("/api/bindings/prod/e/amq.direct/q/q", fmt.Sprintf(`{"routing_key":%q}`, key)).Expect(201).Header.Get("Location")
		admin.Do("DELETE", "/api/bindings/prod/e/amq.direct/q/"+strings.ReplaceAll(location, ".", "%252E"), "").Expect(204)
	}
	expect(t, "bindings left", direct(t, "GET", "/api/bindings/prod/e/amq.direct/q/q", ""), "[]")
	expect(t, "queues", fmt.Sprint(listedNames(admin, "/api/queues")), "[q]")
}

func TestCallersAddNoLoadAndNoHeaders(t *testing.T) {
	var readings, requests, strangers atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(testgate.Must(url.Parse(rabbit.ManagementURL()))(t))
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/api/queues" {
			readings.Add(1)
		}
		if name, _, _ := r.BasicAuth(); name != testrabbit.Username || r.Header.Get("X-Vhost") != "" {
			strangers.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(between.Close)
	g := prepareReal(t, root)
	g.sections = strings.Replace(g.sections, rabbit.ManagementURL(), between.URL, 1)
	g.writeUsers(root)
	start := time.Now()
	g.Start()
	g.awaitReady()
	admin := g.as("root").Header("X-Vhost", "/")
	admin.Do("PUT", "/api/queues/prod/q", `{"durable":true}`).Expect(201)
	for range 1000 {
		admin.Get("/api/queues").Expect(200, `"q"`)
	}
	expect(t, "requests with something of a caller's", strangers.Load(), 0)
	if most := int64(time.Since(start)/time.Second) + 2; readings.Load() > most || requests.Load() > 10*most {
		t.Errorf("%d readings and %d requests in %v", readings.Load(), requests.Load(), time.Since(start))
	}
}

func TestLargeImport(t *testing.T) {
	const count = 1000
	g := startReal(t, root)
	var queues, bindings []string
	for i := range count {
		queues = append(queues, fmt.Sprintf(`{"vhost":"prod","name":"q%d"}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"vhost":"prod","source":"amq.direct","destination":"q%d","destination_type":"queue","routing_key":"k"}`, i))
	}
	document := fmt.Sprintf(`{"queues":[%s,{"vhost":"prod","name":"q7","durable":false}],"bindings":[%s]}`, strings.Join(queues, ","), strings.Join(bindings, ","))
	for range 2 {
		start := time.Now()
		g.as("root").Post("/api/definitions", document).Expect(400, fmt.Sprintf(`"applied":%d,"unapplied":1`, 2*count), "inequivalent arg 'durable' for queue 'q7'")
		t.Logf("imported in %v", time.Since(start))
		expect(t, "queues", len(listedNames(g.as("root"), "/api/queues")), count)
		expect(t, "bindings", len(listedNames(g.as("root"), "/api/bindings")), 2*count)
	}
}

func TestBrokerThatHangsOrDiesUnderLoad(t *testing.T) {
	g := startReal(t, root+alice, "orders", "payroll.eu")
	g.writeGrants(denyPayroll)
	g.reload()
	stop := make(chan struct{})
	var load sync.WaitGroup
	defer load.Wait()
	defer close(stop)
	var written atomic.Int64
	for _, step := range []func() error{
		func() error {
			return g.rightOr503("alice", "GET", "/api/queues/prod?page=1&name=o", `"filtered_count":1,`, 200)
		},
		func() error { return g.rightOr503("alice", "GET", "/api/queues/prod/payroll.eu", "", 404) },
		func() error { return g.rightOr503("alice", "GET", "/api/aliveness-test/prod", "ok", 200) },
		func() error {
			// What was confirmed must be there, also after the crash.
			next := fmt.Sprint("/api/exchanges/prod/x", written.Load()+1)
			if reply, err := g.as("root").Try("PUT", next, `{"type":"direct","durable":true}`); err != nil || reply.Status == 503 {
				return err
			}
			written.Add(1)
			return g.rightOr503("root", "GET", next, "direct", 200)
		},
	} {
		load.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(20 * time.Millisecond):
				}
				if err := step(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	recovers := func() {
		before := written.Load()
		testgate.Eventually(t, "writes go on", func() bool { return written.Load() > before+5 })
		g.await("/api/aliveness-test/prod", `"ok"`)
	}

	recovers()
	thaw := testgate.Must(rabbit.Freeze())(t)
	defer thaw() //nolint:errcheck // only for a test that has failed
	g.await("/api/queues", "broker not ready")
	testgate.Check(t, thaw())
	recovers()

	rabbit.Kill()
	g.await("/api/queues", "broker not ready")
	g.Management.Get("/api/overview").Expect(503)
	confirmed := written.Load()
	testgate.Check(t, rabbit.Restart())
	recovers()
	g.as("root").Get(fmt.Sprint("/api/exchanges/prod/x", confirmed)).Expect(200)
	expect(t, "alice consumes", consumes(t, connect(t, "alice"), "orders"), true)
}

func (g *gate) rightOr503(name, method, target, text string, status int) error {
	reply, err := g.as(name).Try(method, target, "")
	if err == nil && reply.Status != 503 && (reply.Status != status || !strings.Contains(reply.Body, text)) {
		err = fmt.Errorf("%s %s: got %d %s", method, target, reply.Status, reply.Body)
	}
	return err
}
