package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// User is someone who logs in with a password: a user of the broker, or of the
// admin listener.
type User struct {
	Principal
	Password Password `json:"-"`
}

// Key is an API key of the gateway.
type Key struct {
	Principal
	SHA256 [sha256.Size]byte `json:"-"`
	// Expires is zero for a key that never does.
	Expires time.Time `json:"expires,omitzero"`
}

// ExpiredAt reports whether the key no longer logs in at a moment.
func (k *Key) ExpiredAt(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// LoginMode is how the management listener checks a Basic login.
type LoginMode string

// The login modes, from the narrowest to the widest.
const (
	LoginUsers LoginMode = "users"
	LoginToken LoginMode = "token"
	LoginOpen  LoginMode = "open"
)

// Contents is what a [Directory] is built from. Names are unique within each list.
type Contents struct {
	Users   []*User
	Admins  []*User
	Plans   []*Plan
	Tenants []*Tenant
	Keys    []*Key

	ManagementLogin LoginMode
	OperatorEnabled bool
	// Operators are the token subjects that count as operators of the gateway.
	Operators []string
}

// Directory is one version of everyone who can call, with the switches that
// bear on them. A request sees exactly one.
type Directory struct {
	Contents

	version    string
	principals []*Principal
	named      map[principalName]*Principal
	users      map[string]*User
	admins     map[string]*User
	tenants    map[string]*Tenant
	keys       keyIndex
	keysByName map[string]*Key
}

type principalName struct {
	kind Kind
	name string
}

// NewDirectory indexes contents and takes them over: the caller must neither
// change them nor put them into another directory.
func NewDirectory(contents Contents) (*Directory, error) {
	count := len(contents.Users) + len(contents.Admins) + len(contents.Keys)
	d := &Directory{
		Contents:   contents,
		principals: make([]*Principal, 0, count),
		named:      make(map[principalName]*Principal, count),
		users:      make(map[string]*User, len(contents.Users)),
		admins:     make(map[string]*User, len(contents.Admins)),
		tenants:    make(map[string]*Tenant, len(contents.Tenants)),
		keysByName: make(map[string]*Key, len(contents.Keys)),
	}
	for _, user := range contents.Users {
		d.users[user.Name] = user
		d.enrol(&user.Principal)
	}
	for _, admin := range contents.Admins {
		d.admins[admin.Name] = admin
		d.enrol(&admin.Principal)
	}
	for _, key := range contents.Keys {
		d.keysByName[key.Name] = key
		d.enrol(&key.Principal)
	}
	for i, tenant := range contents.Tenants {
		d.tenants[tenant.Name], tenant.index = tenant, i
	}
	d.keys = newKeyIndex(contents.Keys)

	archive, err := d.Archive()
	if err != nil {
		return nil, fmt.Errorf("naming the directory's version: %w", err)
	}
	digest := sha256.Sum256(archive)
	d.version = hex.EncodeToString(digest[:8])
	return d, nil
}

func (d *Directory) enrol(p *Principal) {
	d.principals = append(d.principals, p)
	d.named[principalName{p.Kind, p.Name}] = p
	p.ordinal = len(d.principals)
}

// Version names the directory by the hash of its [Directory.Archive]. A change
// of a secret alone leaves it the same.
func (d *Directory) Version() string { return d.version }

// Principals lists every configured user, admin and key.
func (d *Directory) Principals() []*Principal { return d.principals }

// Principal returns the configured principal of that kind and name, or nil.
func (d *Directory) Principal(kind Kind, name string) *Principal {
	return d.named[principalName{kind, name}]
}

// User returns the broker's user of that name, or nil.
func (d *Directory) User(name string) *User { return d.users[name] }

// Admin returns the admin listener's user of that name, or nil.
func (d *Directory) Admin(name string) *User { return d.admins[name] }

// Tenant returns the tenant of that name, or nil.
func (d *Directory) Tenant(name string) *Tenant { return d.tenants[name] }

// Key returns the key with that hash, expired or not, or nil.
func (d *Directory) Key(digest [sha256.Size]byte) *Key {
	search := d.SeekKey(digest)
	return search.Key()
}

// SeekKey begins what [Directory.Key] does.
func (d *Directory) SeekKey(digest [sha256.Size]byte) KeySearch { return d.keys.seek(digest) }

// KeyNamed returns the key of that name, expired or not, or nil.
func (d *Directory) KeyNamed(name string) *Key { return d.keysByName[name] }
