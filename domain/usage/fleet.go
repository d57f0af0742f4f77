package usage

// Report is what a node tells the fleet's counters.
type Report struct {
	// Parked counts the node's waiting pops, of all tenants.
	Parked  int64
	Tenants []Spending
}

// Spending is what one tenant has used on a node since the node's last report of it.
type Spending struct {
	Tenant             string
	Requests, Messages BucketSpending
	// MonthEnd names the month by its end, in Unix seconds.
	MonthEnd int64
	// Published adds to the month's count, which the node last knew as PublishedBefore.
	Published, PublishedBefore int64
	// Restore raises the count to PublishedBefore first, in case the counters have lost some.
	Restore bool
	// Parked is the tenant's waiting pops on the node now.
	Parked int64
}

// BucketSpending is the tokens that were taken from one bucket. Its zero value is for an unlimited one.
type BucketSpending struct {
	PerSecond, Burst float64
	Spent            float64
	// Refilled is what the bucket gained while they were spent. It covers them
	// even if the fleet's bucket, which has not heard of them, was full.
	Refilled float64
	// Left is what the node thinks remains. It stands if the fleet has no such bucket.
	Left float64
}

// Standing is the counters' answer to a [Report], with that report counted.
type Standing struct {
	// Nodes counts the live nodes, among which this one has Rank, from 0.
	Nodes, Rank int64
	// Stranger is set if the counters did not know this node: it is new, it was
	// taken for dead, or they have been emptied.
	Stranger        bool
	ParkedElsewhere int64
	// Tenants is in the report's order.
	Tenants []Balance
}

// Balance is how one tenant stands in the whole fleet.
type Balance struct {
	// Requests and Messages are the tokens in the buckets. Less than 0 is debt.
	Requests, Messages         float64
	Published, ParkedElsewhere int64
}
