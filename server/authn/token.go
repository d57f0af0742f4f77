package authn

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/maypok86/otter/v2"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/sha"
)

const (
	// rememberedTokenBytes bounds each listener's memory of verified tokens.
	rememberedTokenBytes = 64 << 20
	// clockSkew is how early a token may be used. It never works late.
	clockSkew = 30 * time.Second
)

type section string

const (
	managementSection section = "management.token"
	gatewaySection    section = "gateway.token"
	adminSection      section = "admin.token"
)

var (
	errNoTokens  = invalid("this listener takes no tokens")
	errExpired   = invalid("the token has expired")
	errSignature = invalid("no key verifies the token's signature")
)

// token is a JWT that was verified.
type token struct {
	principal   *identity.Principal
	tenant      string
	fingerprint [sha256.Size]byte
	expires     time.Time
	keys        *keySet // the set that verified it; another one must do so again
	weight      uint32
	placed      atomic.Pointer[placement]
}

// verifier checks the tokens of one listener.
type verifier struct {
	section    section
	options    *TokenOptions
	algorithms map[string]jwa.SignatureAlgorithm
	fixed      *keySet     // from a secret or a file
	remote     *remoteKeys // or from a URL
	rivals     []*verifier // those of the other listeners
	remembered *otter.Cache[[sha256.Size]byte, *token]
}

func newVerifier(section section, options *TokenOptions) (v *verifier, err error) {
	if options == nil {
		return nil, nil
	}
	v = &verifier{section: section, options: options}
	switch secret, file, url := len(options.Secret) > 0, options.JWKS != nil, options.JWKSURL != ""; {
	case secret && !file && !url:
		v.fixed = &keySet{keys: []key{{material: options.Secret}}}
	case file && !secret && !url:
		v.fixed, err = parseKeySet(options.JWKS)
	case url && !secret && !file:
	default:
		err = errors.New("want exactly one of jwks_url, jwks_file and secret")
	}
	if err == nil {
		v.algorithms, err = options.algorithms()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", section, err)
	}
	v.remembered = otter.Must(&otter.Options[[sha256.Size]byte, *token]{
		MaximumWeight: rememberedTokenBytes,
		Weigher:       func(_ [sha256.Size]byte, t *token) uint32 { return t.weight },
	})
	return v, nil
}

// keys returns nil while a URL has never answered.
func (v *verifier) keys() *keySet {
	if v.remote != nil {
		return v.remote.current.Load()
	}
	return v.fixed
}

// verify accepts a nil verifier, which refuses every token.
func (v *verifier) verify(compact []byte, now time.Time) (*token, error) {
	if v == nil {
		return nil, errNoTokens
	}
	digest := sha.Sum256(compact)
	t, known := v.remembered.GetIfPresent(digest)
	if !known || t.keys != v.keys() {
		var err error
		// The copy lets a caller's buffer stay on its stack.
		if t, err = v.verifyAnew(bytes.Clone(compact), now); err != nil {
			return nil, err
		}
		v.remembered.Set(digest, t)
	}
	if !now.Before(t.expires) {
		return nil, errExpired
	}
	return t, nil
}

func (v *verifier) verifyAnew(compact []byte, now time.Time) (*token, error) {
	jwt, err := parseJWT(compact)
	if err != nil {
		return nil, err
	}
	// All that needs no key comes first, so that stray tokens cause no fetch.
	if err := cmp.Or(v.addressed(jwt), jwt.timely(now)); err != nil {
		return nil, err
	}
	keys, err := v.signingKeys(jwt)
	if err != nil {
		return nil, err
	}
	for _, rival := range v.rivals {
		if keys := rival.keys(); rival.addressed(jwt) == nil && (keys == nil || rival.signed(jwt, keys)) {
			return nil, invalid("the token is also meant for " + string(rival.section))
		}
	}
	return v.admit(jwt, keys)
}

// signingKeys returns the set that has the token's key, fetched anew if need be.
func (v *verifier) signingKeys(jwt *jwt) (*keySet, error) {
	if keys := v.keys(); v.signed(jwt, keys) {
		return keys, nil
	}
	if v.remote == nil {
		return nil, errSignature
	}
	for range 2 { // A joined fetch may be older than the token's key; the one after it is not.
		keys, joined := v.remote.refreshed()
		if v.signed(jwt, keys) {
			return keys, nil
		}
		if !joined {
			break
		}
	}
	return nil, errSignature
}

// addressed checks that the token is of the kind that this listener expects.
func (v *verifier) addressed(jwt *jwt) error {
	if _, ok := v.algorithms[jwt.algorithm]; !ok {
		return invalid("the token's algorithm is not allowed")
	}
	if issuer, _ := jwt.claims.Issuer(); v.options.Issuer != "" && issuer != v.options.Issuer {
		return invalid("the token has another issuer")
	}
	if audiences, _ := jwt.claims.Audience(); v.options.Audience != "" && !slices.Contains(audiences, v.options.Audience) {
		return invalid("the token has another audience")
	}
	return nil
}

func (v *verifier) signed(jwt *jwt, keys *keySet) bool {
	return keys != nil && slices.ContainsFunc(keys.keys, func(k key) bool {
		if !k.suits(jwt) {
			return false
		}
		_, err := jws.Verify(jwt.compact, jws.WithKey(v.algorithms[jwt.algorithm], k.material), jws.WithCompact())
		return err == nil
	})
}

// admit reads the claims that count on this listener.
func (v *verifier) admit(jwt *jwt, keys *keySet) (*token, error) {
	const overhead = 512
	t := &token{
		principal:   &identity.Principal{Kind: identity.KindToken},
		fingerprint: sha256.Sum256(jwt.compact[:bytes.LastIndexByte(jwt.compact, '.')]),
		keys:        keys,
		weight:      uint32(len(jwt.compact)) + overhead,
	}
	t.expires, _ = jwt.claims.Expiration()
	t.principal.Name, _ = jwt.claims.Subject()
	t.principal.Groups = jwt.list(cmp.Or(v.options.GroupsClaim, "groups"))
	switch v.section {
	case gatewaySection:
		if t.principal.Name == "" {
			return nil, invalid("the token has no subject")
		}
		t.tenant = jwt.text("tenant")
		t.principal.Role = jwt.text("role")
	case adminSection:
		t.principal.Tags = jwt.list(cmp.Or(v.options.TagsClaim, "tags"))
	case managementSection:
	}
	if jwt.misshapen != "" {
		return nil, invalid(fmt.Sprintf("the token's claim %q has the wrong type", jwt.misshapen))
	}
	return t, nil
}
