package standin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"
)

type ack struct {
	TransactionID string `json:"transactionId"`
	PartitionID   string `json:"partitionId"`
	LeaseID       string `json:"leaseId"`
	ConsumerGroup string `json:"consumerGroup"`
	Status        string `json:"status"`
}

type ackResult struct {
	Index         int     `json:"index"`
	TransactionID string  `json:"transactionId"`
	Success       bool    `json:"success"`
	Error         *string `json:"error"`
	LeaseReleased bool    `json:"leaseReleased"`
	DeadLettered  bool    `json:"dlq"`
	Noop          bool    `json:"noop"`
}

var (
	errUnknownMessage = errors.New("message not found")
	errLease          = errors.New("invalid or expired lease")
)

func (t *tenant) locate(partitionID, transactionID string) (*partition, int, error) {
	if p := t.partitions[partitionID]; p != nil {
		if offset, ok := p.offsets[transactionID]; ok {
			return p, offset, nil
		}
	}
	return nil, 0, errUnknownMessage
}

// resolve finds the message that an ack may settle.
func (t *tenant) resolve(a ack) (*partition, int, error) {
	p, offset, err := t.locate(a.PartitionID, a.TransactionID)
	if err != nil {
		return nil, 0, err
	}
	c := p.cursor(cmp.Or(a.ConsumerGroup, defaultGroup))
	if offset >= c.next && a.LeaseID != "" && (a.LeaseID != c.lease || !c.leased()) {
		return nil, 0, errLease
	}
	return p, offset, nil
}

// acknowledge moves a cursor, so it completes the earlier messages too.
func (t *tenant) acknowledge(index int, a ack) ackResult {
	result := ackResult{Index: index, TransactionID: a.TransactionID}
	p, offset, err := t.resolve(a)
	if err != nil {
		result.Error = new(err.Error())
		return result
	}
	c := p.cursor(cmp.Or(a.ConsumerGroup, defaultGroup))
	if result.Success, result.Noop = true, offset < c.next; result.Noop {
		return result
	}
	completed := slices.Contains([]string{"", "completed", "success", "acked", "ok"}, a.Status)
	result.DeadLettered = a.Status == "dlq" || (!completed && c.failures >= retryLimit)
	if result.DeadLettered {
		p.deadLetters[offset] = true
	}
	if completed || result.DeadLettered {
		c.next, c.failures = offset+1, 0
	} else {
		c.next, c.failures = offset, c.failures+1
	}
	if result.LeaseReleased = !completed || c.next >= c.leaseEnd; result.LeaseReleased {
		c.lease = ""
		t.wake()
	}
	return result
}

func (t *tenant) ackOne(r *http.Request) (int, any) {
	var body ack
	if err := decode(r, &body); err != nil {
		return badRequest(err.Error())
	}
	return http.StatusOK, []ackResult{t.acknowledge(0, body)}
}

func (t *tenant) ackBatch(r *http.Request) (int, any) {
	var body struct {
		ConsumerGroup string `json:"consumerGroup"`
		Acks          []ack  `json:"acknowledgments"`
	}
	if err := decode(r, &body); err != nil {
		return badRequest(err.Error())
	}
	results := make([]ackResult, len(body.Acks))
	for i, a := range body.Acks {
		a.ConsumerGroup = body.ConsumerGroup
		results[i] = t.acknowledge(i, a)
	}
	return http.StatusOK, results
}

func (t *tenant) extendLease(r *http.Request) (int, any) {
	var body struct {
		Seconds int `json:"seconds"`
	}
	_ = decode(r, &body) // Like Queen, take the default if the body is unreadable.
	reply := struct {
		LeaseID   string     `json:"leaseId"`
		Success   bool       `json:"success"`
		Renewed   int        `json:"renewed"`
		ExpiresAt *time.Time `json:"newExpiresAt"`
	}{LeaseID: r.PathValue("lease")}
	for _, p := range t.partitions {
		for _, c := range p.cursors {
			if c.lease == reply.LeaseID && c.leased() {
				c.expires = time.Now().Add(time.Duration(cmp.Or(body.Seconds, 60)) * time.Second)
				reply.Success, reply.Renewed, reply.ExpiresAt = true, 1, new(c.expires.UTC())
			}
		}
	}
	return http.StatusOK, reply
}
