package management

import (
	"sync"
	"weak"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
)

// totals are the sums over the queues that one caller sees.
type totals struct {
	messages  messageCounts
	consumers count
}

const maxTotals = 4096

// totalsCache keeps totals from one overview to the next, and neither their snapshots nor their views.
type totalsCache struct {
	mu    sync.Mutex
	known map[totalsKey]totals
}

type totalsKey struct {
	snapshot weak.Pointer[topology.Snapshot]
	view     weak.Pointer[engine.View]
}

func (c *totalsCache) of(snapshot *topology.Snapshot, queues *engine.View) totals {
	key := totalsKey{weak.Make(snapshot), weak.Make(queues)}
	c.mu.Lock()
	sums, found := c.known[key]
	c.mu.Unlock()
	if found {
		return sums
	}
	sums.consumers.Known = len(queues.Shown) == 0
	for _, row := range queues.Shown {
		queue := snapshot.Queues[row]
		sums.messages.add(queue)
		sums.consumers = sums.consumers.plus(queue.Consumers)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil || len(c.known) >= maxTotals {
		c.known = map[totalsKey]totals{}
	}
	c.known[key] = sums
	return sums
}
