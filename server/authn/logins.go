package authn

import (
	"cmp"
	"crypto/sha256"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
)

// Options is what [New] needs.
type Options struct {
	Log *slog.Logger
	// Revoked reports whether a token of the gateway was logged out. It is asked
	// on every request that carries one. Nil means that none ever is.
	Revoked func(fingerprint [sha256.Size]byte) bool
}

// Logins holds each listener's way to log in. They share one budget for slow
// password hashes. No token is accepted before [Logins.Configure].
type Logins struct {
	Management *Management
	Gateway    *Gateway
	Admin      *Admin

	log       *slog.Logger
	passwords *passwords
	tokens    *sections

	mu     sync.Mutex // serialises Configure and Close, and guards what follows
	remote map[string]*remoteKeys
}

// New returns the logins of a node. The caller must Close them.
func New(options Options) *Logins {
	l := &Logins{log: cmp.Or(options.Log, slog.Default()), passwords: newPasswords(), tokens: new(sections)}
	l.tokens.Store(new(verifiers))
	l.Management = &Management{l.passwords, l.tokens}
	l.Gateway = &Gateway{l.tokens, options.Revoked}
	l.Admin = &Admin{l.passwords, l.tokens}
	return l
}

// CheckPassword logs in one of the broker's users by name, for the wire. The
// client is whom failures are counted against, and may be the zero address.
func (l *Logins) CheckPassword(name, password []byte, directory *identity.Directory, client netip.Addr, now time.Time) (*identity.Principal, error) {
	return l.passwords.check(directory.User(string(name)), directory.Users, name, password, client, now)
}

// Management logs in to the management listener, by HTTP Basic only.
type Management struct {
	passwords *passwords
	tokens    *sections
}

// Authenticate follows the directory's login mode. The principal must not be changed.
func (m *Management) Authenticate(authorization []byte, directory *identity.Directory, client netip.Addr, now time.Time) (*identity.Principal, error) {
	var scratch basicScratch
	name, password, err := basicLogin(authorization, &scratch)
	if err != nil {
		return nil, err
	}
	switch directory.ManagementLogin {
	case identity.LoginUsers:
		return m.passwords.check(directory.User(string(name)), directory.Users, name, password, client, now)
	case identity.LoginToken:
		token, err := m.tokens.Load().management.verify(password, now)
		if err != nil {
			return nil, err
		}
		return token.principal, nil
	case identity.LoginOpen:
		return identity.Open, nil
	}
	return nil, invalid("no login mode is set")
}

// Admin logs in to the admin listener, by HTTP Basic or a bearer token.
type Admin struct {
	passwords *passwords
	tokens    *sections
}

// Authenticate returns an admin user, or a token with the tags of its claim.
func (a *Admin) Authenticate(authorization []byte, directory *identity.Directory, client netip.Addr, now time.Time) (*identity.Principal, error) {
	if bearer, err := credentialOf(authorization, "Bearer"); err == nil {
		token, err := a.tokens.Load().admin.verify(bearer, now)
		if err != nil {
			return nil, err
		}
		return token.principal, nil
	}
	var scratch basicScratch
	name, password, err := basicLogin(authorization, &scratch)
	if err != nil {
		return nil, err
	}
	return a.passwords.check(directory.Admin(string(name)), directory.Admins, name, password, client, now)
}
