package scan

import "bytes"

// defaultPartition takes the items that name no partition. Never written to.
var defaultPartition = []byte("Default")

// item is one message of a request.
type item struct {
	queue, partition []byte
	payload, data    int // lengths of the JSON text
	seen             keySet
}

func (it *item) size() int {
	switch {
	case it.seen&keyPayload != 0:
		return it.payload
	case it.seen&keyData != 0:
		return it.data
	default:
		return len("{}")
	}
}

func (r *Request) readItem(it *item) {
	r.cursor.object("an item")
	for key := []byte(nil); r.cursor.member(&key); {
		r.readItemMember(it, key)
	}
}

func (r *Request) readItemMember(it *item, key []byte) {
	switch c := &r.cursor; string(key) {
	case "queue":
		c.once(&it.seen, keyQueue, key)
		it.queue = r.readName(`"queue"`)
	case "partition":
		if c.once(&it.seen, keyPartition, key); !c.null() {
			it.partition = r.readName(`"partition"`)
		}
	case "payload":
		c.once(&it.seen, keyPayload, key)
		it.payload = len(c.skip())
	case "data":
		c.once(&it.seen, keyData, key)
		it.data = len(c.skip())
	default:
		r.ignore(key)
	}
}

// readOperation reads one operation of a transaction. A push either has an
// array of items or is itself the item.
func (r *Request) readOperation() {
	c := &r.cursor
	var (
		flat   item
		kind   []byte
		nested bool
	)
	before := r.Items
	c.object("an operation")
	for key := []byte(nil); c.member(&key); {
		switch string(key) {
		case "type":
			c.once(&flat.seen, keyType, key)
			kind = c.str(`"type"`)
		case "items":
			c.once(&flat.seen, keyItems, key)
			if nested = !c.null(); nested {
				r.readNestedItems()
			}
		default:
			r.readItemMember(&flat, key)
		}
	}
	switch {
	case string(kind) == "push" && !nested:
		r.add(&flat)
	case string(kind) == "push":
	case string(kind) != "ack":
		c.failf(`an operation's "type" must be "push" or "ack"`)
	case r.Items > before:
		c.failf(`an ack operation cannot have "items"`)
	default:
		r.Acks = true
	}
}

func (r *Request) readNestedItems() {
	for r.cursor.array(`"items"`); r.cursor.element(); {
		var it item
		r.readItem(&it)
		r.add(&it)
	}
}

// readSinkItems reads what a stream cycle pushes. There, unlike elsewhere, the
// broker takes an empty name for an absent one.
func (r *Request) readSinkItems() {
	for r.cursor.array(`"push_items"`); r.cursor.element(); {
		var it item
		if r.readItem(&it); len(it.partition) == 0 {
			it.partition = nil
		}
		if len(it.queue) > 0 {
			r.add(&it)
		}
	}
}

func (r *Request) add(it *item) {
	r.Items++
	r.LargestPayload = max(r.LargestPayload, it.size())
	if it.partition == nil {
		it.partition = defaultPartition
	}
	if n := len(r.Targets); n > 0 && r.Targets[n-1].takes(it) {
		r.Targets[n-1].Items++ // Batches mostly come in runs.
		return
	}
	position := r.targets.find(len(r.Targets), it.queue, it.partition, func(i int) bool { return r.Targets[i].takes(it) })
	if position == MaxTargets {
		r.cursor.failf("the body writes to more than %d partitions", MaxTargets)
		return
	}
	if position == len(r.Targets) {
		r.Targets = append(r.Targets, Target{Queue: it.queue, Partition: it.partition})
		r.addQueue(it.queue)
	}
	r.Targets[position].Items++
}

func (t *Target) takes(it *item) bool {
	return bytes.Equal(t.Queue, it.queue) && bytes.Equal(t.Partition, it.partition)
}

func (r *Request) addQueue(name []byte) {
	position := r.queues.find(len(r.Queues), name, nil, func(i int) bool { return bytes.Equal(r.Queues[i], name) })
	if position == len(r.Queues) {
		r.Queues = append(r.Queues, name)
	}
}
