package usage

// Report is what a node tells the fleet's counters.
type Report struct {
	// Sequence numbers a node's reports from 1. One that is overtaken is not counted.
	Sequence int64
	// Answered is the last one that got its answer, in that Epoch. Counters that
	// lack it have lost data, and begin a new epoch.
	Answered, Epoch int64
	// Parked counts the node's waiting pops, of all tenants.
	Parked  int64
	Tenants []Spending
}

// Spending is what one tenant has used on a node since the node's last report of it.
type Spending struct {
	Tenant             string
	Requests, Messages BucketSpending
	Month              MonthSpending
	// Parked is the tenant's waiting pops on the node now.
	Parked int64
}

// MonthSpending adds to the month's count. It also has what the counters need to
// find that count again, in whatever order the nodes report.
type MonthSpending struct {
	// End names the month, in Unix seconds.
	End       int64
	Published int64
	// Late is set if the node has been cut off since, so that Published may have
	// reached the count already, as stored usage.
	Late bool
	// Before and Base are the node's last [Balance], which it heard in Epoch.
	Before, Base, Epoch int64
	// Stored is a count that the stored usage has reached.
	Stored int64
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
	// taken for dead, or they have lost data.
	Stranger        bool
	ParkedElsewhere int64
	// Epoch changes whenever the counters have lost data.
	Epoch int64
	// Counted is the node's last report with tenants before this one, and CountedIn
	// its epoch. They settle whether a report that got no answer arrived.
	Counted, CountedIn int64
	// Tenants is in the report's order.
	Tenants []Balance
}

// Balance is how one tenant stands in the whole fleet.
type Balance struct {
	// Requests and Messages are the tokens in the buckets. Less than 0 is debt.
	Requests, Messages         float64
	Published, ParkedElsewhere int64
	// Base is the part of Published from before this epoch, or from stored usage.
	Base int64
}
