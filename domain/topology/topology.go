// Package topology describes what a RabbitMQ-style broker holds: vhosts,
// queues, exchanges and bindings. A value that is in a [Snapshot] is shared and
// must not be changed.
package topology

import (
	"cmp"
	"slices"
	"strings"
)

// Kind tells queues from exchanges.
type Kind string

// The kinds of object that a binding can lead to.
const (
	KindQueue    Kind = "queue"
	KindExchange Kind = "exchange"
)

// QueueType is how a queue stores its messages.
type QueueType string

// RabbitMQ's queue types.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// The default exchange has the empty name, and goes by its alias in paths,
// permission patterns and policies.
const (
	DefaultExchange      = ""
	DefaultExchangeAlias = "amq.default"
)

// Reserved reports whether a name is one that only the broker gives out.
func Reserved(name string) bool { return name == DefaultExchange || strings.HasPrefix(name, "amq.") }

// Describe names an object as RabbitMQ's messages do.
func Describe(kind Kind, vhost, name string) string {
	return string(kind) + " '" + name + "' in vhost '" + vhost + "'"
}

// Vhost is a namespace of queues and exchanges.
type Vhost struct {
	Name        string
	Description string
	Tags        []string
	// DefaultQueueType is "" where it is not set, which means classic.
	DefaultQueueType QueueType
	// Limits are those set on a real broker. They cannot be declared.
	Limits Arguments
}

// QueueType is the type of a new queue that names none.
func (v *Vhost) QueueType() QueueType { return cmp.Or(v.DefaultQueueType, Classic) }

// CheckQueueType returns an [Invalid] unless the default queue type is one of RabbitMQ's.
func (v *Vhost) CheckQueueType() error {
	if !slices.Contains([]QueueType{Classic, Quorum, Stream}, v.QueueType()) {
		return Invalid.Errorf("unsupported default queue type '%s' for vhost '%s'", v.DefaultQueueType, v.Name)
	}
	return nil
}

// SameSettings reports whether declaring other would change nothing.
func (v *Vhost) SameSettings(other *Vhost) bool {
	return v.Description == other.Description && slices.Equal(v.Tags, other.Tags) && v.QueueType() == other.QueueType()
}

// Queue is a queue with its settings and, once it exists, its state.
type Queue struct {
	Vhost      string
	Name       string
	Durable    bool
	AutoDelete bool
	Arguments  Arguments

	// The rest comes from the broker and is ignored in a declaration.
	Type      QueueType
	Exclusive bool
	State     string
	Policy    string
	Consumers Count
	Ready     Count
	Unacked   Count
}

// Count is a figure that the broker may not have reported. The zero Count is unknown.
type Count struct {
	N     int64
	Known bool
}

// Counted returns a known count.
func Counted(n int64) Count { return Count{N: n, Known: true} }

// Exchange routes messages along its bindings.
type Exchange struct {
	Vhost      string
	Name       string
	Type       string
	Durable    bool
	AutoDelete bool
	Internal   bool
	Arguments  Arguments
}

// Binding leads from an exchange to a queue or another exchange. All of its
// fields together identify it.
type Binding struct {
	Vhost           string
	Source          string
	Destination     string
	DestinationType Kind
	RoutingKey      string
	Arguments       Arguments
}

// DefaultBinding returns the binding that every queue has from the default exchange.
func (q *Queue) DefaultBinding() *Binding {
	return &Binding{Vhost: q.Vhost, Source: DefaultExchange, Destination: q.Name, DestinationType: KindQueue, RoutingKey: q.Name}
}

// Compare orders vhosts by name.
func (v *Vhost) Compare(other *Vhost) int { return strings.Compare(v.Name, other.Name) }

// Compare orders queues by vhost and name.
func (q *Queue) Compare(other *Queue) int {
	return compareNames(q.Vhost, q.Name, other.Vhost, other.Name)
}

// Compare orders exchanges by vhost and name.
func (e *Exchange) Compare(other *Exchange) int {
	return compareNames(e.Vhost, e.Name, other.Vhost, other.Name)
}

// Compare orders bindings by vhost, source, destination and then the rest.
func (b *Binding) Compare(other *Binding) int {
	if order := compareNames(b.Vhost, b.Source, other.Vhost, other.Source); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(b.Destination, other.Destination),
		cmp.Compare(b.DestinationType, other.DestinationType),
		strings.Compare(b.RoutingKey, other.RoutingKey),
		strings.Compare(b.Arguments.text, other.Arguments.text),
	)
}

func compareNames(vhost, name, otherVhost, otherName string) int {
	if vhost != otherVhost {
		return strings.Compare(vhost, otherVhost)
	}
	return strings.Compare(name, otherName)
}
