package embedded_test

import (
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/domain/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ topology.Broker = (*embedded.Broker)(nil)

func open(tb rapid.TB, parent testing.TB, dataDir string) (broker *embedded.Broker, closeAll func()) {
	tb.Helper()
	db, err := database.Open(parent.Context(), dataDir)
	if err != nil {
		tb.Fatal(err)
	}
	broker, err = embedded.Open(parent.Context(), db, slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	return broker, func() { broker.Close(); _ = db.Close() }
}

func start(tb testing.TB, dataDir string) *embedded.Broker {
	tb.Helper()
	broker, closeAll := open(tb, tb, dataDir)
	tb.Cleanup(closeAll)
	return broker
}

func snapshot(broker *embedded.Broker) *topology.Snapshot {
	s, _ := broker.Snapshot(topology.Whole)
	return s
}

func arguments(text string) topology.Arguments {
	parsed, err := topology.ParseArguments([]byte(text))
	if err != nil {
		panic(err)
	}
	return parsed
}

func declareQueue(t *testing.T, broker *embedded.Broker, queue topology.Queue) topology.Result {
	t.Helper()
	results, err := broker.Declare(t.Context(), topology.Objects{Queues: []*topology.Queue{&queue}})
	if err != nil {
		t.Fatal(err)
	}
	return results.Queues[0]
}

func TestQueueArgumentsAreCheckedInRabbitMQsWords(t *testing.T) {
	broker := start(t, t.TempDir())
	const in = "for queue 'q' in vhost '/'"
	for text, want := range map[string]string{
		`{"x-message-ttl":-1}`:                         "invalid arg 'x-message-ttl' " + in + ": {value_negative,-1}",
		`{"x-message-ttl":"5"}`:                        "invalid arg 'x-message-ttl' " + in + `: "expected integer, got longstr"`,
		`{"x-message-ttl":1.0}`:                        "invalid arg 'x-message-ttl' " + in + `: "expected integer, got double"`,
		`{"x-message-ttl":315360000001}`:               "invalid arg 'x-message-ttl' " + in + ": {value_too_large,315360000001}",
		`{"x-max-length":99999999999999999999}`:        "invalid arg 'x-max-length' " + in + ": {value_too_large,99999999999999999999}",
		`{"x-expires":0}`:                              "invalid arg 'x-expires' " + in + ": {value_zero,0}",
		`{"x-max-priority":256}`:                       "invalid arg 'x-max-priority' " + in + ": {max_value_exceeded,256}",
		`{"x-overflow":"no"}`:                          "invalid arg 'x-overflow' " + in + ": invalid_overflow",
		`{"x-dead-letter-routing-key":"k"}`:            "invalid arg 'x-dead-letter-routing-key' " + in + ": routing_key_but_no_dlx_defined",
		`{"x-single-active-consumer":"true"}`:          "invalid arg 'x-single-active-consumer' " + in + ": {unacceptable_type,longstr}",
		`{"x-queue-type":"no","x-max-length":1}`:       "invalid arg 'x-queue-type' " + in + `: "unsupported queue type 'no'"`,
		`{"x-queue-type":"stream","x-max-age":"7w"}`:   "invalid arg 'x-max-age' " + in + ": invalid_max_age",
		`{"x-queue-type":"quorum","x-max-priority":1}`: "invalid arg 'x-max-priority' " + in + " of queue type rabbit_quorum_queue",
		`{"x-delivery-limit":5}`:                       "invalid arg 'x-delivery-limit' " + in + " of queue type rabbit_classic_queue",
		`{"x-dead-letter-exchange":1}`:                 "invalid type 'long' for arg 'x-dead-letter-exchange' in queue 'q' in vhost '/'",
		`{"owner":null}`:                               "null_not_allowed",
	} {
		result := declareQueue(t, broker, topology.Queue{Vhost: "/", Name: "q", Durable: true, Arguments: arguments(text)})
		if topology.FaultOf(result.Err) != topology.Invalid || result.Err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, result.Err, want)
		}
	}
}

func TestNodesOnOneDatabaseShareTheTopology(t *testing.T) {
	dataDir := t.TempDir()
	first, second := start(t, dataDir), start(t, dataDir)
	declareQueue(t, first, topology.Queue{Vhost: "/", Name: "q", Durable: true})
	if result := declareQueue(t, second, topology.Queue{Vhost: "/", Name: "q"}); topology.FaultOf(result.Err) != topology.Inequivalent {
		t.Errorf("a write on the second node missed the first node's queue: %+v", result)
	}
	declareQueue(t, second, topology.Queue{Vhost: "/", Name: "later"})
	for deadline := time.Now().Add(time.Minute); snapshot(first).Queue("/", "later") == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the first node never saw the second node's queue")
		}
	}
}

func TestAutoDeleteExchangesGoWithTheirLastBinding(t *testing.T) {
	broker := start(t, t.TempDir())
	exchange := func(name string) *topology.Exchange {
		return &topology.Exchange{Vhost: "/", Name: name, Type: "fanout", AutoDelete: true}
	}
	_, err := broker.Declare(t.Context(), topology.Objects{
		Exchanges: []*topology.Exchange{exchange("outer"), exchange("inner"), exchange("shared")},
		Queues:    []*topology.Queue{{Vhost: "/", Name: "gone"}, {Vhost: "/", Name: "kept"}},
		Bindings: []*topology.Binding{
			{Vhost: "/", Source: "outer", Destination: "inner", DestinationType: topology.KindExchange},
			{Vhost: "/", Source: "inner", Destination: "gone", DestinationType: topology.KindQueue},
			{Vhost: "/", Source: "shared", Destination: "gone", DestinationType: topology.KindQueue},
			{Vhost: "/", Source: "shared", Destination: "kept", DestinationType: topology.KindQueue},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := broker.DeleteQueue(t.Context(), "/", "gone", topology.Conditions{}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"outer": false, "inner": false, "shared": true} {
		if got := snapshot(broker).Exchange("/", name) != nil; got != want {
			t.Errorf("exchange %s exists: %t, want %t", name, got, want)
		}
	}
}

func TestFailedCommitChangesNothing(t *testing.T) {
	db, err := database.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	broker, err := embedded.Open(t.Context(), db, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	if _, err := db.ExecContext(t.Context(), "DROP TABLE topology_queues"); err != nil {
		t.Fatal(err)
	}
	before := snapshot(broker)
	_, err = broker.Declare(t.Context(), topology.Objects{Vhosts: []*topology.Vhost{{Name: "v"}}, Queues: []*topology.Queue{{Vhost: "v", Name: "q"}}})
	if err == nil || snapshot(broker) != before {
		t.Errorf("got %v and a new snapshot: %t; want an error and the old one", err, snapshot(broker) != before)
	}
	_ = db.Close()
	if broker.Aliveness(t.Context(), "/") == nil || broker.Health(t.Context(), "alarms") == nil {
		t.Error("a broker without its database counts as healthy")
	}
}

// After any changes, what is in memory is what a restart would load, and every
// binding has both its ends.
func TestMemoryAndDatabaseAgree(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		dataDir, err := os.MkdirTemp(parent, "") //nolint:usetesting // one for each run of the property
		if err != nil {
			r.Fatal(err)
		}
		broker, closeAll := open(r, t, dataDir)
		defer closeAll()
		for range 12 {
			if err := randomChange(r, t, broker); err != nil && topology.FaultOf(err) == 0 {
				r.Fatal(err)
			}
		}
		restarted, closeRestarted := open(r, t, dataDir)
		defer closeRestarted()
		live := snapshot(broker)
		if diff := cmp.Diff(live.Objects, snapshot(restarted).Objects, cmpopts.EquateComparable(topology.Arguments{}), cmpopts.EquateEmpty()); diff != "" {
			r.Fatal(diff)
		}
		for _, b := range live.Bindings {
			destination := b.DestinationType == topology.KindQueue && live.Queue(b.Vhost, b.Destination) != nil ||
				b.DestinationType == topology.KindExchange && live.Exchange(b.Vhost, b.Destination) != nil
			if !destination || live.Exchange(b.Vhost, b.Source) == nil {
				r.Fatalf("%+v lacks an end", b)
			}
		}
	})
}

func randomChange(r *rapid.T, t *testing.T, broker *embedded.Broker) error {
	t.Helper()
	vhost := rapid.SampledFrom([]string{"/", "/", "v"}).Draw(r, "vhost")
	name := func() string { return rapid.SampledFrom([]string{"a", "b", "ü c", "amq.direct", ""}).Draw(r, "name") }
	args := arguments(rapid.SampledFrom([]string{`{}`, `{"n":1.50,"a":12345678901234567890}`}).Draw(r, "arguments"))
	kind := rapid.SampledFrom([]topology.Kind{topology.KindQueue, topology.KindExchange}).Draw(r, "kind")
	switch rapid.IntRange(0, 7).Draw(r, "change") {
	case 0:
		return broker.DeleteVhost(t.Context(), vhost)
	case 1:
		return broker.DeleteQueue(t.Context(), vhost, name(), topology.Conditions{})
	case 2:
		return broker.DeleteExchange(t.Context(), vhost, name(), topology.Conditions{})
	case 3:
		if bindings := snapshot(broker).Bindings; len(bindings) > 0 {
			return broker.Unbind(t.Context(), rapid.SampledFrom(bindings).Draw(r, "binding"))
		}
	}
	source, destination := name(), name()
	_, err := broker.Declare(t.Context(), topology.Objects{
		Vhosts:    []*topology.Vhost{{Name: vhost, Description: name(), Tags: []string{"t"}}},
		Exchanges: []*topology.Exchange{{Vhost: vhost, Name: source, Type: "topic", AutoDelete: rapid.Bool().Draw(r, "auto"), Arguments: args}},
		Queues:    []*topology.Queue{{Vhost: vhost, Name: destination, Arguments: args}},
		Bindings:  []*topology.Binding{{Vhost: vhost, Source: source, Destination: destination, DestinationType: kind, RoutingKey: name(), Arguments: args}},
	})
	return err
}

func BenchmarkDeclareTenThousandQueuesAndBindings(b *testing.B) {
	var objects topology.Objects
	for i := range 10_000 {
		name := fmt.Sprintf("queue.%d", i)
		objects.Queues = append(objects.Queues, &topology.Queue{Vhost: "/", Name: name, Durable: true, Arguments: arguments(`{"x-queue-type":"classic"}`)})
		objects.Bindings = append(objects.Bindings, &topology.Binding{Vhost: "/", Source: "amq.topic", Destination: name, DestinationType: topology.KindQueue, RoutingKey: name})
	}
	for b.Loop() {
		b.StopTimer()
		broker := start(b, b.TempDir())
		b.StartTimer()
		if _, err := broker.Declare(b.Context(), objects); err != nil || len(snapshot(broker).Bindings) != 20_000 {
			b.Fatal(err, len(snapshot(broker).Bindings))
		}
	}
}
