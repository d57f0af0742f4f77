package embedded

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mqgate/mqgate/domain/topology"
)

// The most bytes in a name. RabbitMQ limits only queues' names here, though
// AMQP cannot carry any name of more than 255 bytes.
const (
	maxQueueName = 255
	maxName      = 1024
)

func checkName(what, name string, limit int) error {
	if name == "" {
		return topology.Invalid.Errorf("%s name is empty", what)
	}
	return checkText(what, name, limit)
}

func checkText(what, text string, limit int) error {
	switch {
	case len(text) > limit:
		return topology.Invalid.Errorf("%s should be less than %d bytes, actually was %d\n", what, limit, len(text))
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return topology.Invalid.Errorf("%s should be UTF-8 text without NUL bytes", what)
	}
	return nil
}

func checkVhost(vhost *topology.Vhost) error {
	return cmp.Or(
		vhost.CheckQueueType(),
		checkName("vhost", vhost.Name, maxName),
		checkText("description", vhost.Description, topology.MaxArgumentsBytes),
		checkText("tags", strings.Join(vhost.Tags, ","), topology.MaxArgumentsBytes),
	)
}

func checkExchange(exchange *topology.Exchange) error {
	if !slices.ContainsFunc(exchangeTypes, func(t topology.ExchangeType) bool { return t.Name == exchange.Type }) {
		return topology.Invalid.Errorf("unknown exchange type '%s'", exchange.Type)
	}
	return cmp.Or(
		checkName("exchange", exchange.Name, maxName),
		checkNoNull(exchange.Arguments),
		checkExchangeArgument(exchange.Arguments, topology.AlternateExchange, topology.Describe(topology.KindExchange, exchange.Vhost, exchange.Name)),
	)
}

func checkQueue(queue *topology.Queue) error {
	described := topology.Describe(topology.KindQueue, queue.Vhost, queue.Name)
	if err := cmp.Or(checkNoNull(queue.Arguments), checkExchangeArgument(queue.Arguments, topology.DeadLetterExchange, described)); err != nil {
		return err
	}
	var misplaced error
	for name, value := range queue.Arguments.All() {
		argument, known := topology.KnownQueueArgument(name)
		if !known {
			continue
		}
		detail := argument.Check(value)
		if name == topology.DeadLetterRoutingKey && queue.Arguments.Get(topology.DeadLetterExchange) == "" {
			detail = cmp.Or(detail, "routing_key_but_no_dlx_defined")
		}
		if detail != "" {
			return topology.Invalid.Errorf("invalid arg '%s' for %s: %s", name, described, detail)
		}
		if misplaced == nil && argument.Types != nil && !slices.Contains(argument.Types, queue.Type) {
			misplaced = topology.Invalid.Errorf("invalid arg '%s' for %s of queue type rabbit_%s_queue", name, described, queue.Type)
		}
	}
	switch {
	case misplaced != nil, queue.Type == topology.Classic:
		return misplaced
	case queue.AutoDelete:
		return topology.Invalid.Errorf("invalid property 'auto-delete' for %s", described)
	case !queue.Durable:
		return topology.Invalid.Errorf("invalid property 'non-durable' for %s", described)
	}
	return nil
}

func checkBinding(binding *topology.Binding, source *topology.Exchange) error {
	if err := cmp.Or(checkText("routing_key", binding.RoutingKey, maxName), checkNoNull(binding.Arguments)); err != nil {
		return err
	}
	if source.Type != "headers" {
		return nil
	}
	switch match := binding.Arguments.Get("x-match"); {
	case slices.Contains([]topology.Value{"", `"all"`, `"any"`, `"all-with-x"`, `"any-with-x"`}, match):
		return nil
	case match.Type() == "longstr":
		return topology.Invalid.Errorf("Invalid x-match field value <<%s>>; expected all, any, all-with-x, or any-with-x", match)
	default:
		return topology.Invalid.Errorf("Invalid x-match field type %s (value %s); expected longstr", match.Type(), match)
	}
}

func checkNoNull(arguments topology.Arguments) error {
	for _, value := range arguments.All() {
		if value == "null" {
			return topology.Invalid.Errorf("null_not_allowed")
		}
	}
	return nil
}

// checkExchangeArgument checks an argument that names an exchange.
func checkExchangeArgument(arguments topology.Arguments, name, described string) error {
	if value := arguments.Get(name); value != "" && value.Type() != "longstr" {
		return topology.Invalid.Errorf("invalid type '%s' for arg '%s' in %s", value.Type(), name, described)
	}
	return nil
}

func compareExchanges(declared, current *topology.Exchange) error {
	described := topology.Describe(topology.KindExchange, current.Vhost, current.Name)
	return cmp.Or(
		compare(described, "type", declared.Type, current.Type),
		compare(described, "durable", declared.Durable, current.Durable),
		compare(described, "auto_delete", declared.AutoDelete, current.AutoDelete),
		compare(described, "internal", declared.Internal, current.Internal),
		compareArgument(described, topology.AlternateExchange, declared.Arguments, current.Arguments),
	)
}

func compareQueues(declared, current *topology.Queue) error {
	described := topology.Describe(topology.KindQueue, current.Vhost, current.Name)
	err := cmp.Or(
		compare(described, "durable", declared.Durable, current.Durable),
		compare(described, "auto_delete", declared.AutoDelete, current.AutoDelete),
		compare(described, topology.QueueTypeArgument, declared.Type, current.Type),
	)
	for _, name := range declared.Arguments.Differing(current.Arguments) {
		if argument, _ := topology.KnownQueueArgument(name); err == nil && argument.Compared {
			err = compareArgument(described, name, declared.Arguments, current.Arguments)
		}
	}
	return err
}

func compare[T comparable](described, setting string, received, current T) error {
	if received == current {
		return nil
	}
	return inequivalent(described, setting, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
}

func compareArgument(described, name string, declared, existing topology.Arguments) error {
	received, current := declared.Get(name), existing.Get(name)
	if received != "" && current != "" && received.Type() == current.Type() {
		return compare(described, name, received.Plain(), current.Plain())
	}
	if received == current {
		return nil
	}
	return inequivalent(described, name, withType(received), withType(current))
}

func withType(value topology.Value) string {
	if value == "" {
		return "none"
	}
	return fmt.Sprintf("the value '%s' of type '%s'", value.Plain(), value.Type())
}

func inequivalent(described, setting, received, current string) error {
	return topology.Inequivalent.Errorf("inequivalent arg '%s' for %s: received %s but current is %s", setting, described, received, current)
}
