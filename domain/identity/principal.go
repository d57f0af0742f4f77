// Package identity describes who can call: users, keys, tenants and plans.
// Its values are immutable once built, and it decides nothing.
package identity

// Kind says how a principal logged in.
type Kind string

// The kinds of principal.
const (
	KindUser      Kind = "user"
	KindKey       Kind = "key"
	KindToken     Kind = "token"
	KindOpen      Kind = "open"
	KindAdmin     Kind = "admin"
	KindAnonymous Kind = "anonymous"
)

// Principal is a caller as a policy may see it. It holds no secret.
type Principal struct {
	Kind   Kind     `json:"kind"`
	Name   string   `json:"name"`
	Tags   []string `json:"tags,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Role is a token's role claim. The policy says which scopes it stands for.
	Role string `json:"role,omitempty"`
	// Scoped is whether the user has a permissions setting, even an empty one.
	Scoped      bool         `json:"scoped,omitempty"`
	Permissions []Permission `json:"permissions,omitempty"`
	// Tenant is nil for everyone but the keys and tokens of a tenant.
	Tenant *Tenant `json:"-"`

	ordinal int
}

// Anonymous is the caller who gave no credential, or one that failed.
var Anonymous = &Principal{Kind: KindAnonymous}

// Open is whoever logs in to a listener whose authentication is off.
var Open = &Principal{Kind: KindOpen}

// String names the principal as grants and the audit log do: "user:alice".
func (p *Principal) String() string {
	if p.Name == "" {
		return string(p.Kind)
	}
	return string(p.Kind) + ":" + p.Name
}

// Ordinal is the principal's index in [Directory.Principals], so that data
// about it can live in a slice. Tokens and other visitors have none.
func (p *Principal) Ordinal() (index int, configured bool) {
	return p.ordinal - 1, p.ordinal > 0
}

// Vhosts lists the vhosts of the permission entries. "" covers every vhost.
func (p *Principal) Vhosts() []string {
	vhosts := make([]string, len(p.Permissions))
	for i, entry := range p.Permissions {
		vhosts[i] = entry.Vhost
	}
	return vhosts
}
