package topology_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/domain/topology"
)

func TestPropertiesKey(t *testing.T) {
	for _, test := range []struct{ routingKey, arguments, want string }{
		{"", `{}`, "~"},
		{"orders.#", `{}`, "orders.%23"},
		{"a b/c+%~_-", `[]`, "a+b%2Fc%2B%25%7E_-"},
		{"é", `null`, "%C3%A9"},
		{"k", `{"a":1}`, "k~Ajat_Q"},
		{"retry", `{"note":"second"}`, "retry~JfIy8A"},
		{"", `{"x-match":"any","audit":true}`, "~E96Qbw"},
	} {
		arguments, err := topology.ParseArguments([]byte(test.arguments))
		if err != nil {
			t.Fatal(err)
		}
		binding := topology.Binding{RoutingKey: test.routingKey, Arguments: arguments}
		if got := binding.PropertiesKey(); got != test.want {
			t.Errorf("%q with %s: got %s, want %s", test.routingKey, test.arguments, got, test.want)
		}
	}
}

func TestArgumentsHaveOneSpellingAndKeepTheirNumbers(t *testing.T) {
	arguments, err := topology.ParseArguments([]byte(` { "z": 1.0, "\u0061": [9007199254740993, 1E3], "m": {"b": -0, "a": "\/"} }`))
	if want := `{"a":[9007199254740993,1E3],"m":{"a":"/","b":-0},"z":1.0}`; err != nil || arguments.String() != want {
		t.Errorf("got %s, %v; want %s", arguments, err, want)
	}
	if got, want := arguments.WithQueueType(topology.Quorum).String(), `,"x-queue-type":"quorum","z":1.0}`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`"x"`:           "want an object",
		`[1]`:           "want an object",
		`{"a":1,"a":2}`: "duplicate",
		`{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}": "nested deeper than 32",
		`{"a":"` + strings.Repeat("x", topology.MaxArgumentsBytes) + `"}`:     "larger than",
	} {
		if _, err := topology.ParseArguments([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
}

func TestIndexesAgreeWithAScan(t *testing.T) {
	name := rapid.SampledFrom([]string{"", "a", "ab", "b"})
	kind := rapid.SampledFrom([]topology.Kind{topology.KindQueue, topology.KindExchange})
	binding := rapid.Custom(func(t *rapid.T) *topology.Binding {
		return &topology.Binding{Vhost: name.Draw(t, "vhost"), Source: name.Draw(t, "source"), Destination: name.Draw(t, "destination"), DestinationType: kind.Draw(t, "kind")}
	})
	bindings := rapid.SliceOfDistinct(binding, func(b *topology.Binding) topology.Binding { return *b })
	rapid.Check(t, func(t *rapid.T) {
		first, added, removed := bindings.Draw(t, "first"), bindings.Draw(t, "added"), bindings.Draw(t, "removed")
		want := map[topology.Binding]bool{}
		for i, b := range slices.Concat(first, removed, added) {
			want[*b] = i < len(first) || i >= len(first)+len(removed)
		}
		snapshot := topology.NewSnapshot(topology.Cluster{}, topology.Objects{Bindings: first}).
			With(topology.Objects{Bindings: added}, topology.Objects{Bindings: removed})
		for b, present := range want {
			if got := snapshot.Binding(&b) != nil; got != present {
				t.Fatalf("%+v is present: %t, want %t", b, got, present)
			}
		}
		probe := binding.Draw(t, "probe")
		var from []*topology.Binding
		var to []int
		for row, b := range snapshot.Bindings {
			if b.Vhost == probe.Vhost && b.Source == probe.Source {
				from = append(from, b)
			}
			if b.Vhost == probe.Vhost && b.Destination == probe.Destination && b.DestinationType == probe.DestinationType {
				to = append(to, row)
			}
		}
		if !slices.Equal(from, topology.Cut(snapshot.Bindings, snapshot.BindingsFrom(probe.Vhost, probe.Source))) ||
			!slices.Equal(to, snapshot.BindingsTo(probe.Vhost, probe.DestinationType, probe.Destination)) {
			t.Fatalf("an index differs from a scan for %+v", probe)
		}
	})
}

func TestBindingsToAreTheSameHoweverOftenTheyAreSought(t *testing.T) {
	var bindings []*topology.Binding
	for _, vhost := range []string{"a", "b", "c"} {
		for _, source := range []string{"x", "y"} {
			for _, kind := range []topology.Kind{topology.KindExchange, topology.KindQueue} {
				bindings = append(bindings, &topology.Binding{Vhost: vhost, Source: source, Destination: "d", DestinationType: kind})
			}
		}
	}
	snapshot := topology.NewSnapshot(topology.Cluster{}, topology.Objects{Bindings: bindings})
	for i := range 100 {
		if rows := snapshot.BindingsTo("b", topology.KindQueue, "d"); !slices.Equal(rows, []int{5, 7}) {
			t.Fatalf("search %d found the rows %v, want 5 and 7", i, rows)
		}
	}
}
