package limits

import "github.com/mqgate/mqgate/domain/identity"

// maxBatchItems holds for every plan. The broker's reply to a batch has some
// 150 bytes an item, and one too long to hold would leave stored messages unmetered.
const maxBatchItems = 100_000

// LargestBatch is how many items one request may have under a plan.
func LargestBatch(plan *identity.Plan) int64 { return min(plan.MaxBatchItems, maxBatchItems) }

// Oversize refuses a demand that the plan has no room for, whatever has been used of it.
func (d *Demand) Oversize(plan *identity.Plan) Refusal {
	switch {
	case int64(d.LargestPayload) > plan.MaxPayloadBytes:
		return Refusal{Limit: PayloadBytes}
	case int64(d.Messages) > LargestBatch(plan):
		return Refusal{Limit: BatchItems}
	}
	return Refusal{}
}
