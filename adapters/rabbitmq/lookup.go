package rabbitmq

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mqgate/mqgate/domain/topology"
)

// maxLookups is how many queues are read singly in one period. With more, it is
// cheaper for the broker to list them all.
const maxLookups = 100

// lookups are the readings of single queues in the present period. All who ask
// for a queue in that time share one.
type lookups struct {
	mu     sync.Mutex
	until  time.Time
	queues map[queueName]lookup
}

type lookup func() (*topology.Queue, error)

// of returns a queue's lookup, or nil if the period has had too many.
func (l *lookups) of(name queueName, now time.Time, read func(queueName) (*topology.Queue, error)) lookup {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !now.Before(l.until) {
		l.until, l.queues = now.Add(minPeriod), map[queueName]lookup{}
	}
	found := l.queues[name]
	if found == nil && len(l.queues) < maxLookups {
		own := queueName{strings.Clone(name.vhost), strings.Clone(name.name)}
		found = sync.OnceValues(func() (*topology.Queue, error) { return read(own) })
		l.queues[own] = found
	}
	return found
}

func (l *lookups) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = time.Time{}
}

// Queue returns a queue from the lists if they are being read anyway, and
// otherwise asks the broker for it alone.
func (b *Broker) Queue(vhost, name string) (*topology.Queue, error) {
	now := time.Now()
	if lists := b.lists.fresh(topology.Queues, now); lists != nil {
		return lists.Queue(vhost, name), nil
	}
	if look := b.lookups.of(queueName{vhost, name}, now, b.lookUp); look != nil {
		if queue, err := look(); err == nil {
			return queue, nil
		}
	}
	// The list also has the names that a path cannot carry.
	lists, err := b.Snapshot(topology.Queues)
	if err != nil {
		return nil, err
	}
	return lists.Queue(vhost, name), nil
}

func (b *Broker) lookUp(name queueName) (*topology.Queue, error) {
	if err := (write{vhost: name.vhost, names: []string{name.name}}).checkNames(); err != nil {
		return nil, err
	}
	ctx, cancel := b.whileReady()
	defer cancel()
	queue, err := b.client.queue(ctx, name)
	if statusOf(err) == http.StatusNotFound || err == nil && b.isProbe(queue) {
		return nil, nil
	}
	return queue, err
}

// queue reads one queue, with each figure from where [Broker.readQueues] takes it.
func (c *Client) queue(ctx context.Context, name queueName) (*topology.Queue, error) {
	var live queueRow
	var sampled struct {
		queueRow
		Consumers orEmpty[[]struct{}] `json:"consumer_details"`
	}
	target := path("queues", name.vhost, name.name)
	if err := c.get(ctx, target+liveCounts, &live); err != nil {
		return nil, err
	}
	if err := c.get(ctx, target+"?columns=consumer_details,messages_ready,messages_unacknowledged", &sampled); err != nil {
		return nil, err
	}
	queue := live.queue()
	if sampled.Consumers.known {
		queue.Consumers = topology.Counted(int64(len(sampled.Consumers.value)))
		if queue.Type == topology.Stream {
			queue.Ready, queue.Unacked = count(sampled.Ready), count(sampled.Unacked)
		}
	}
	return queue, nil
}
