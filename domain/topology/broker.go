package topology

import (
	"context"
	"errors"
	"fmt"
)

// Broker is what the management API stands in front of. It checks no caller's
// rights. A change that it has acknowledged is durable and shows in the very
// next snapshot.
//
// A method fails with an [*Error] when the broker turned the request down, and
// with any other error when it could not be asked.
type Broker interface {
	// Snapshot returns the current topology, or [ErrNotReady]. The lists beyond
	// depth may be incomplete. It never waits for [Vhosts], and returns the same
	// rows for as long as they have not changed.
	Snapshot(depth Depth) (*Snapshot, error)
	// Queue returns one queue, nil if there is none, or [ErrNotReady]. It may
	// cost the broker far less than a snapshot with all of them.
	Queue(vhost, name string) (*Queue, error)

	// Declare attempts every object: vhosts, then exchanges, queues and
	// bindings, each list in order. An existing vhost takes the new settings;
	// any other object that exists with other settings is an [Inequivalent].
	// The objects stay the caller's.
	Declare(ctx context.Context, objects Objects) (Results, error)

	// DeleteVhost, DeleteExchange and DeleteQueue also remove what depends on
	// the object.
	DeleteVhost(ctx context.Context, name string) error
	DeleteExchange(ctx context.Context, vhost, name string, only Conditions) error
	DeleteQueue(ctx context.Context, vhost, name string, only Conditions) error
	Unbind(ctx context.Context, binding *Binding) error
	// Purge drops a queue's ready messages.
	Purge(ctx context.Context, vhost, queue string) error

	// Aliveness sends a message through a queue of its own, which it removes again.
	Aliveness(ctx context.Context, vhost string) error
	// Health returns nil if the check passes. Every management user may read
	// the error's text, so it names no vhost or object.
	Health(ctx context.Context, check HealthCheck) error
}

// Depth is how much of a topology someone needs. Each includes those before it.
type Depth int

// The depths.
const (
	Vhosts Depth = iota + 1
	Exchanges
	// Queues brings the [Cluster] too.
	Queues
	// Whole adds the bindings.
	Whole
)

// Results has a result for each object of a declaration, at the same index.
type Results struct {
	Vhosts    []Result
	Exchanges []Result
	Queues    []Result
	Bindings  []Result
}

// Result is what became of one object. The zero Result means that it was there already.
type Result struct {
	Created bool
	// Err is nil if the object now exists as it was declared.
	Err error
}

// Conditions restrict a deletion. One that is not met is an [Invalid].
type Conditions struct {
	// IfUnused spares a queue with consumers, and an exchange that is a binding's source.
	IfUnused bool
	// IfEmpty spares a queue with messages.
	IfEmpty bool
}

// HealthCheck names one of RabbitMQ's health checks, as in its path.
type HealthCheck string

// VirtualHosts is the check that every vhost runs.
const VirtualHosts HealthCheck = "virtual-hosts"

// ErrNotReady means that the broker's topology is not known at present.
var ErrNotReady = errors.New("broker not ready")

// Fault is a kind of [Error].
type Fault int

// The faults.
const (
	// Invalid is a bad name, setting or argument, or an unmet condition.
	Invalid Fault = iota + 1
	// Inequivalent is an object that exists with other settings.
	Inequivalent
	// ReservedName is a change to something that the broker owns.
	ReservedName
	// VhostMissing is a declaration in a vhost that does not exist.
	VhostMissing
	// EndMissing is a new binding whose source or destination does not exist.
	EndMissing
	// NotFound is an object to delete or purge that does not exist.
	NotFound
)

// Error is a broker's refusal.
type Error struct {
	Fault Fault
	// Reason is in RabbitMQ's words, and names only what the request named.
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Errorf returns an [*Error] of this kind.
func (f Fault) Errorf(format string, args ...any) error {
	return &Error{Fault: f, Reason: fmt.Sprintf(format, args...)}
}

// FaultOf returns the kind of a refusal, or 0 for any other error.
func FaultOf(err error) Fault {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Fault
	}
	return 0
}
