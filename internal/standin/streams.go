package standin

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

type streamQuery struct {
	Success    bool   `json:"success"`
	ID         string `json:"query_id"`
	Name       string `json:"name"`
	ConfigHash string `json:"config_hash"`
}

// shard is the part of a query's state that belongs to one source partition.
type shard struct {
	QueryID     string `json:"query_id"`
	PartitionID string `json:"partition_id"`
}

type stateKey struct {
	shard

	key string
}

type stateRow struct {
	Type  string         `json:"type,omitempty"`
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value"`
}

func (t *tenant) registerQuery(r *http.Request) (int, any) {
	var body struct {
		Name        string `json:"name"`
		SourceQueue string `json:"source_queue"`
		ConfigHash  string `json:"config_hash"`
		Reset       bool   `json:"reset"`
	}
	if err := decode(r, &body); err != nil || body.Name == "" || body.SourceQueue == "" || body.ConfigHash == "" {
		return badRequest("name, source_queue and config_hash are required")
	}
	switch query, known := t.queries[body.Name]; {
	case !known || body.Reset:
		t.queries[body.Name] = streamQuery{true, uuid.NewString(), body.Name, body.ConfigHash}
	case query.ConfigHash != body.ConfigHash:
		return http.StatusConflict, failure{"config_hash has changed"}
	}
	return http.StatusOK, t.queries[body.Name]
}

func (t *tenant) getState(r *http.Request) (int, any) {
	var body struct {
		shard

		Keys []string `json:"keys"`
	}
	if err := decode(r, &body); err != nil {
		return badRequest(err.Error())
	}
	var rows []stateRow
	for _, key := range body.Keys {
		if value, ok := t.state[stateKey{body.shard, key}]; ok {
			rows = append(rows, stateRow{Key: key, Value: value})
		}
	}
	return http.StatusOK, struct {
		Success bool       `json:"success"`
		Rows    []stateRow `json:"rows"`
	}{true, rows}
}

type sinkResult struct {
	Queue     string `json:"queue"`
	Partition string `json:"partition"`
	Status    string `json:"status"`
}

type cycleReply struct {
	shard

	Success     bool         `json:"success"`
	Error       string       `json:"error,omitempty"`
	Applied     int          `json:"state_ops_applied"`
	PushResults []sinkResult `json:"push_results"`
	AckResult   *ackResult   `json:"ack_result"`
}

func (t *tenant) cycle(r *http.Request) (int, any) {
	var body struct {
		shard

		ConsumerGroup string     `json:"consumer_group"`
		StateOps      []stateRow `json:"state_ops"`
		PushItems     []item     `json:"push_items"`
		Ack           *ack       `json:"ack"`
	}
	if err := decode(r, &body); err != nil || body.QueryID == "" || body.PartitionID == "" {
		return badRequest("query_id and partition_id are required")
	}
	reply := cycleReply{shard: body.shard}
	if body.Ack != nil {
		body.Ack.PartitionID, body.Ack.ConsumerGroup = body.PartitionID, body.ConsumerGroup
		if reply.AckResult = new(t.acknowledge(0, *body.Ack)); !reply.AckResult.Success {
			reply.Error = *reply.AckResult.Error
			return http.StatusOK, reply
		}
	}
	for _, op := range body.StateOps {
		if key := (stateKey{body.shard, op.Key}); op.Type == "delete" {
			delete(t.state, key)
		} else {
			t.state[key] = op.Value
		}
	}
	reply.Success, reply.Applied, reply.PushResults = true, len(body.StateOps), t.sink(body.PushItems)
	return http.StatusOK, reply
}

// sink stores a cycle's items as Queen does: those of one partition together,
// under one result, and none of them if one is a duplicate.
func (t *tenant) sink(items []item) []sinkResult {
	var results []sinkResult
	batches := map[sinkResult][]item{}
	for _, it := range items {
		if it.queue() == "" {
			continue
		}
		if it.partition() == "" {
			it.Partition = nil
		}
		result := sinkResult{it.queue(), it.partition(), statusQueued}
		if batches[result] == nil {
			results = append(results, result)
		}
		batches[result] = append(batches[result], it)
	}
	for i, result := range results {
		if slices.ContainsFunc(batches[result], t.holds) {
			results[i].Status = statusDuplicate
			continue
		}
		for _, it := range batches[result] {
			t.store(0, it)
		}
	}
	return results
}
