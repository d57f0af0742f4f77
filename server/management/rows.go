package management

import (
	"strconv"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/topology"
)

// count is a figure that is left out when it is not known.
type count topology.Count

func (c count) IsZero() bool                 { return !c.Known }
func (c count) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, c.N, 10), nil }

// plus adds a figure to a total of those that are known.
func (c count) plus(other topology.Count) count {
	return count{N: c.N + other.N, Known: c.Known || other.Known}
}

type messageCounts struct {
	Messages count `json:"messages,omitzero"`
	Ready    count `json:"messages_ready,omitzero"`
	Unacked  count `json:"messages_unacknowledged,omitzero"`
}

func (m *messageCounts) add(queue *topology.Queue) {
	m.Messages = m.Messages.plus(queue.Ready).plus(queue.Unacked)
	m.Ready, m.Unacked = m.Ready.plus(queue.Ready), m.Unacked.plus(queue.Unacked)
}

type queueJSON struct {
	Vhost      string             `json:"vhost"`
	Name       string             `json:"name"`
	Type       topology.QueueType `json:"type"`
	Durable    bool               `json:"durable"`
	AutoDelete bool               `json:"auto_delete"`
	Exclusive  bool               `json:"exclusive"`
	Arguments  topology.Arguments `json:"arguments"`
	State      string             `json:"state,omitzero"`
	Policy     string             `json:"policy,omitzero"`
	Consumers  count              `json:"consumers,omitzero"`
	messageCounts
}

func encodeQueue(q *topology.Queue) []byte {
	row := queueJSON{
		Vhost: q.Vhost, Name: q.Name, Type: q.Type, Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive,
		Arguments: q.Arguments, State: q.State, Policy: q.Policy, Consumers: count(q.Consumers),
	}
	row.add(q)
	return encode(&row)
}

func encodeVhost(vhost *topology.Vhost) []byte { return encode(definitions.NewVhostJSON(vhost)) }

func encodeExchange(exchange *topology.Exchange) []byte {
	return encode((*definitions.ExchangeJSON)(exchange))
}

type bindingJSON struct {
	definitions.BindingJSON
	PropertiesKey string `json:"properties_key,omitzero"`
}

func bindingEncoder(extended bool) func(*topology.Binding) []byte {
	return func(binding *topology.Binding) []byte {
		row := bindingJSON{BindingJSON: definitions.BindingJSON(*binding)}
		if extended || binding.Arguments.Empty() {
			row.PropertiesKey = binding.PropertiesKey()
		}
		return encode(&row)
	}
}
