package identity

import "math"

// Status says how much service a tenant gets.
type Status string

// The statuses of a tenant.
const (
	Active      Status = "active"
	PushBlocked Status = "push_blocked"
	Suspended   Status = "suspended"
)

// Tenant is one customer of the gateway.
type Tenant struct {
	Name string `json:"name"`
	// ID is the UUID by which the broker knows the tenant.
	ID     string `json:"id"`
	Status Status `json:"status"`
	Plan   *Plan  `json:"-"`

	index int
}

// Index is the tenant's place in its directory's list, so that data about it can live in a slice.
func (t *Tenant) Index() int { return t.index }

// Unlimited is the value of a cap that a plan leaves out.
const Unlimited = math.MaxInt64

// Rate describes a token bucket. The zero Rate is unlimited.
type Rate struct {
	PerSecond float64 `json:"per_second"`
	Burst     int64   `json:"burst"`
}

// Plan is the features and limits that tenants share.
type Plan struct {
	Name                  string   `json:"name"`
	Features              []string `json:"features"`
	Requests              Rate     `json:"requests"`
	Messages              Rate     `json:"messages"`
	MonthlyMessages       int64    `json:"monthly_messages"`
	MaxQueues             int64    `json:"max_queues"`
	MaxPartitionsPerQueue int64    `json:"max_partitions_per_queue"`
	MaxParkedPops         int64    `json:"max_parked_pops"`
	MaxPayloadBytes       int64    `json:"max_payload_bytes"`
	MaxBatchItems         int64    `json:"max_batch_items"`
}

// UnlimitedPlan returns a plan with no feature and no limit, to be narrowed.
func UnlimitedPlan(name string) *Plan {
	return &Plan{
		Name:                  name,
		MonthlyMessages:       Unlimited,
		MaxQueues:             Unlimited,
		MaxPartitionsPerQueue: Unlimited,
		MaxParkedPops:         Unlimited,
		MaxPayloadBytes:       Unlimited,
		MaxBatchItems:         Unlimited,
	}
}
