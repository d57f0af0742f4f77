package embedded

import (
	"slices"

	"github.com/mqgate/mqgate/domain/topology"
)

func (c *change) declareVhost(vhost topology.Vhost) (created bool, err error) {
	if err := checkVhost(&vhost); err != nil {
		return false, err
	}
	current := c.vhost(vhost.Name)
	if current != nil && current.SameSettings(&vhost) {
		return false, nil
	}
	vhost.Tags, vhost.DefaultQueueType, vhost.Limits = slices.Clone(vhost.Tags), vhost.QueueType(), topology.Arguments{}
	c.added.vhosts[vhost.Name] = &vhost
	if current == nil {
		c.added.putExchanges(predeclared(vhost.Name)...)
	}
	return current == nil, nil
}

func (c *change) declareExchange(exchange topology.Exchange) (created bool, err error) {
	if c.vhost(exchange.Vhost) == nil {
		return false, missingVhost(topology.VhostMissing, exchange.Vhost)
	}
	current := c.exchange(exchange.Vhost, exchange.Name)
	if exchange.Name == topology.DefaultExchange || current == nil && topology.Reserved(exchange.Name) {
		return false, reserved(topology.KindExchange, exchange.Name)
	}
	if err := checkExchange(&exchange); err != nil {
		return false, err
	}
	if current != nil {
		return false, compareExchanges(&exchange, current)
	}
	c.added.putExchanges(&exchange)
	return true, nil
}

func (c *change) declareQueue(declared topology.Queue) (created bool, err error) {
	vhost := c.vhost(declared.Vhost)
	if vhost == nil {
		return false, missingVhost(topology.VhostMissing, declared.Vhost)
	}
	if err := checkName("queue", declared.Name, maxQueueName); err != nil {
		return false, err
	}
	if topology.Reserved(declared.Name) {
		return false, reserved(topology.KindQueue, declared.Name)
	}
	current := c.queue(declared.Vhost, declared.Name)
	queue := running(declared)
	queue.Type = typeOf(queue, current, vhost)
	if current != nil {
		return false, compareQueues(queue, current)
	}
	if err := checkQueue(queue); err != nil {
		return false, err
	}
	if queue.Type != topology.Classic {
		queue.Arguments = queue.Arguments.WithQueueType(queue.Type)
	}
	c.added.putQueues(queue)
	c.added.putBindings(queue.DefaultBinding())
	return true, nil
}

// typeOf returns the type that a declaration asks for. One that names none
// keeps working after its vhost's default has changed.
func typeOf(declared, current *topology.Queue, vhost *topology.Vhost) topology.QueueType {
	if named := declared.Arguments.Get(topology.QueueTypeArgument); named != "" {
		return topology.QueueType(named.Plain())
	}
	switch {
	case current != nil && current.Arguments.Get(topology.QueueTypeArgument) == "":
		return current.Type
	case !declared.Durable || declared.AutoDelete: // only a classic queue can be either
		return topology.Classic
	default:
		return vhost.QueueType()
	}
}

func (c *change) bind(binding topology.Binding) (created bool, err error) {
	if c.vhost(binding.Vhost) == nil {
		return false, missingVhost(topology.VhostMissing, binding.Vhost)
	}
	if touchesDefaultExchange(&binding) {
		return false, reserved(topology.KindExchange, topology.DefaultExchange)
	}
	source := c.exchange(binding.Vhost, binding.Source)
	if source == nil {
		return false, missing(topology.EndMissing, topology.KindExchange, binding.Vhost, binding.Source)
	}
	if !c.exists(binding.DestinationType, binding.Vhost, binding.Destination) {
		return false, missing(topology.EndMissing, binding.DestinationType, binding.Vhost, binding.Destination)
	}
	if err := checkBinding(&binding, source); err != nil {
		return false, err
	}
	if c.added.bindings[binding] != nil || c.before.Binding(&binding) != nil {
		return false, nil
	}
	c.added.putBindings(&binding)
	return true, nil
}

func (c *change) exists(kind topology.Kind, vhost, name string) bool {
	return kind == topology.KindQueue && c.queue(vhost, name) != nil ||
		kind == topology.KindExchange && c.exchange(vhost, name) != nil
}

func touchesDefaultExchange(binding *topology.Binding) bool {
	return binding.Source == topology.DefaultExchange ||
		binding.DestinationType == topology.KindExchange && binding.Destination == topology.DefaultExchange
}
