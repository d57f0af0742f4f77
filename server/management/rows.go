package management

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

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

func encodeQueue(q *topology.Queue) []byte {
	var scratch [512]byte
	return slices.Clone(appendQueue(scratch[:0], q))
}

// appendQueue does without reflection, since a busy broker's queues all change
// from one reading to the next.
func appendQueue(row []byte, q *topology.Queue) []byte {
	row = appendText(row, `{"vhost":`, q.Vhost)
	row = appendText(row, `,"name":`, q.Name)
	row = appendText(row, `,"type":`, string(q.Type))
	row = strconv.AppendBool(append(row, `,"durable":`...), q.Durable)
	row = strconv.AppendBool(append(row, `,"auto_delete":`...), q.AutoDelete)
	row = strconv.AppendBool(append(row, `,"exclusive":`...), q.Exclusive)
	row = append(append(row, `,"arguments":`...), q.Arguments.String()...)
	if q.State != "" {
		row = appendText(row, `,"state":`, q.State)
	}
	if q.Policy != "" {
		row = appendText(row, `,"policy":`, q.Policy)
	}
	var counts messageCounts
	counts.add(q)
	row = count(q.Consumers).appendTo(row, `,"consumers":`)
	row = counts.Messages.appendTo(row, `,"messages":`)
	row = counts.Ready.appendTo(row, `,"messages_ready":`)
	row = counts.Unacked.appendTo(row, `,"messages_unacknowledged":`)
	return append(row, '}')
}

func appendText(row []byte, label, text string) []byte {
	row, _ = jsontext.AppendQuote(append(row, label...), text) // It replaces what is not UTF-8.
	return row
}

func (c count) appendTo(row []byte, label string) []byte {
	if !c.Known {
		return row
	}
	return strconv.AppendInt(append(row, label...), c.N, 10)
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
