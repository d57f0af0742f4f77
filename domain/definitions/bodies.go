package definitions

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/domain/topology"
)

// The functions of this file read the body of a request for a single object. It
// has the fields of an entry, less the names, and durable is false by default.

var errNotJSON = errors.New("not_json")

func readBody[T any](body []byte, read func(*fields) T) (*T, error) {
	text, err := source.Text(body)
	object := jsontext.Value(bytes.TrimSpace(text))
	if len(object) == 0 {
		object = jsontext.Value("{}")
	}
	if err != nil || object.Kind() != '{' || !object.IsValid() {
		return nil, errNotJSON
	}
	f := readFields(object)
	value := read(f)
	return &value, f.err
}

// ParseVhost reads the settings of a vhost.
func ParseVhost(body []byte, name string) (*topology.Vhost, error) {
	return readBody(body, func(f *fields) topology.Vhost { return f.vhostWithMetadata(name) })
}

// ParseExchange reads the settings of an exchange.
func ParseExchange(body []byte, vhost, name string) (*topology.Exchange, error) {
	return readBody(body, func(f *fields) topology.Exchange {
		exchange := f.exchangeSettings(vhost, name, false)
		exchange.Type = cmp.Or(exchange.Type, "direct")
		return exchange
	})
}

// ParseQueue reads the settings of a queue.
func ParseQueue(body []byte, vhost, name string) (*topology.Queue, error) {
	return readBody(body, func(f *fields) topology.Queue { return f.queueSettings(vhost, name, false) })
}

// ParseBinding reads the routing key and arguments of a binding between two ends.
func ParseBinding(body []byte, ends topology.Binding) (*topology.Binding, error) {
	return readBody(body, func(f *fields) topology.Binding {
		ends.RoutingKey, ends.Arguments = f.text("routing_key", f.members.RoutingKey), f.arguments()
		return ends
	})
}
