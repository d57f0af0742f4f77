package rabbitmq

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/domain/topology"
)

// declareWorkers is how many declarations of an import the broker has at a time.
const declareWorkers = 16

// Declare sends a request for each object. The broker's own import would be no
// faster, and passes over in silence an object that exists with other settings.
func (b *Broker) Declare(ctx context.Context, objects topology.Objects) (results topology.Results, err error) {
	d := declaration{client: b.client, several: objects.Len() > 1}
	if d.before, err = b.beforeDeclaring(ctx, objects); err != nil {
		return results, err
	}
	results.Vhosts, err = each(ctx, objects.Vhosts, d.vhost, func(v *topology.Vhost) string { return v.Name })
	if err == nil {
		results.Exchanges, err = each(ctx, objects.Exchanges, d.exchange, func(e *topology.Exchange) queueName { return queueName{e.Vhost, e.Name} })
	}
	if err == nil {
		results.Queues, err = each(ctx, objects.Queues, d.queue, func(q *topology.Queue) queueName { return queueName{q.Vhost, q.Name} })
	}
	if err == nil {
		results.Bindings, err = each(ctx, objects.Bindings, d.binding, func(b *topology.Binding) topology.Binding { return *b })
	}
	if d.several || len(objects.Vhosts) > 0 {
		b.showAll(ctx)
	} else if only := slices.Concat(results.Exchanges, results.Queues, results.Bindings); err == nil && len(only) == 1 && only[0].Err == nil {
		b.showDeclared(ctx, objects, only[0].Created)
	}
	return results, err
}

// beforeDeclaring returns what a declaration needs to know of the topology.
func (b *Broker) beforeDeclaring(ctx context.Context, objects topology.Objects) (*topology.Snapshot, error) {
	if objects.Len() > 1 {
		b.want(topology.Whole, time.Now())
		if err := b.lists.refresh(ctx); err != nil {
			return nil, topology.ErrNotReady
		}
	} else if len(objects.Bindings) == 0 {
		return b.Snapshot(topology.Vhosts)
	}
	return b.Snapshot(topology.Whole)
}

// each declares objects side by side, but those of one name in their order. It
// gives up only when the broker does not answer.
func each[T any, Name comparable](ctx context.Context, objects []*T, declare func(context.Context, *T) (created bool, err error), name func(*T) Name) ([]topology.Result, error) {
	sameName := map[Name][]int{}
	for i, object := range objects {
		sameName[name(object)] = append(sameName[name(object)], i)
	}
	results := make([]topology.Result, len(objects))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(declareWorkers)
	for _, rows := range sameName {
		workers.Go(func() error {
			for _, i := range rows {
				created, err := declare(ctx, objects[i])
				if err != nil && topology.FaultOf(err) == 0 && statusOf(err) == 0 {
					return err
				}
				results[i] = topology.Result{Created: created && err == nil, Err: err}
			}
			return nil
		})
	}
	return results, workers.Wait()
}

type declaration struct {
	client *Client
	before *topology.Snapshot
	// several is whether before was read for this declaration. What it has need not be sent.
	several bool
}

func (d declaration) put(ctx context.Context, w write) (created bool, err error) {
	w.method, w.missing = http.MethodPut, topology.VhostMissing
	status, err := d.client.change(ctx, w)
	return status == http.StatusCreated, err
}

func (d declaration) vhost(ctx context.Context, vhost *topology.Vhost) (created bool, err error) {
	if current := d.before.Vhost(vhost.Name); d.several && current != nil && current.SameSettings(vhost) {
		return false, nil
	}
	if err := vhost.CheckQueueType(); err != nil {
		return false, err // RabbitMQ's answer is a bare 500.
	}
	return d.put(ctx, write{target: path("vhosts", vhost.Name), vhost: vhost.Name, body: map[string]string{
		"description": vhost.Description, "tags": strings.Join(vhost.Tags, ","), "default_queue_type": string(vhost.QueueType()),
	}})
}

type settings struct {
	Type       string             `json:"type,omitzero"`
	Durable    bool               `json:"durable"`
	AutoDelete bool               `json:"auto_delete"`
	Internal   bool               `json:"internal,omitzero"`
	Arguments  topology.Arguments `json:"arguments"`
}

func (d declaration) exchange(ctx context.Context, e *topology.Exchange) (created bool, err error) {
	if current := d.before.Exchange(e.Vhost, e.Name); d.several && current != nil && *current == *e && e.Name != topology.DefaultExchange {
		return false, nil
	}
	return d.put(ctx, write{
		target: path("exchanges", e.Vhost, e.Name), vhost: e.Vhost, names: []string{e.Name},
		body: settings{e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments},
	})
}

func (d declaration) queue(ctx context.Context, q *topology.Queue) (created bool, err error) {
	if current := d.before.Queue(q.Vhost, q.Name); d.several && current != nil && !current.Exclusive &&
		current.Durable == q.Durable && current.AutoDelete == q.AutoDelete &&
		current.Arguments.WithQueueType(current.Type) == q.Arguments.WithQueueType(d.queueType(q.Vhost)) {
		return false, nil
	}
	return d.put(ctx, write{
		target: path("queues", q.Vhost, q.Name), vhost: q.Vhost, names: []string{q.Name},
		body: settings{Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments},
	})
}

func (d declaration) queueType(vhost string) topology.QueueType {
	return d.before.Vhost(vhost).QueueType()
}

func (d declaration) binding(ctx context.Context, binding *topology.Binding) (created bool, err error) {
	exists := d.before.Binding(binding) != nil
	if d.several && exists && binding.Source != topology.DefaultExchange {
		return false, nil
	}
	w := bindingWrite(http.MethodPost, binding, topology.EndMissing)
	w.body = struct {
		RoutingKey string             `json:"routing_key"`
		Arguments  topology.Arguments `json:"arguments"`
	}{binding.RoutingKey, binding.Arguments}
	_, err = d.client.change(ctx, w)
	return !exists, err
}

func bindingWrite(method string, b *topology.Binding, missing topology.Fault) write {
	return write{
		method: method, target: path("bindings", b.Vhost, "e", b.Source, string(b.DestinationType[:1]), b.Destination),
		vhost: b.Vhost, names: []string{b.Source, b.Destination}, missing: missing,
	}
}

// showDeclared shows one object without a new reading of all, where it can.
func (b *Broker) showDeclared(ctx context.Context, declared topology.Objects, created bool) {
	now, err := b.toPatch()
	switch {
	case err != nil:
		b.showAll(ctx)
	case len(declared.Queues) > 0:
		b.showQueue(ctx, declared.Queues[0].Vhost, declared.Queues[0].Name)
	case len(declared.Exchanges) > 0 && created && now.Vhost(declared.Exchanges[0].Vhost) != nil:
		b.show(adding(topology.Objects{Exchanges: []*topology.Exchange{new(*declared.Exchanges[0])}}))
	case len(declared.Bindings) > 0 && hasEnds(now, declared.Bindings[0]):
		b.show(adding(topology.Objects{Bindings: []*topology.Binding{new(*declared.Bindings[0])}}))
	case len(declared.Exchanges) > 0 && !created && now.Exchange(declared.Exchanges[0].Vhost, declared.Exchanges[0].Name) != nil:
	default:
		b.showAll(ctx)
	}
}

// showQueue shows a queue as the broker has it now.
func (b *Broker) showQueue(ctx context.Context, vhost, name string) {
	var queue *topology.Queue
	if now, err := b.toPatch(); err == nil && now.Vhost(vhost) != nil {
		queue, _ = b.client.queue(ctx, queueName{vhost, name})
	}
	if queue == nil {
		b.showAll(ctx)
		return
	}
	b.show(adding(topology.Objects{Queues: []*topology.Queue{queue}, Bindings: []*topology.Binding{queue.DefaultBinding()}}))
}

func adding(objects topology.Objects) patch {
	return func(s *topology.Snapshot) *topology.Snapshot { return s.With(objects, topology.Objects{}) }
}
