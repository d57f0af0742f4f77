package usage

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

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
	// RoomAt is set on a refused claim if names are leaving its scope. A listing
	// that is asked for from then on may make room.
	RoomAt time.Time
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
	// Asked is when the broker was.
	Asked time.Time
}

// NameKey is what a name is stored as.
func NameKey(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

const (
	// Trust is how long a node of a fleet goes by the names that it knows, after it last asked which are leaving.
	Trust = 2500 * time.Millisecond
	// Notice is how long a name that is leaving still counts. Beyond Trust, it
	// covers a second between the nodes' clocks, and their requests under way.
	Notice = Trust + 1500*time.Millisecond
)

// Leaving is a queue that is about to stop counting, or some of whose partitions are.
type Leaving struct {
	Tenant string
	// QueueKey is the [NameKey] of its name.
	QueueKey string
}
