package definitions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
)

// Import declares a document's topology on a broker, compares its users and
// permissions with the directory, and says what became of each entry. An entry
// with an Err is reported and not attempted. The error is the broker's, if it
// could not be asked.
func Import(ctx context.Context, document *Document, broker topology.Broker, directory *identity.Directory) (*Report, error) {
	before, err := broker.Snapshot(topology.Whole)
	if err != nil {
		return nil, err
	}
	objects := topology.Objects{
		Vhosts:    usable(document.Vhosts),
		Exchanges: usable(document.Exchanges),
		Queues:    usable(document.Queues),
		Bindings:  usable(document.Bindings),
	}
	for _, vhost := range objects.Vhosts {
		keepUnmentioned(vhost, before.Vhost(vhost.Name))
	}
	results, err := broker.Declare(ctx, objects)
	if err != nil {
		return nil, err
	}
	after, err := broker.Snapshot(topology.Whole)
	if err != nil {
		return nil, err
	}

	r := reporter{after: after}
	withResults(document.Vhosts, results.Vhosts, r.vhost)
	r.users(document.Users, directory)
	r.permissions(document.Permissions, directory)
	withResults(document.Exchanges, results.Exchanges, r.exchange)
	withResults(document.Queues, results.Queues, r.queue)
	withResults(document.Bindings, results.Bindings, r.binding)
	for _, entry := range document.Unsupported {
		r.add(Finding{Kind: entry.Kind, Vhost: entry.Vhost, Name: entry.Name, Line: entry.Line}, errors.New(unsupportedReasons[entry.Kind]))
	}
	return &r.Report, nil
}

func usable[T any](entries []Entry[T]) []*T {
	values := make([]*T, 0, len(entries))
	for i := range entries {
		if entries[i].Err == nil {
			values = append(values, &entries[i].Value)
		}
	}
	return values
}

// keepUnmentioned stops an entry that only names a vhost from clearing its settings.
func keepUnmentioned(vhost, current *topology.Vhost) {
	if current == nil {
		return
	}
	vhost.Description = cmp.Or(vhost.Description, current.Description)
	vhost.DefaultQueueType = cmp.Or(vhost.DefaultQueueType, current.DefaultQueueType)
	if len(vhost.Tags) == 0 {
		vhost.Tags = current.Tags
	}
}

// withResults pairs each entry with its result, which only the usable ones have.
func withResults[T any](entries []Entry[T], results []topology.Result, report func(*T, int, topology.Result)) {
	for i := range entries {
		result := topology.Result{Err: entries[i].Err}
		if result.Err == nil {
			result, results = results[0], results[1:]
		}
		report(&entries[i].Value, entries[i].Line, result)
	}
}

type reporter struct {
	Report
	after *topology.Snapshot
}

// declared adds an entry of topology, with a broker's refusal worded as in RabbitMQ's imports.
func (r *reporter) declared(entry Finding, err error, warnings ...string) {
	switch topology.FaultOf(err) {
	case topology.VhostMissing:
		err = fmt.Errorf("Please create virtual host %q prior to importing definitions.", entry.Vhost)
	case topology.Invalid, topology.Inequivalent:
		err = fmt.Errorf("precondition_failed: %w", err)
	default:
	}
	r.add(entry, err, warnings...)
}

func (r *reporter) vhost(vhost *topology.Vhost, line int, result topology.Result) {
	r.declared(Finding{Kind: KindVhost, Vhost: vhost.Name, Name: vhost.Name, Line: line}, result.Err)
}

func (r *reporter) exchange(exchange *topology.Exchange, line int, result topology.Result) {
	if current := r.after.Exchange(exchange.Vhost, exchange.Name); result == (topology.Result{}) && current != nil {
		result.Err = sameArguments(topology.Describe(topology.KindExchange, exchange.Vhost, exchange.Name), exchange.Arguments, current.Arguments)
	}
	r.declared(Finding{Kind: KindExchange, Vhost: exchange.Vhost, Name: exchange.Name, Line: line}, result.Err)
}

func (r *reporter) queue(queue *topology.Queue, line int, result topology.Result) {
	var warnings []string
	switch current := r.after.Queue(queue.Vhost, queue.Name); {
	case result.Err != nil, current == nil:
	case result.Created:
		warnings = withoutEffect(queue, current)
	default:
		result.Err = sameArguments(topology.Describe(topology.KindQueue, queue.Vhost, queue.Name), queue.Arguments, current.Arguments)
	}
	r.declared(Finding{Kind: KindQueue, Vhost: queue.Vhost, Name: queue.Name, Line: line}, result.Err, warnings...)
}

func (r *reporter) binding(binding *topology.Binding, line int, result topology.Result) {
	// Files made from a list of bindings have each queue's own from the default exchange.
	if topology.FaultOf(result.Err) == topology.ReservedName && r.after.Binding(binding) != nil {
		result.Err = nil
	}
	r.declared(Finding{Kind: KindBinding, Vhost: binding.Vhost, Name: binding.Source + " -> " + binding.Destination, Line: line}, result.Err)
}

// sameArguments covers the arguments that a broker stores but does not compare.
func sameArguments(described string, declared, current topology.Arguments) error {
	differing := slices.DeleteFunc(declared.Differing(current), func(name string) bool {
		return name == topology.QueueTypeArgument || name == topology.QueueModeArgument
	})
	if len(differing) == 0 {
		return nil
	}
	return fmt.Errorf("%s exists with another value of the argument '%s'", described, differing[0])
}

func withoutEffect(declared, created *topology.Queue) (warnings []string) {
	for name := range declared.Arguments.All() {
		if _, known := topology.KnownQueueArgument(name); !known {
			warnings = append(warnings, fmt.Sprintf("the argument '%s' is kept but has no effect", name))
		}
	}
	if declared.Type != "" && declared.Type != created.Type {
		warnings = append(warnings, fmt.Sprintf(`the queue is %s: the field "type" has no effect, the argument '%s' sets it`, created.Type, topology.QueueTypeArgument))
	}
	return warnings
}
