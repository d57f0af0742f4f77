package limits

import (
	"hash/maphash"
	"maps"
	"math/bits"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/usage"
)

// nameDigests maps the digest of each queue and partition to that of its queue.
// Digests spare a lookup the visit to the name's bytes, and their seed is secret.
type nameDigests map[uint64]uint64

// knownNames caches names that the store is sure to hold, so that a request
// for them asks nobody. Dropping an entry is always safe.
type knownNames struct {
	all nameDigests
	// recent has some of them inside the account, where they cost no cache miss.
	recent [16]uint64
	found  uint
}

func (k *knownNames) has(digest uint64) bool {
	size := uint(len(k.recent))
	if slices.Contains(k.recent[:min(k.found, size)], digest) {
		return true
	}
	_, known := k.all[digest]
	if known {
		k.recent[k.found%size] = digest
		k.found++
	}
	return known
}

func (k *knownNames) drop(unwanted func(digest, queue uint64) bool) {
	maps.DeleteFunc(k.all, unwanted)
	k.found = 0
}

func partitionDigest(queue, partition uint64) uint64 {
	return bits.RotateLeft64(queue, 17) ^ partition
}

func capped(limit int64) bool { return limit != identity.Unlimited }

func (a *Account) queueDigest(queue string) uint64 { return maphash.String(a.seed, queue) }

func (a *Account) knowsQueue(queue []byte) bool {
	return a.known.has(maphash.Bytes(a.seed, queue))
}

func (a *Account) knowsPartition(queue, partition []byte) bool {
	return a.known.has(partitionDigest(maphash.Bytes(a.seed, queue), maphash.Bytes(a.seed, partition)))
}

// track notes a ticket that names capped things as under way, and reports
// whether all of them are known.
func (a *Account) track(t *Ticket) (known bool) {
	queues := capped(t.plan.MaxQueues) && len(t.Queues) > 0
	partitions := capped(t.plan.MaxPartitionsPerQueue) && len(t.Partitions) > 0
	if !queues && !partitions {
		return true
	}
	t.linked, t.prev, t.next = true, nil, a.underway
	if t.next != nil {
		t.next.prev = t
	}
	a.underway = t
	if a.touched != nil {
		a.touched.add(t)
	}

	for i := 0; queues && i < len(t.Queues); i++ {
		if !a.knowsQueue(t.Queues[i]) {
			return false
		}
	}
	for i := 0; partitions && i < len(t.Partitions); i++ {
		if !a.knowsPartition(t.Partitions[i].Queue, t.Partitions[i].Partition) {
			return false
		}
	}
	return true
}

func (a *Account) untrack(t *Ticket) {
	if !t.linked {
		return
	}
	if t.next != nil {
		t.next.prev = t.prev
	}
	if t.prev != nil {
		t.prev.next = t.next
	} else {
		a.underway = t.next
	}
	t.linked, t.prev, t.next = false, nil, nil
}

func (a *Account) digests(scope usage.Scope, names []string) nameDigests {
	entries := make(nameDigests, len(names))
	queue := a.queueDigest(scope.Queue)
	for _, name := range names {
		if digest := maphash.String(a.seed, name); scope.Partitions {
			entries[partitionDigest(queue, digest)] = queue
		} else {
			entries[digest] = digest
		}
	}
	return entries
}

func (a *Account) learn(scope usage.Scope, names []string) {
	if a.known.all == nil {
		a.known.all = nameDigests{}
	}
	maps.Copy(a.known.all, a.digests(scope, names))
	if a.share == nil {
		return
	}
	if scope.Partitions {
		names = []string{scope.Queue}
	}
	for _, queue := range names {
		a.share.queues[usage.NameKey(queue)] = a.queueDigest(queue)
	}
}

// unlearnAllBut drops the other names of the scope, and the partitions of dropped queues.
func (a *Account) unlearnAllBut(scope usage.Scope, kept nameDigests) {
	parent := a.queueDigest(scope.Queue)
	a.known.drop(func(digest, queue uint64) bool {
		if !scope.Partitions {
			_, keep := kept[queue]
			return !keep
		}
		_, keep := kept[digest]
		return !keep && queue == parent && digest != queue
	})
}

// unlearnQueue drops the queue with this digest, and its partitions.
func (a *Account) unlearnQueue(deleted uint64) {
	a.known.drop(func(_, queue uint64) bool { return queue == deleted })
}

// unlearnLeaving drops the queue with this key, or for "" all of them, and
// keeps the claims and listings that are under way from bringing it back.
func (a *Account) unlearnLeaving(queueKey string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unlearned++
	if queueKey == "" {
		a.known = knownNames{}
		clear(a.share.queues)
	} else if queue, known := a.share.queues[queueKey]; known {
		a.unlearnQueue(queue)
		delete(a.share.queues, queueKey)
	}
}

func (a *Account) timesUnlearned() uint32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unlearned
}

// nameSet collects the names in one scope that requests may be creating.
type nameSet struct {
	scope usage.Scope
	names map[string]struct{}
}

// namesUnderway starts a set with the names of the tickets that are open now.
func (a *Account) namesUnderway(scope usage.Scope) *nameSet {
	set := &nameSet{scope: scope, names: map[string]struct{}{}}
	for t := a.underway; t != nil; t = t.next {
		set.add(t)
	}
	return set
}

func (s *nameSet) add(t *Ticket) {
	if !s.scope.Partitions {
		for _, queue := range t.Queues {
			s.names[string(queue)] = struct{}{}
		}
		return
	}
	for _, target := range t.Partitions {
		if string(target.Queue) == s.scope.Queue {
			s.names[string(target.Partition)] = struct{}{}
		}
	}
}
