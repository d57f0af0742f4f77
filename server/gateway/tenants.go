package gateway

import (
	"sync"
	"sync/atomic"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/server/gateway/limits"
	"github.com/mqgate/mqgate/server/gateway/meter"
)

// tenant is all the live state of one tenant, in one piece of memory.
type tenant struct {
	id      string
	account limits.Account
	tally   meter.Tally
}

// tenants finds the state of a tenant, which outlives any one directory.
type tenants struct {
	open func(*tenant)
	// live is keyed by address, so that a lookup takes no lock and reads no string.
	live atomic.Pointer[tenantIndex]

	mu   sync.Mutex
	byID map[string]*tenant
}

type tenantIndex struct {
	directory *identity.Directory
	tenants   map[*identity.Tenant]*tenant
}

func (ts *tenants) find(configured *identity.Tenant) *tenant {
	if index := ts.live.Load(); index != nil {
		if t := index.tenants[configured]; t != nil {
			return t
		}
	}
	return ts.findByID(configured.ID) // The request began in another directory.
}

func (ts *tenants) findByID(id string) *tenant {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byID[id]
	if t == nil {
		if ts.byID == nil {
			ts.byID = map[string]*tenant{}
		}
		t = &tenant{id: id}
		ts.open(t)
		ts.byID[id] = t
	}
	return t
}

func (ts *tenants) index(directory *identity.Directory) {
	if old := ts.live.Load(); old != nil && old.directory == directory {
		return
	}
	index := &tenantIndex{directory, make(map[*identity.Tenant]*tenant, len(directory.Tenants))}
	for _, configured := range directory.Tenants {
		index.tenants[configured] = ts.findByID(configured.ID)
	}
	ts.live.Store(index)
}
