package embedded

import "github.com/mqgate/mqgate/domain/topology"

func (c *change) deleteVhost(name string) error {
	vhost := c.before.Vhost(name)
	if vhost == nil {
		return missingVhost(topology.NotFound, name)
	}
	c.removed.vhosts[name] = vhost
	c.removed.putExchanges(topology.Cut(c.before.Exchanges, c.before.ExchangesIn(name))...)
	c.removed.putQueues(topology.Cut(c.before.Queues, c.before.QueuesIn(name))...)
	c.removed.putBindings(topology.Cut(c.before.Bindings, c.before.BindingsIn(name))...)
	return nil
}

func (c *change) deleteExchange(vhost, name string, only topology.Conditions) error {
	exchange := c.before.Exchange(vhost, name)
	switch {
	case exchange == nil:
		return missing(topology.NotFound, topology.KindExchange, vhost, name)
	case topology.Reserved(name):
		return reserved(topology.KindExchange, name)
	case only.IfUnused && len(c.bindingsFrom(exchange)) > 0:
		return topology.Invalid.Errorf("%s in use", topology.Describe(topology.KindExchange, vhost, name))
	}
	c.removed.putExchanges(exchange)
	c.removeBindings(append(c.bindingsTo(topology.KindExchange, vhost, name), c.bindingsFrom(exchange)...))
	return nil
}

func (c *change) deleteQueue(vhost, name string, only topology.Conditions) error {
	queue := c.before.Queue(vhost, name)
	if queue == nil {
		return missing(topology.NotFound, topology.KindQueue, vhost, name)
	}
	if queue.Type == topology.Quorum && only != (topology.Conditions{}) {
		flag := "if-empty"
		if only.IfUnused {
			flag = "if-unused"
		}
		return topology.Invalid.Errorf("cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues",
			topology.Describe(topology.KindQueue, vhost, name), flag)
	}
	c.removed.putQueues(queue)
	c.removeBindings(c.bindingsTo(topology.KindQueue, vhost, name))
	return nil
}

func (c *change) unbind(binding *topology.Binding) error {
	if touchesDefaultExchange(binding) {
		return reserved(topology.KindExchange, topology.DefaultExchange)
	}
	if c.before.Binding(binding) == nil {
		return topology.NotFound.Errorf("no such binding")
	}
	c.removeBindings([]*topology.Binding{binding})
	return nil
}

// removeBindings also removes each auto-delete exchange that loses its last
// binding as a source, and then the bindings to that exchange in turn.
func (c *change) removeBindings(pending []*topology.Binding) {
	lost := map[*topology.Exchange]int{}
	for len(pending) > 0 {
		binding := pending[0]
		pending = pending[1:]
		if c.removed.bindings[*binding] != nil {
			continue
		}
		c.removed.putBindings(binding)
		source := c.before.Exchange(binding.Vhost, binding.Source)
		if lost[source]++; source.AutoDelete && lost[source] == len(c.bindingsFrom(source)) {
			c.removed.putExchanges(source)
			pending = append(pending, c.bindingsTo(topology.KindExchange, source.Vhost, source.Name)...)
		}
	}
}

func (c *change) bindingsFrom(exchange *topology.Exchange) []*topology.Binding {
	return topology.Cut(c.before.Bindings, c.before.BindingsFrom(exchange.Vhost, exchange.Name))
}

func (c *change) bindingsTo(kind topology.Kind, vhost, name string) (bindings []*topology.Binding) {
	for _, row := range c.before.BindingsTo(vhost, kind, name) {
		bindings = append(bindings, c.before.Bindings[row])
	}
	return bindings
}
