package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/mqgate/mqgate/domain/topology"
)

// Aliveness checks the database, and passes a message through a queue that
// exists only in memory and in no list.
func (b *Broker) Aliveness(ctx context.Context, vhost string) error {
	if b.snapshot.Load().Exchange(vhost, topology.DefaultExchange) == nil {
		return missingVhost(topology.NotFound, vhost)
	}
	if err := b.Health(ctx, topology.VirtualHosts); err != nil {
		return err
	}
	queue := objectName{vhost, "amq.gen-" + rand.Text()}
	b.probes.declare(queue)
	defer b.probes.delete(queue)

	sent := rand.Text()
	b.probes.publish(queue, sent)
	if received, ok := b.probes.get(queue); !ok || received != sent {
		return errors.New("the test message did not come back")
	}
	return nil
}

// probeQueues are the only queues that ever hold a message.
type probeQueues struct {
	mu       sync.Mutex
	messages map[objectName][]string
}

func (p *probeQueues) declare(queue objectName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.messages == nil {
		p.messages = map[objectName][]string{}
	}
	p.messages[queue] = nil
}

// publish routes as the default exchange does: to the queue that the routing
// key names, or nowhere.
func (p *probeQueues) publish(routingKey objectName, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting, declared := p.messages[routingKey]; declared {
		p.messages[routingKey] = append(waiting, message)
	}
}

func (p *probeQueues) get(queue objectName) (message string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.messages[queue]
	if len(waiting) == 0 {
		return "", false
	}
	p.messages[queue] = waiting[1:]
	return waiting[0], true
}

func (p *probeQueues) delete(queue objectName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.messages, queue)
}
