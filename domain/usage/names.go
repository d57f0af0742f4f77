package usage

import "time"

// Scope is a set of names that one cap bounds: the queues of a tenant, or the
// partitions of one of them.
type Scope struct {
	Tenant     string
	Partitions bool
	// Queue is whose partitions are meant.
	Queue string
}

// Claim asks for room for some distinct names in a scope. Names that are in it
// already always have room.
type Claim struct {
	Scope
	Names []string
	Cap   int64
}

// Listing is what the broker says that a scope holds.
type Listing struct {
	Scope
	Names []string
	// Busy names stay even if the broker lacks them, since a request that can
	// create them was under way.
	Busy []string
	// So does a name claimed after Settled that no listing has shown since.
	Settled time.Time
}
