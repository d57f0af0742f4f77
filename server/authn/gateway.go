package authn

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"net/netip"
	"slices"
	"time"
	"weak"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/sha"
)

// ErrNotToken is the answer of [Gateway.Token] to anything but a JWT.
var ErrNotToken = errors.New("the credential is not a token")

var (
	errUnknownKey    = invalid("unknown key")
	errExpiredKey    = invalid("the key has expired")
	errRevoked       = invalid("the token was logged out")
	errUnknownTenant = invalid("the token names no known tenant")
)

// Gateway logs in to the gateway, by an API key or a JWT as the bearer token.
type Gateway struct {
	tokens  *sections
	revoked func([sha256.Size]byte) bool
}

// Authenticate returns the same principal for the same credential and directory,
// as long as it remembers them. The principal must not be changed.
func (g *Gateway) Authenticate(authorization []byte, directory *identity.Directory, _ netip.Addr, now time.Time) (*identity.Principal, error) {
	var login Login
	login.Begin(authorization, directory)
	return g.Finish(&login, now)
}

// Login is [Gateway.Authenticate] in steps, for a caller with other work to do
// while a key comes from memory. It points into the header that it began with.
type Login struct {
	directory *identity.Directory
	token     []byte
	search    identity.KeySearch
	err       error
}

// Begin reads the credential.
func (l *Login) Begin(authorization []byte, directory *identity.Directory) {
	bearer, err := credentialOf(authorization, "Bearer")
	if *l = (Login{directory: directory, err: err}); isToken(bearer) {
		l.token = bearer
	} else if err == nil {
		l.search = directory.SeekKey(sha.Sum256(bearer))
	}
}

// Guess returns the place of the likely key. It proves nothing.
func (l *Login) Guess() (place identity.Place, found bool) {
	if l.err != nil || l.token != nil {
		return place, false
	}
	return l.search.Guess()
}

// Finish checks the credential of a login that has begun.
func (g *Gateway) Finish(l *Login, now time.Time) (*identity.Principal, error) {
	if l.err != nil {
		return nil, l.err
	}
	if l.token == nil {
		return keyPrincipal(l.search.Key(), now)
	}
	token, err := g.tokens.Load().gateway.verify(l.token, now)
	if err != nil {
		return nil, err
	}
	if g.revoked != nil && g.revoked(token.fingerprint) {
		return nil, errRevoked
	}
	return token.within(l.directory)
}

// Token returns what it takes to revoke a valid token. The fingerprint covers
// the signed part only, since one signature can be rewritten into another.
func (g *Gateway) Token(authorization []byte, now time.Time) (fingerprint [sha256.Size]byte, expires time.Time, err error) {
	bearer, err := credentialOf(authorization, "Bearer")
	if err != nil || !isToken(bearer) {
		return fingerprint, expires, ErrNotToken
	}
	token, err := g.tokens.Load().gateway.verify(bearer, now)
	if err != nil {
		return fingerprint, expires, err
	}
	return token.fingerprint, token.expires, nil
}

func isToken(bearer []byte) bool {
	return !bytes.HasPrefix(bearer, []byte("qk_")) && bytes.Count(bearer, []byte{'.'}) == 2
}

func keyPrincipal(key *identity.Key, now time.Time) (*identity.Principal, error) {
	switch {
	case key == nil:
		return nil, errUnknownKey
	case key.ExpiredAt(now):
		return nil, &triedError{errExpiredKey, &key.Principal}
	}
	return &key.Principal, nil
}

// placement is a token's principal in one directory.
type placement struct {
	// directory is weak so that tokens no longer in use keep no old one alive.
	directory weak.Pointer[identity.Directory]
	principal *identity.Principal
}

// within returns the token's principal as an operator or a member of a tenant.
func (t *token) within(directory *identity.Directory) (*identity.Principal, error) {
	if placed := t.placed.Load(); placed != nil && placed.directory.Value() == directory {
		return placed.principal, nil
	}
	principal := *t.principal
	if slices.Contains(directory.Operators, principal.Name) {
		principal.Scopes, principal.Role = []string{"operator"}, ""
	} else if principal.Tenant = directory.Tenant(t.tenant); principal.Tenant == nil {
		return nil, errUnknownTenant
	}
	t.placed.Store(&placement{weak.Make(directory), &principal})
	return &principal, nil
}
