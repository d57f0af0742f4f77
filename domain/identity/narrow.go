package identity

import (
	"bytes"
	"encoding/json"
	"slices"
)

// NarrowedBy returns d less all that next takes away, and without anything that
// next adds. A principal that next changes is left out, since only a policy can
// tell whether a change narrows. Secrets are those of next, and plans those of d.
// If that comes to all of next, it returns next itself.
func (d *Directory) NarrowedBy(next *Directory) (*Directory, error) {
	if d.version == next.version {
		return next, nil
	}
	contents := Contents{
		Users:           unchangedUsers(next.Users, d.users),
		Admins:          unchangedUsers(next.Admins, d.admins),
		Plans:           d.Plans,
		ManagementLogin: NarrowerLogin(d.ManagementLogin, next.ManagementLogin),
		OperatorEnabled: d.OperatorEnabled && next.OperatorEnabled,
		Operators:       slices.DeleteFunc(slices.Clone(next.Operators), func(name string) bool { return !slices.Contains(d.Operators, name) }),
	}
	tenants := map[*Tenant]*Tenant{} // by those of next
	for _, tenant := range next.Tenants {
		if old := d.tenants[tenant.Name]; old != nil && old.ID == tenant.ID {
			kept := *old
			if old.Status == Active || tenant.Status == Suspended {
				kept.Status = tenant.Status
			}
			tenants[tenant], contents.Tenants = &kept, append(contents.Tenants, &kept)
		}
	}
	for _, key := range next.Keys {
		old, kept := d.keysByName[key.Name], *key
		if kept.Tenant = tenants[key.Tenant]; old == nil || !old.sameAs(&key.Principal) || key.Tenant != nil && kept.Tenant == nil {
			continue
		}
		if !old.Expires.IsZero() && !key.ExpiredAt(old.Expires) {
			kept.Expires = old.Expires
		}
		contents.Keys = append(contents.Keys, &kept)
	}
	narrowed, err := NewDirectory(contents)
	if err == nil && narrowed.version == next.version {
		return next, nil
	}
	return narrowed, err
}

// NarrowerLogin returns the mode that lets fewer in.
func NarrowerLogin(a, b LoginMode) LoginMode {
	narrowestFirst := []LoginMode{LoginUsers, LoginToken, LoginOpen}
	if slices.Index(narrowestFirst, b) < slices.Index(narrowestFirst, a) {
		return b
	}
	return a
}

func unchangedUsers(next []*User, live map[string]*User) (kept []*User) {
	for _, user := range next {
		if old := live[user.Name]; old != nil && old.sameAs(&user.Principal) {
			copied := *user
			kept = append(kept, &copied)
		}
	}
	return kept
}

func (p *Principal) sameAs(other *Principal) bool {
	if (p.Tenant == nil) != (other.Tenant == nil) || p.Tenant != nil && p.Tenant.Name != other.Tenant.Name {
		return false
	}
	mine, errMine := json.Marshal(p)
	theirs, errTheirs := json.Marshal(other)
	return errMine == nil && errTheirs == nil && bytes.Equal(mine, theirs)
}
