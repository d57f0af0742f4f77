package authn

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/testgate"
)

func present(t testing.TB, logins *Logins, token string) string {
	t.Helper()
	return outcome(logins.Gateway.Authenticate(bearer(token), directory(t, identity.LoginUsers), home, time.Now()))
}

func signed(t *testing.T, algorithm jwa.SignatureAlgorithm, key any) string {
	t.Helper()
	payload, _ := json.Marshal(claims("exp", time.Now().Add(time.Hour).Unix()))
	token, err := jws.Sign(payload, jws.WithKey(algorithm, key))
	if err != nil {
		t.Fatal(err)
	}
	return string(token)
}

func TestInvalidTokens(t *testing.T) {
	logins, good := newLogins(t, allSections()), testgate.Token(t, secret, claims())
	want(t, "good", present(t, logins, good), "token:sam")
	with := func(changes ...any) string { return testgate.Token(t, secret, claims(changes...)) }
	for name, token := range map[string]string{
		"other secret":           testgate.Token(t, secret+"!", claims()),
		"other algorithm":        signed(t, jwa.HS512(), []byte(secret)),
		"unsigned":               base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + ".",
		"padded":                 good + "=",
		"other issuer":           with("iss", "other"),
		"no issuer":              with("iss", nil),
		"other audience":         with("aud", "management"),
		"no audience":            with("aud", nil),
		"two listeners":          with("aud", []string{"gateway", "management"}),
		"no expiry":              with("exp", nil),
		"expired":                with("exp", time.Now().Unix()-1),
		"early":                  with("nbf", time.Now().Unix()+600),
		"no subject":             with("sub", nil),
		"unknown tenant":         with("tenant", "other"),
		"no tenant":              with("tenant", nil),
		"role that is no string": with("role", 1),
		"unreadable groups":      with("groups", []any{"a", 1}),
	} {
		want(t, name, present(t, logins, token), "invalid")
	}
}

func TestClaimsThatCountOnEachListener(t *testing.T) {
	sections := allSections()
	sections.Admin.TagsClaim = "realm_access.roles"
	logins, d, now := newLogins(t, sections), directory(t, identity.LoginToken), time.Now()
	token := func(changes ...any) string {
		rich := []any{"groups", "eu", "tags", []string{"administrator"}, "scopes", []string{"operator"}, "realm_access", map[string]any{"roles": []string{"auditor"}}}
		return testgate.Token(t, secret, claims(append(rich, changes...)...))
	}
	describe := func(p *identity.Principal, err error) string {
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s %v %v %v %q %v", p, p.Groups, p.Tags, p.Scopes, p.Role, p.Tenant == d.Tenant("acme"))
	}
	want(t, "tenant", describe(logins.Gateway.Authenticate(bearer(token("aud", []string{"account", "gateway"})), d, home, now)), `token:sam [eu] [] [] "producer" true`)
	want(t, "operator", describe(logins.Gateway.Authenticate(bearer(token("sub", "ops")), d, home, now)), `token:ops [eu] [] [operator] "" false`)
	want(t, "management", describe(logins.Management.Authenticate(basic("", token("aud", "management")), d, home, now)), `token:sam [eu] [] [] "" false`)
	want(t, "admin", describe(logins.Admin.Authenticate(bearer(token("aud", "admin")), d, home, now)), `token:sam [eu] [auditor] [] "" false`)
}

func TestRememberedTokenFollowsTheClockTheDirectoryAndTheSecret(t *testing.T) {
	logins, d, expires := newLogins(t, allSections()), directory(t, identity.LoginUsers), time.Now().Add(time.Minute).Truncate(time.Second)
	header := bearer(testgate.Token(t, secret, claims("sub", "ops", "tenant", nil, "exp", expires.Unix())))
	at := func(d *identity.Directory, now time.Time) string {
		return outcome(logins.Gateway.Authenticate(header, d, home, now))
	}
	want(t, "just in time", at(d, expires.Add(-time.Millisecond)), "token:ops")
	want(t, "at its expiry", at(d, expires), "invalid")
	empty, _ := identity.NewDirectory(identity.Contents{})
	want(t, "no longer an operator", at(empty, time.Now()), "invalid")

	rotated := allSections()
	rotated.Gateway.Secret = []byte(secret + "2")
	if err := logins.Configure(rotated); err != nil {
		t.Fatal(err)
	}
	want(t, "after a new secret", at(d, time.Now()), "invalid")
}

func TestSectionsThatOverlapAreRefused(t *testing.T) {
	err := Tokens{Management: sharedSecret("all"), Admin: sharedSecret("all")}.Check()
	want(t, "error", fmt.Sprint(err), "management.token would accept the tokens of admin.token: give each an audience of its own")
}

func keySetOf(document string) Tokens {
	return Tokens{Gateway: &TokenOptions{Issuer: "idp", Audience: "gateway", JWKS: []byte(document)}}
}

func TestKeySetWithEveryKindOfKey(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	_, edKey, _ := ed25519.GenerateKey(nil)
	document := "\ufeff{\"keys\":[\r\n" + `{"kty":"future"}`
	for _, raw := range []any{&rsaKey.PublicKey, edKey.Public(), []byte(secret)} {
		key, _ := jwk.Import(raw)
		text, _ := json.Marshal(key)
		document += "," + string(text)
	}
	logins := newLogins(t, keySetOf(document+"]}"))
	want(t, "RS256", present(t, logins, signed(t, jwa.RS256(), rsaKey)), "token:sam")
	want(t, "PS512", present(t, logins, signed(t, jwa.PS512(), rsaKey)), "token:sam")
	want(t, "EdDSA", present(t, logins, signed(t, jwa.EdDSA(), edKey)), "token:sam")
	want(t, "a secret in a key set", present(t, logins, signed(t, jwa.HS256(), []byte(secret))), "invalid")
}

func TestLogoutCoversEverySignatureOfAToken(t *testing.T) {
	signer, revoked := testgate.NewSigner(t, "a"), map[[sha256.Size]byte]bool{}
	logins := New(Options{Revoked: func(fingerprint [sha256.Size]byte) bool { return revoked[fingerprint] }})
	if err := logins.Configure(keySetOf(testgate.JWKS(t, signer))); err != nil {
		t.Fatal(err)
	}
	// If (r, s) is an ECDSA signature, so is (r, -s).
	token := signer.Token(claims())
	cut := strings.LastIndexByte(token, '.') + 1
	signature, _ := base64.RawURLEncoding.DecodeString(token[cut:])
	s := new(big.Int).SetBytes(signature[32:])
	s.Sub(elliptic.P256().Params().N, s).FillBytes(signature[32:])
	twin := token[:cut] + base64.RawURLEncoding.EncodeToString(signature)
	want(t, "the twin before", present(t, logins, twin), "token:sam")

	fingerprint, expires, err := logins.Gateway.Token(bearer(token), time.Now())
	if err != nil || !expires.After(time.Now()) {
		t.Fatal(expires, err)
	}
	revoked[fingerprint] = true
	want(t, "the token", present(t, logins, token), "invalid")
	want(t, "the twin", present(t, logins, twin), "invalid")
	if _, _, err := logins.Gateway.Token(bearer(apiKey), time.Now()); !errors.Is(err, ErrNotToken) {
		t.Errorf("an API key got %v", err)
	}
}

func TestKeySetAtAURL(t *testing.T) {
	var document atomic.Value // "" is an outage
	var fetches atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); document.Load() == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, document.Load())
	}))
	defer issuer.Close()
	a, b, stranger := testgate.NewSigner(t, "a"), testgate.NewSigner(t, "b"), testgate.NewSigner(t, "c")
	ofA := a.Token(claims())
	document.Store(testgate.JWKS(t, a))
	start := time.Now()
	logins := newLogins(t, Tokens{Gateway: &TokenOptions{Issuer: "idp", Audience: "gateway", JWKSURL: issuer.URL}})
	want(t, "the first key", present(t, logins, ofA), "token:sam")

	document.Store(testgate.JWKS(t, b))
	want(t, "a new key", present(t, logins, b.Token(claims())), "token:sam")
	want(t, "a remembered token of a removed key", present(t, logins, ofA), "invalid")

	document.Store("")
	for i := range 200 {
		want(t, "an unknown key", present(t, logins, stranger.Token(claims("jti", fmt.Sprint(i)))), "invalid")
	}
	if most := 2 + extraFetches + int64(time.Since(start)/extraFetchPeriod); fetches.Load() > most {
		t.Errorf("%d fetches, want at most %d", fetches.Load(), most)
	}
	if err := logins.Configure(Tokens{Gateway: &TokenOptions{Issuer: "idp", Audience: "other", JWKSURL: issuer.URL}}); err != nil {
		t.Fatal(err)
	}
	want(t, "a known key after a reload in an outage", present(t, logins, b.Token(claims("aud", "other"))), "token:sam")
}

func TestAKeyThatIsNewerThanTheFetchUnderWayIsFetched(t *testing.T) {
	old, rotated := testgate.NewSigner(t, "a"), testgate.NewSigner(t, "b")
	var asked atomic.Bool
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Swap(true) {
			fmt.Fprint(w, testgate.JWKS(t, rotated))
			return
		}
		time.Sleep(200 * time.Millisecond) // The token comes meanwhile.
		fmt.Fprint(w, testgate.JWKS(t, old))
	}))
	defer issuer.Close()
	logins := newLogins(t, Tokens{Gateway: &TokenOptions{Issuer: "idp", Audience: "gateway", JWKSURL: issuer.URL}})
	want(t, "the token", present(t, logins, rotated.Token(claims())), "token:sam")
}

func FuzzOnlyTheSignedTokenPasses(f *testing.F) {
	good := testgate.Token(f, secret, claims("exp", 1<<32))
	logins := newLogins(f, allSections())
	f.Add(good)
	f.Add(good + "\n")
	f.Add("e30.e30.")
	f.Fuzz(func(t *testing.T, token string) {
		_, err := logins.tokens.Load().gateway.verify([]byte(token), time.Now())
		if (err == nil) != (token == good) {
			t.Errorf("%q: %v", token, err)
		}
	})
}
