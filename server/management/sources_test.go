package management

import (
	"context"
	"slices"
	"testing"

	"github.com/mqgate/mqgate/domain/topology"
)

// lateBroker shows its exchanges only after the first declaration, and takes every binding.
type lateBroker struct {
	topology.Broker
	exchanges []*topology.Exchange
	shown     topology.Snapshot
	bound     []string
}

func (b *lateBroker) Snapshot(topology.Depth) (*topology.Snapshot, error) { return &b.shown, nil }

func (b *lateBroker) Declare(_ context.Context, objects topology.Objects) (results topology.Results, err error) {
	b.shown.Exchanges = b.exchanges
	for _, binding := range objects.Bindings {
		b.bound, results.Bindings = append(b.bound, binding.Source), append(results.Bindings, topology.Result{Created: true})
	}
	return results, nil
}

func TestABindingDecidedWithoutItsKeyNeedsASourceThatIsNoTopic(t *testing.T) {
	broker := &lateBroker{exchanges: []*topology.Exchange{
		{Vhost: "v", Name: "decided", Type: topicType}, {Vhost: "v", Name: "disguised", Type: topicType}, {Vhost: "v", Name: "plain", Type: "direct"},
	}}
	var objects topology.Objects
	for _, source := range []string{"disguised", "plain", "unseen", "decided"} {
		objects.Bindings = append(objects.Bindings, &topology.Binding{Vhost: "v", Source: source, RoutingKey: "#"})
	}
	presumed := map[exchangeName]bool{{"v", "disguised"}: true, {"v", "plain"}: true, {"v", "unseen"}: true}
	results, err := sourcesFirst{broker, presumed}.Declare(t.Context(), objects)
	want := []topology.Result{{Err: errSourceUndeclared}, {Created: true}, {Err: errSourceUndeclared}, {Created: true}}
	if err != nil || !slices.Equal(results.Bindings, want) || !slices.Equal(broker.bound, []string{"plain", "decided"}) {
		t.Errorf("bound from %v, with %v and %v", broker.bound, results.Bindings, err)
	}
}
