package standin

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

const (
	defaultPartition = "Default"
	defaultGroup     = "__QUEUE_MODE__"
	implicitLease    = time.Minute
	retryLimit       = 3
)

type tenant struct {
	queues     map[string]*queue
	partitions map[string]*partition // by id
	queries    map[string]streamQuery
	state      map[stateKey]jsontext.Value
	counts     Counts
	parked     int
	mostParked int
	// changed is closed, and replaced, when a pop might find more than before.
	changed chan struct{}
}

type queue struct {
	id, name   string
	created    time.Time
	leaseTime  time.Duration
	partitions []*partition
}

// partition is a log that each consumer group reads at its own cursor.
type partition struct {
	id, name    string
	queue       *queue
	messages    []message
	offsets     map[string]int // by transaction id
	deadLetters map[int]bool   // by offset
	cursors     map[string]*cursor
}

// message is in the form in which a pop and the lists show it.
type message struct {
	ID            string         `json:"id"`
	TransactionID string         `json:"transactionId"`
	Queue         string         `json:"queue"`
	Partition     string         `json:"partition"`
	PartitionID   string         `json:"partitionId"`
	Data          jsontext.Value `json:"data"`
	CreatedAt     time.Time      `json:"createdAt"`
	LeaseID       string         `json:"leaseId,omitempty"`
	ConsumerGroup string         `json:"consumerGroup,omitempty"`
}

type cursor struct {
	next     int // the first offset not yet completed
	failures int // of that message
	lease    string
	leaseEnd int // the offset after the last one leased
	expires  time.Time
}

func (c *cursor) leased() bool { return c.lease != "" && time.Now().Before(c.expires) }

func (b *Broker) tenant(id string) *tenant {
	if b.tenants[id] == nil {
		b.tenants[id] = &tenant{
			queues:     map[string]*queue{},
			partitions: map[string]*partition{},
			queries:    map[string]streamQuery{},
			state:      map[stateKey]jsontext.Value{},
			changed:    make(chan struct{}),
		}
	}
	return b.tenants[id]
}

func (t *tenant) wake() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// ensureQueue creates the queue if it is new, as any push or pop does.
func (t *tenant) ensureQueue(name string) *queue {
	if t.queues[name] == nil {
		t.queues[name] = &queue{id: uuid.NewString(), name: name, created: time.Now().UTC(), leaseTime: implicitLease}
	}
	return t.queues[name]
}

func (t *tenant) findPartition(queueName, name string) *partition {
	if q := t.queues[queueName]; q != nil {
		if i := slices.IndexFunc(q.partitions, func(p *partition) bool { return p.name == name }); i >= 0 {
			return q.partitions[i]
		}
	}
	return nil
}

func (t *tenant) ensurePartition(queueName, name string) *partition {
	if p := t.findPartition(queueName, name); p != nil {
		return p
	}
	p := &partition{
		id: uuid.NewString(), name: name, queue: t.ensureQueue(queueName),
		offsets: map[string]int{}, deadLetters: map[int]bool{}, cursors: map[string]*cursor{},
	}
	p.queue.partitions = append(p.queue.partitions, p)
	t.partitions[p.id] = p
	return p
}

// queuesNamed returns the queue of that name, or for "" all, sorted by name.
func (t *tenant) queuesNamed(name string) []*queue {
	var queues []*queue
	for _, key := range slices.Sorted(maps.Keys(t.queues)) {
		if name == "" || name == key {
			queues = append(queues, t.queues[key])
		}
	}
	return queues
}

func (p *partition) cursor(group string) *cursor {
	if p.cursors[group] == nil {
		p.cursors[group] = &cursor{}
	}
	return p.cursors[group]
}
