package standin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// expiryCheck is how often a parked pop looks for leases that have run out.
const expiryCheck = time.Second

type popRequest struct {
	queue, partition, group string
	batch, timeout, lease   int // messages, milliseconds, seconds
	wait, autoAck           bool
}

type popReply struct {
	Success           bool      `json:"success"`
	Queue             string    `json:"queue"`
	Partition         string    `json:"partition"`
	PartitionID       string    `json:"partitionId"`
	LeaseID           string    `json:"leaseId"`
	ConsumerGroup     string    `json:"consumerGroup"`
	Messages          []message `json:"messages"`
	PartitionsClaimed int       `json:"partitionsClaimed"`
}

func parsePop(r *http.Request) (popRequest, error) {
	query := r.URL.Query()
	p := popRequest{
		queue: r.PathValue("queue"), partition: r.PathValue("partition"),
		group: cmp.Or(query.Get("consumerGroup"), defaultGroup), batch: 200, timeout: 30_000,
	}
	numbers := map[string]*int{"batch": &p.batch, "timeout": &p.timeout, "leaseSeconds": &p.lease}
	switches := map[string]*bool{"wait": &p.wait, "autoAck": &p.autoAck}
	for name, values := range query {
		number, err := strconv.Atoi(values[0])
		switch {
		case numbers[name] == nil && switches[name] == nil:
		case len(values) > 1:
			return p, fmt.Errorf("%s is repeated", name)
		case numbers[name] != nil && err == nil && number >= 0:
			*numbers[name] = number
		case switches[name] != nil && (values[0] == "true" || values[0] == "false"):
			*switches[name] = values[0] == "true"
		default:
			return p, fmt.Errorf("%s cannot be %q", name, values[0])
		}
	}
	return p, nil
}

func (b *Broker) pop(t *tenant, r *http.Request) (int, any) {
	request, err := parsePop(r)
	if err != nil {
		return badRequest(err.Error())
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(request.timeout)*time.Millisecond)
	defer cancel()
	for {
		if reply := t.claim(request); reply != nil {
			return http.StatusOK, reply
		}
		if !request.wait || !b.park(ctx, t) {
			return http.StatusNoContent, nil
		}
	}
}

// park gives up the broker's lock while it waits. It reports whether the pop
// should look again.
func (b *Broker) park(ctx context.Context, t *tenant) bool {
	changed := t.changed
	t.parked++
	t.mostParked = max(t.mostParked, t.parked)
	b.mu.Unlock()
	select {
	case <-changed:
	case <-time.After(expiryCheck):
	case <-ctx.Done():
	}
	b.mu.Lock()
	t.parked--
	return ctx.Err() == nil
}

// claim leases a batch from the first partition that has one to give.
func (t *tenant) claim(request popRequest) *popReply {
	q := t.ensureQueue(request.queue)
	for _, p := range q.partitions {
		if request.partition != "" && request.partition != p.name {
			continue
		}
		c := p.cursor(request.group)
		start, end := c.next, min(c.next+request.batch, len(p.messages))
		if c.leased() || start == end {
			continue
		}
		if request.autoAck {
			c.next, c.lease = end, ""
		} else {
			c.lease, c.leaseEnd = uuid.NewString(), end
			c.expires = time.Now().Add(cmp.Or(time.Duration(request.lease)*time.Second, q.leaseTime))
		}
		reply := &popReply{
			Success: true, Queue: q.name, Partition: p.name, PartitionID: p.id,
			LeaseID: c.lease, ConsumerGroup: request.group, PartitionsClaimed: 1,
		}
		for _, m := range p.messages[start:end] {
			m.LeaseID, m.ConsumerGroup = c.lease, request.group
			reply.Messages = append(reply.Messages, m)
		}
		t.counts.Delivered += end - start
		return reply
	}
	return nil
}
