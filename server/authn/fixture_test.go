package authn

import (
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	secret = "a shared secret of more than 32 bytes"
	apiKey = "qk_0123456789abcdefghijklmnopqrstuvwxyzABCDEFG"
)

var (
	home    = netip.MustParseAddr("192.0.2.1")
	flooder = netip.MustParseAddr("192.0.2.66")
)

func newLogins(t testing.TB, tokens Tokens) *Logins {
	t.Helper()
	logins := New(Options{Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(logins.Close)
	if err := logins.Configure(tokens); err != nil {
		t.Fatal(err)
	}
	return logins
}

// directory has the tenant acme with the key ingest, and the operator ops.
func directory(t testing.TB, mode identity.LoginMode, users ...*identity.User) *identity.Directory {
	t.Helper()
	plan := identity.UnlimitedPlan("pro")
	acme := &identity.Tenant{Name: "acme", Status: identity.Active, Plan: plan}
	key := func(name, text string, expires time.Time) *identity.Key {
		return &identity.Key{Principal: identity.Principal{Kind: identity.KindKey, Name: name, Tenant: acme}, SHA256: sha256.Sum256([]byte(text)), Expires: expires}
	}
	d, err := identity.NewDirectory(identity.Contents{
		Users: users, ManagementLogin: mode, Operators: []string{"ops"},
		Admins: []*identity.User{{Principal: identity.Principal{Kind: identity.KindAdmin, Name: "root"}, Password: identity.PlainPassword("root-pw")}},
		Plans:  []*identity.Plan{plan}, Tenants: []*identity.Tenant{acme},
		Keys: []*identity.Key{key("ingest", apiKey, time.Time{}), key("old", "qk_old", time.Unix(1, 0))},
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func user(name string, password identity.Password) *identity.User {
	return &identity.User{Principal: identity.Principal{Kind: identity.KindUser, Name: name}, Password: password}
}

func parsed(t testing.TB, hash string) identity.Password {
	t.Helper()
	password, err := identity.ParsePasswordHash(hash)
	if err != nil {
		t.Fatal(err)
	}
	return password
}

func sharedSecret(audience string) *TokenOptions {
	return &TokenOptions{Issuer: "idp", Audience: audience, Secret: []byte(secret), Algorithms: []string{"HS256"}}
}

func allSections() Tokens {
	return Tokens{Management: sharedSecret("management"), Gateway: sharedSecret("gateway"), Admin: sharedSecret("admin")}
}

// claims are a valid gateway token's, with changes.
func claims(changes ...any) testgate.Claims {
	all := testgate.Claims{"iss": "idp", "aud": "gateway", "sub": "sam", "tenant": "acme", "role": "producer"}
	for i := 0; i < len(changes); i += 2 {
		all[changes[i].(string)] = changes[i+1]
	}
	return all
}

func bearer(credential string) []byte    { return []byte("Bearer " + credential) }
func basic(name, password string) []byte { return []byte(testgate.Basic(name, password)) }

// outcome names the principal, or else the kind of error.
func outcome(principal *identity.Principal, err error) string {
	for name, kind := range map[string]error{"missing": ErrMissing, "malformed": ErrMalformed, "invalid": ErrInvalid, "busy": ErrBusy} {
		if errors.Is(err, kind) && principal == nil {
			return name
		}
	}
	if err != nil {
		return err.Error()
	}
	return principal.String()
}

func want(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}
