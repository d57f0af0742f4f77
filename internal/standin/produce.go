package standin

import (
	"cmp"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

const (
	statusQueued    = "queued"
	statusDuplicate = "duplicate"
)

type item struct {
	Queue         *string        `json:"queue"`
	Partition     *string        `json:"partition"`
	Payload       jsontext.Value `json:"payload"`
	Data          jsontext.Value `json:"data"`
	TransactionID string         `json:"transactionId"`
}

func (it item) queue() string { return *cmp.Or(it.Queue, new("")) }

func (it item) partition() string { return *cmp.Or(it.Partition, new(defaultPartition)) }

func (it item) value() jsontext.Value {
	switch {
	case it.Payload != nil:
		return it.Payload
	case it.Data != nil:
		return it.Data
	default:
		return jsontext.Value("{}")
	}
}

type pushResult struct {
	Index         int    `json:"index"`
	MessageID     string `json:"message_id"`
	TransactionID string `json:"transaction_id"`
	QueueName     string `json:"queueName"`
	Status        string `json:"status"`
}

func (t *tenant) store(index int, it item) pushResult {
	p := t.ensurePartition(it.queue(), it.partition())
	status := statusDuplicate
	offset, stored := p.offsets[it.TransactionID]
	if !stored {
		id := uuid.NewString()
		status, offset = statusQueued, len(p.messages)
		p.messages = append(p.messages, message{
			ID: id, TransactionID: cmp.Or(it.TransactionID, id), Data: it.value(), CreatedAt: time.Now().UTC(),
			Queue: p.queue.name, Partition: p.name, PartitionID: p.id,
		})
		p.offsets[p.messages[offset].TransactionID] = offset
		t.counts.Accepted++
		t.wake()
	}
	m := p.messages[offset]
	return pushResult{Index: index, MessageID: m.ID, TransactionID: m.TransactionID, QueueName: m.Queue, Status: status}
}

func (t *tenant) holds(it item) bool {
	p := t.findPartition(it.queue(), it.partition())
	if p == nil {
		return false
	}
	_, stored := p.offsets[it.TransactionID]
	return stored
}

func (t *tenant) push(r *http.Request) (int, any) {
	var body struct {
		Items []item `json:"items"`
	}
	if err := decode(r, &body); err != nil || body.Items == nil {
		return badRequest("bad body: items must be an array of objects")
	}
	for _, it := range body.Items {
		if it.Queue == nil || it.Payload == nil {
			return badRequest("bad body: an item needs a queue and a payload")
		}
	}
	results := make([]pushResult, len(body.Items))
	for i, it := range body.Items {
		results[i] = t.store(i, it)
	}
	return http.StatusCreated, results
}

// operation is an ack, a push of Items, or else a push of itself.
type operation struct {
	item

	Type          string `json:"type"`
	Items         []item `json:"items"`
	PartitionID   string `json:"partitionId"`
	LeaseID       string `json:"leaseId"`
	ConsumerGroup string `json:"consumerGroup"`
	Status        string `json:"status"`
}

func (o operation) ack() ack {
	return ack{TransactionID: o.TransactionID, PartitionID: o.PartitionID, LeaseID: o.LeaseID, ConsumerGroup: o.ConsumerGroup, Status: o.Status}
}

type operationResult struct {
	Index         int    `json:"index"`
	Type          string `json:"type"`
	Success       bool   `json:"success"`
	TransactionID string `json:"transactionId"`
	MessageID     string `json:"messageId,omitempty"`
	QueueName     string `json:"queueName,omitempty"`
	Duplicate     bool   `json:"duplicate,omitzero"`
}

type transactionReply struct {
	TransactionID string            `json:"transactionId"`
	Success       bool              `json:"success"`
	Error         string            `json:"error,omitempty"`
	Results       []operationResult `json:"results"`
}

func (t *tenant) transaction(r *http.Request) (int, any) {
	var body struct {
		Operations []operation `json:"operations"`
	}
	if err := decode(r, &body); err != nil || body.Operations == nil {
		return badRequest("bad body: operations must be an array of objects")
	}
	var flat []operation
	for _, o := range body.Operations {
		switch {
		case o.Type != "push" && o.Type != "ack":
			return badRequest("only push and ack operations exist")
		case o.Type == "ack" || o.Items == nil:
			flat = append(flat, o)
		default:
			for _, it := range o.Items {
				flat = append(flat, operation{item: it, Type: o.Type})
			}
		}
	}
	reply := transactionReply{TransactionID: uuid.NewString(), Error: t.obstacle(flat)}
	if reply.Success = reply.Error == ""; reply.Success {
		for i, o := range flat {
			reply.Results = append(reply.Results, t.apply(i, o))
		}
	}
	return http.StatusOK, reply
}

// obstacle says why a transaction must be rolled back, if it must.
func (t *tenant) obstacle(operations []operation) string {
	for _, o := range operations {
		if o.Type == "ack" {
			if _, _, err := t.resolve(o.ack()); err != nil {
				return err.Error()
			}
		} else if t.holds(o.item) {
			return "a message with this transactionId is already stored"
		}
	}
	return ""
}

func (t *tenant) apply(index int, o operation) operationResult {
	result := operationResult{Index: index, Type: o.Type, Success: true, TransactionID: o.TransactionID}
	if o.Type == "ack" {
		t.acknowledge(index, o.ack())
		return result
	}
	pushed := t.store(index, o.item)
	result.TransactionID, result.MessageID, result.QueueName = pushed.TransactionID, pushed.MessageID, pushed.QueueName
	result.Duplicate = pushed.Status == statusDuplicate
	return result
}
