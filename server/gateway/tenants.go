package gateway

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/prefetch"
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
	// live spares a lookup the lock.
	live atomic.Pointer[tenantIndex]

	mu   sync.Mutex
	byID map[string]*tenant
}

// tenantIndex has a directory's tenants in their order, each with its state.
type tenantIndex struct {
	directory *identity.Directory
	tenants   []indexed
}

type indexed struct {
	configured *identity.Tenant
	state      *tenant
}

func (ts *tenants) find(configured *identity.Tenant) *tenant {
	index, i := ts.live.Load(), configured.Index()
	if index != nil && i < len(index.tenants) && index.tenants[i].configured == configured {
		return index.tenants[i].state
	}
	return ts.findByID(configured.ID) // The request began in another directory.
}

// expectIndex says that the tenant with that index may soon be looked for.
func (ts *tenants) expectIndex(i int) {
	if index := ts.live.Load(); index != nil && i < len(index.tenants) {
		prefetch.Of(&index.tenants[i])
	}
}

// expect says that a request of the tenant, which may be nil, will soon be admitted.
func (ts *tenants) expect(configured *identity.Tenant) {
	if configured != nil {
		prefetch.Within(ts.find(configured), 0, unsafe.Offsetof(tenant{}.tally))
	}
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
	index := &tenantIndex{directory, make([]indexed, len(directory.Tenants))}
	for i, configured := range directory.Tenants {
		index.tenants[i] = indexed{configured, ts.findByID(configured.ID)}
	}
	ts.live.Store(index)
}
