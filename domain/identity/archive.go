package identity

import (
	"encoding/json"
	"fmt"
)

const archiveFormat = 1

// archive is a directory as it is stored: without secrets, and with names in
// place of pointers.
type archive struct {
	Format          int              `json:"format"`
	ManagementLogin LoginMode        `json:"management_login"`
	OperatorEnabled bool             `json:"operator_enabled"`
	Operators       []string         `json:"operators,omitempty"`
	Users           []*User          `json:"users,omitempty"`
	Admins          []*User          `json:"admins,omitempty"`
	Plans           []*Plan          `json:"plans,omitempty"`
	Tenants         []archivedTenant `json:"tenants,omitempty"`
	Keys            []archivedKey    `json:"keys,omitempty"`
}

type archivedTenant struct {
	*Tenant
	PlanName string `json:"plan"`
}

type archivedKey struct {
	*Key
	TenantName string `json:"tenant,omitempty"`
}

// Archive encodes the directory without its passwords and key hashes.
func (d *Directory) Archive() ([]byte, error) {
	stored := archive{
		Format:          archiveFormat,
		ManagementLogin: d.ManagementLogin,
		OperatorEnabled: d.OperatorEnabled,
		Operators:       d.Operators,
		Users:           d.Users,
		Admins:          d.Admins,
		Plans:           d.Plans,
		Tenants:         make([]archivedTenant, len(d.Tenants)),
		Keys:            make([]archivedKey, len(d.Keys)),
	}
	for i, tenant := range d.Tenants {
		stored.Tenants[i] = archivedTenant{tenant, tenant.Plan.Name}
	}
	for i, key := range d.Keys {
		stored.Keys[i].Key = key
		if key.Tenant != nil {
			stored.Keys[i].TenantName = key.Tenant.Name
		}
	}
	return json.Marshal(stored)
}

// OpenArchive rebuilds a directory from [Directory.Archive]. It serves for
// deciding again; nobody can log in to it.
func OpenArchive(content []byte) (*Directory, error) {
	var stored archive
	if err := json.Unmarshal(content, &stored); err != nil {
		return nil, fmt.Errorf("archived directory: %w", err)
	}
	if stored.Format != archiveFormat {
		return nil, fmt.Errorf("archived directory has format %d; this release reads %d", stored.Format, archiveFormat)
	}
	contents := Contents{
		Users:           stored.Users,
		Admins:          stored.Admins,
		Plans:           stored.Plans,
		ManagementLogin: stored.ManagementLogin,
		OperatorEnabled: stored.OperatorEnabled,
		Operators:       stored.Operators,
	}
	plans := make(map[string]*Plan, len(stored.Plans))
	for _, plan := range stored.Plans {
		plans[plan.Name] = plan
	}
	tenants := make(map[string]*Tenant, len(stored.Tenants))
	for _, tenant := range stored.Tenants {
		if tenant.Tenant == nil || plans[tenant.PlanName] == nil {
			return nil, fmt.Errorf("archived directory lacks the plan %q or its tenant", tenant.PlanName)
		}
		tenant.Plan = plans[tenant.PlanName]
		tenants[tenant.Name] = tenant.Tenant
		contents.Tenants = append(contents.Tenants, tenant.Tenant)
	}
	for _, key := range stored.Keys {
		if key.Key == nil {
			return nil, fmt.Errorf("archived directory has an empty key of the tenant %q", key.TenantName)
		}
		key.Tenant = tenants[key.TenantName]
		contents.Keys = append(contents.Keys, key.Key)
	}
	return NewDirectory(contents)
}
