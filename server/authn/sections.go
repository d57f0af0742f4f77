package authn

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/lestrrat-go/jwx/v3/jwa"
)

// TokenOptions says which JWTs a listener accepts.
type TokenOptions struct {
	// Issuer and Audience must match a token's claims where they are set.
	Issuer   string
	Audience string
	// Exactly one of Secret, JWKS (a key set's JSON) and JWKSURL is set.
	Secret  []byte
	JWKS    []byte
	JWKSURL string
	// Algorithms defaults to HMAC for a secret, and to all others for a key set.
	Algorithms []string
	// The names of claims, by default "groups" and "tags". Dots lead into
	// objects, as in "realm_access.roles".
	GroupsClaim, TagsClaim string
}

// Tokens holds each listener's token settings. Nil accepts no token.
type Tokens struct {
	Management, Gateway, Admin *TokenOptions
}

// verifiers is one version of [Tokens], ready for use.
type verifiers struct {
	settings                   Tokens
	management, gateway, admin *verifier
}

type sections = atomic.Pointer[verifiers]

// Check reports what [Logins.Configure] would refuse. It fetches nothing.
func (t Tokens) Check() error {
	_, err := t.compile()
	return err
}

// Configure replaces the token settings of all listeners, or on an error of
// none. Remembered tokens are checked anew if anything has changed. It does not
// wait for a key set's URL to answer.
func (l *Logins) Configure(settings Tokens) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reflect.DeepEqual(l.tokens.Load().settings, settings) {
		return nil
	}
	next, err := settings.compile()
	if err != nil {
		return err
	}
	// A URL that stays keeps its keys, so a reload during an outage loses none.
	remote := map[string]*remoteKeys{}
	for _, v := range next.all() {
		if url := v.options.JWKSURL; url != "" {
			if v.remote = cmp.Or(remote[url], l.remote[url]); v.remote == nil {
				v.remote = followKeys(url, l.log)
			}
			remote[url] = v.remote
		}
	}
	l.tokens.Store(next)
	for url, keys := range l.remote {
		if remote[url] == nil {
			keys.close()
		}
	}
	l.remote = remote
	return nil
}

// Close stops following key sets.
func (l *Logins) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, keys := range l.remote {
		keys.close()
	}
}

func (t Tokens) compile() (*verifiers, error) {
	management, errManagement := newVerifier(managementSection, t.Management)
	gateway, errGateway := newVerifier(gatewaySection, t.Gateway)
	admin, errAdmin := newVerifier(adminSection, t.Admin)
	if err := errors.Join(errManagement, errGateway, errAdmin); err != nil {
		return nil, err
	}
	compiled := &verifiers{t, management, gateway, admin}
	for _, v := range compiled.all() {
		for _, other := range compiled.all() {
			if other == v {
				continue
			}
			if v.options.covers(other.options) {
				return nil, fmt.Errorf("%s would accept the tokens of %s: give each an audience of its own", v.section, other.section)
			}
			v.rivals = append(v.rivals, other)
		}
	}
	return compiled, nil
}

func (vs *verifiers) all() (all []*verifier) {
	for _, v := range []*verifier{vs.management, vs.gateway, vs.admin} {
		if v != nil {
			all = append(all, v)
		}
	}
	return all
}

// covers reports whether the settings alone show that o accepts all of other's tokens.
func (o *TokenOptions) covers(other *TokenOptions) bool {
	return bytes.Equal(o.Secret, other.Secret) && bytes.Equal(o.JWKS, other.JWKS) && o.JWKSURL == other.JWKSURL &&
		(o.Issuer == "" || o.Issuer == other.Issuer) && (o.Audience == "" || o.Audience == other.Audience)
}

func (o *TokenOptions) algorithms() (map[string]jwa.SignatureAlgorithm, error) {
	usable := []jwa.SignatureAlgorithm{
		jwa.RS256(), jwa.RS384(), jwa.RS512(), jwa.PS256(), jwa.PS384(), jwa.PS512(),
		jwa.ES256(), jwa.ES384(), jwa.ES512(), jwa.EdDSA(),
	}
	if len(o.Secret) > 0 {
		usable = []jwa.SignatureAlgorithm{jwa.HS256(), jwa.HS384(), jwa.HS512()}
	}
	all := map[string]jwa.SignatureAlgorithm{}
	for _, algorithm := range usable {
		all[algorithm.String()] = algorithm
	}
	if len(o.Algorithms) == 0 {
		return all, nil
	}
	chosen := map[string]jwa.SignatureAlgorithm{}
	for _, name := range o.Algorithms {
		algorithm, ok := all[name]
		if !ok {
			return nil, fmt.Errorf("algorithm %q does not suit the keys: want one of %v", name, usable)
		}
		chosen[name] = algorithm
	}
	return chosen, nil
}
