package embedded

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mqgate/mqgate/domain/topology"
)

// change is a set of objects to add to a snapshot, or to remove from it.
type change struct {
	before         *topology.Snapshot
	added, removed objectSet
}

type objectName struct{ vhost, name string }

type objectSet struct {
	vhosts    map[string]*topology.Vhost
	exchanges map[objectName]*topology.Exchange
	queues    map[objectName]*topology.Queue
	bindings  map[topology.Binding]*topology.Binding
}

func newChange(before *topology.Snapshot) *change {
	return &change{before: before, added: newObjectSet(), removed: newObjectSet()}
}

func newObjectSet() objectSet {
	return objectSet{
		vhosts:    map[string]*topology.Vhost{},
		exchanges: map[objectName]*topology.Exchange{},
		queues:    map[objectName]*topology.Queue{},
		bindings:  map[topology.Binding]*topology.Binding{},
	}
}

func (s objectSet) putExchanges(exchanges ...*topology.Exchange) {
	for _, exchange := range exchanges {
		s.exchanges[objectName{exchange.Vhost, exchange.Name}] = exchange
	}
}

func (s objectSet) putQueues(queues ...*topology.Queue) {
	for _, queue := range queues {
		s.queues[objectName{queue.Vhost, queue.Name}] = queue
	}
}

func (s objectSet) putBindings(bindings ...*topology.Binding) {
	for _, binding := range bindings {
		s.bindings[*binding] = binding
	}
}

func (s objectSet) size() int {
	return len(s.vhosts) + len(s.exchanges) + len(s.queues) + len(s.bindings)
}

func (s objectSet) objects() topology.Objects {
	return topology.Objects{
		Vhosts:    slices.Collect(maps.Values(s.vhosts)),
		Exchanges: slices.Collect(maps.Values(s.exchanges)),
		Queues:    slices.Collect(maps.Values(s.queues)),
		Bindings:  slices.Collect(maps.Values(s.bindings)),
	}
}

func (c *change) empty() bool { return c.added.size()+c.removed.size() == 0 }

func (c *change) vhost(name string) *topology.Vhost {
	return cmp.Or(c.added.vhosts[name], c.before.Vhost(name))
}

func (c *change) exchange(vhost, name string) *topology.Exchange {
	return cmp.Or(c.added.exchanges[objectName{vhost, name}], c.before.Exchange(vhost, name))
}

func (c *change) queue(vhost, name string) *topology.Queue {
	return cmp.Or(c.added.queues[objectName{vhost, name}], c.before.Queue(vhost, name))
}

func missing(fault topology.Fault, kind topology.Kind, vhost, name string) error {
	return fault.Errorf("no %s", topology.Describe(kind, vhost, name))
}

func missingVhost(fault topology.Fault, name string) error {
	return fault.Errorf("no vhost '%s'", name)
}

func reserved(kind topology.Kind, name string) error {
	if name == topology.DefaultExchange {
		return topology.ReservedName.Errorf("operation not permitted on the default exchange")
	}
	return topology.ReservedName.Errorf("%s name '%s' contains reserved prefix 'amq.*'", kind, name)
}
