// Package scan reads what the gateway must know out of Queen's JSON bodies:
// the queues, counts and sizes of a request, and the messages and rows of a
// reply. It changes no request and, on the usual path, allocates nothing.
//
// A request is read as the broker will read it, or refused with an *Error.
package scan

import "bytes"

const (
	// MaxNameBytes is the longest name of a queue or a partition in a body.
	MaxNameBytes = 1024
	// MaxTargets is how many distinct partitions one body may write to. It
	// bounds the memory of a scan.
	MaxTargets = 100_000
)

// Target is a partition that a request writes to.
type Target struct {
	Queue, Partition []byte
	Items            int
}

// Request is what one body asks for. Each scanning method replaces the result
// of the one before, so keep Requests in a pool. Names point into the body or
// into the Request: copy those that must outlive either. After an error the
// fields mean nothing.
type Request struct {
	// Queues are the distinct queues named, in order of first appearance.
	Queues [][]byte
	// Targets are the distinct partitions written to, in the same order.
	Targets []Target
	// Items is the number of messages pushed.
	Items int
	// LargestPayload is the length of the longest payload's JSON text.
	LargestPayload int
	// Acks says whether a transaction or a cycle acknowledges a message.
	Acks bool

	cursor  cursor
	queues  index
	targets index
}

const (
	keyQueue keySet = 1 << iota
	keyPartition
	keyPayload
	keyData
	keyItems
	keyType
	keyAck
	keySink
)

// Push scans the body of POST /api/v1/push.
func (r *Request) Push(body []byte) error {
	c := r.start(body)
	var seen keySet
	for key := []byte(nil); c.member(&key); {
		if string(key) != "items" {
			r.ignore(key)
			continue
		}
		c.once(&seen, keyItems, key)
		for c.array(`"items"`); c.element(); {
			var it item
			r.readItem(&it)
			r.require(it.seen, keyQueue, `an item has no "queue"`)
			r.add(&it)
		}
	}
	r.require(seen, keyItems, `the body has no "items"`)
	return c.finish()
}

// Transaction scans the body of POST /api/v1/transaction.
func (r *Request) Transaction(body []byte) error {
	c := r.start(body)
	var seen keySet
	for key := []byte(nil); c.member(&key); {
		switch string(key) {
		case "operations":
			c.once(&seen, keyItems, key)
			for c.array(`"operations"`); c.element(); {
				r.readOperation()
			}
		case "timers", "kv":
			// Newer brokers act on these: a timer pushes to any queue, later.
			if !c.null() {
				if c.array(`"timers" and "kv"`); c.element() {
					c.failf("a transaction cannot carry %q through the gateway", key)
				}
			}
		default:
			r.ignore(key)
		}
	}
	r.require(seen, keyItems, `the body has no "operations"`)
	return c.finish()
}

// Cycle scans the body of POST /streams/v1/cycle.
func (r *Request) Cycle(body []byte) error {
	c := r.start(body)
	var seen keySet
	for key := []byte(nil); c.member(&key); {
		switch string(key) {
		case "push_items":
			if c.once(&seen, keyItems, key); !c.null() {
				r.readSinkItems()
			}
		case "ack":
			c.once(&seen, keyAck, key)
			r.Acks = string(c.skip()) != "null"
		default:
			r.ignore(key)
		}
	}
	return c.finish()
}

// Configure scans the body of POST /api/v1/configure. Queues holds one name.
func (r *Request) Configure(body []byte) error {
	c := r.start(body)
	var seen keySet
	for key := []byte(nil); c.member(&key); {
		if string(key) != "queue" {
			r.ignore(key)
			continue
		}
		c.once(&seen, keyQueue, key)
		r.addQueue(r.readName(`"queue"`))
	}
	r.require(seen, keyQueue, `the body has no "queue"`)
	return c.finish()
}

// Query scans the body of POST /streams/v1/queries for the queue that the
// query reads and the one that it writes. The sink is nil if there is none.
func (r *Request) Query(body []byte) (source, sink []byte, err error) {
	c := r.start(body)
	var seen keySet
	for key := []byte(nil); c.member(&key); {
		switch string(key) {
		case "source_queue":
			c.once(&seen, keyQueue, key)
			source = r.readName(`"source_queue"`)
			r.addQueue(source)
		case "sink_queue":
			if c.once(&seen, keySink, key); c.null() {
				continue
			}
			if name := r.readName(`"sink_queue"`); len(name) > 0 {
				sink = name
				r.addQueue(sink)
			}
		default:
			r.ignore(key)
		}
	}
	r.require(seen, keyQueue, `the body has no "source_queue"`)
	return source, sink, c.finish()
}

// Reset forgets the last body, so that a pooled Request does not keep it alive.
func (r *Request) Reset() {
	clear(r.Queues)
	clear(r.Targets)
	r.Queues, r.Targets = r.Queues[:0], r.Targets[:0]
	r.Items, r.LargestPayload, r.Acks = 0, 0, false
	r.cursor.text = nil
	r.queues.reset()
	r.targets.reset()
}

func (r *Request) start(body []byte) *cursor {
	r.Reset()
	r.cursor.start(body)
	r.cursor.object("the body")
	return &r.cursor
}

func (r *Request) require(seen, bit keySet, cause string) {
	if seen&bit == 0 {
		r.cursor.failf("%s", cause)
	}
}

// ignore passes over a member that the broker ignores or that names no queue.
func (r *Request) ignore(key []byte) {
	// The broker's parser replaces an object that has such a key with the JSON
	// inside the key's string value, which could name any queue.
	if bytes.HasPrefix(key, []byte("$serde_json::")) {
		r.cursor.failf(`keys that start with "$serde_json::" are reserved`)
	}
	r.cursor.skip()
}

func (r *Request) readName(what string) []byte {
	name := r.cursor.str(what)
	if len(name) > MaxNameBytes {
		r.cursor.failf("%s is longer than %d bytes", what, MaxNameBytes)
	}
	// The broker joins names with control characters to make its own keys.
	for _, c := range name {
		if c < ' ' || c == 0x7f {
			r.cursor.failf("%s holds a control character", what)
			break
		}
	}
	return name
}
