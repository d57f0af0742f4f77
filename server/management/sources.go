package management

import (
	"context"
	"errors"

	"github.com/mqgate/mqgate/domain/topology"
)

type exchangeName struct{ vhost, name string }

var errSourceUndeclared = errors.New("its source exchange could not be declared")

// sourcesFirst is a broker for an import whose bindings from some exchanges were
// decided without their routing keys. The broker may have had a topic of such a
// name before the snapshot did, so those bindings wait until the type is confirmed.
type sourcesFirst struct {
	topology.Broker
	presumed map[exchangeName]bool
}

func (b sourcesFirst) Declare(ctx context.Context, objects topology.Objects) (topology.Results, error) {
	bindings := objects.Bindings
	objects.Bindings = nil
	results, err := b.Broker.Declare(ctx, objects)
	if err != nil {
		return results, err
	}
	snapshot, err := b.Snapshot(topology.Exchanges)
	if err != nil {
		return results, err
	}
	results.Bindings = make([]topology.Result, len(bindings))
	var confirmed topology.Objects
	var places []int
	for i, binding := range bindings {
		if b.presumed[exchangeName{binding.Vhost, binding.Source}] && mayBeTopic(snapshot.Exchange(binding.Vhost, binding.Source)) {
			results.Bindings[i].Err = errSourceUndeclared
		} else {
			confirmed.Bindings, places = append(confirmed.Bindings, binding), append(places, i)
		}
	}
	bound, err := b.Broker.Declare(ctx, confirmed)
	for i, result := range bound.Bindings {
		results.Bindings[places[i]] = result
	}
	return results, err
}
