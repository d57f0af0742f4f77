package authn

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/testgate"
)

func TestManagementLoginModes(t *testing.T) {
	logins := newLogins(t, allSections())
	token := testgate.Token(t, secret, claims("aud", "management"))
	for _, test := range []struct {
		name               string
		header             []byte
		users, token, open string
	}{
		{"no header", nil, "missing", "missing", "missing"},
		{"bearer", bearer(token), "malformed", "malformed", "malformed"},
		{"not base64", []byte("Basic !!!"), "malformed", "malformed", "malformed"},
		{"no colon", []byte("Basic YWxpY2U="), "malformed", "malformed", "malformed"},
		{"right", basic("alice", "a:b ü"), "user:alice", "invalid", "open"},
		{"lower-case scheme", bytes.Replace(basic("alice", "a:b ü"), []byte("Basic"), []byte("basic "), 1), "user:alice", "invalid", "open"},
		{"wrong", basic("alice", "a"), "invalid", "invalid", "open"},
		{"empty", basic("", ""), "invalid", "invalid", "open"},
		{"an admin", basic("root", "root-pw"), "invalid", "invalid", "open"},
		{"token", basic("alice", token), "invalid", "token:sam", "open"},
	} {
		for mode, expected := range map[identity.LoginMode]string{identity.LoginUsers: test.users, identity.LoginToken: test.token, identity.LoginOpen: test.open} {
			d := directory(t, mode, user("alice", identity.PlainPassword("a:b ü")))
			want(t, test.name+" in mode "+string(mode), outcome(logins.Management.Authenticate(test.header, d, home, time.Now())), expected)
		}
	}
}

func TestAdminsAreApartFromUsersOfTheSameName(t *testing.T) {
	logins, now := newLogins(t, Tokens{}), time.Now()
	d := directory(t, identity.LoginUsers, user("root", identity.PlainPassword("user-pw")))
	for range 2 { // the second time from memory
		want(t, "admin", outcome(logins.Admin.Authenticate(basic("root", "root-pw"), d, home, now)), "admin:root")
		want(t, "admin as user", outcome(logins.Management.Authenticate(basic("root", "root-pw"), d, home, now)), "invalid")
		want(t, "user", outcome(logins.CheckPassword([]byte("root"), []byte("user-pw"), d, home, now)), "user:root")
		want(t, "user as admin", outcome(logins.Admin.Authenticate(basic("root", "user-pw"), d, home, now)), "invalid")
	}
}

func TestKeys(t *testing.T) {
	logins, d := newLogins(t, Tokens{}), directory(t, identity.LoginUsers)
	for header, expected := range map[string]string{
		"": "missing", "Bearer": "malformed", apiKey: "malformed", "Basic " + apiKey: "malformed",
		"Bearer " + apiKey: "key:ingest", "bearer " + apiKey: "key:ingest",
		"Bearer " + apiKey + "x": "invalid", "Bearer qk_old": "invalid", "Bearer a.b.c": "invalid",
	} {
		want(t, header, outcome(logins.Gateway.Authenticate([]byte(header), d, home, time.Now())), expected)
	}
}

func TestOnlyConfiguredNamesAreGivenOut(t *testing.T) {
	logins, now := newLogins(t, Tokens{}), time.Now()
	d := directory(t, identity.LoginUsers, user("alice", identity.PlainPassword("pw")))
	_, err := logins.Management.Authenticate(basic("alice", "wrong"), d, home, now)
	want(t, "wrong password", Tried(err).String(), "user:alice")
	_, err = logins.Gateway.Authenticate(bearer("qk_old"), d, home, now)
	want(t, "expired key", Tried(err).String(), "key:old")
	if _, err = logins.Management.Authenticate(basic("hunter2", "alice"), d, home, now); Tried(err) != nil {
		t.Errorf("an unknown name was given out as %s", Tried(err))
	}
}

// rememberedLoginsOf returns a login of each kind that has been made once.
func rememberedLoginsOf(t testing.TB) map[string]func() *identity.Principal {
	logins, now := newLogins(t, allSections()), time.Now()
	d := directory(t, identity.LoginUsers, user("alice", parsed(t, identity.HashPassword("pw"))))
	key, token, password := bearer(apiKey), bearer(testgate.Token(t, secret, claims())), basic("alice", "pw")
	must := func(principal *identity.Principal, err error) *identity.Principal {
		if err != nil {
			t.Fatal(err)
		}
		return principal
	}
	all := map[string]func() *identity.Principal{
		"key":      func() *identity.Principal { return must(logins.Gateway.Authenticate(key, d, home, now)) },
		"token":    func() *identity.Principal { return must(logins.Gateway.Authenticate(token, d, home, now)) },
		"password": func() *identity.Principal { return must(logins.Management.Authenticate(password, d, home, now)) },
	}
	for _, login := range all {
		login()
	}
	return all
}

func TestRememberedLoginIsTheSamePrincipalAndAllocatesNothing(t *testing.T) {
	for name, login := range rememberedLoginsOf(t) {
		if first := login(); first != login() {
			t.Errorf("%s: the principal changed", name)
		}
		if allocations := testing.AllocsPerRun(200, func() { login() }); allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkRememberedLogin(b *testing.B) {
	for name, login := range rememberedLoginsOf(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				login()
			}
		})
	}
}

func FuzzBasicLoginAgreesWithNetHTTP(f *testing.F) {
	f.Add("Basic " + base64.StdEncoding.EncodeToString([]byte("a:b:c")))
	f.Add("bAsic Og==")
	f.Fuzz(func(t *testing.T, header string) {
		wantName, wantPassword, ok := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
		name, password, err := basicLogin([]byte(header), new(basicScratch))
		if ok && (err != nil || string(name) != wantName || string(password) != wantPassword) {
			t.Errorf("got %q, %q, %v; net/http got %q, %q", name, password, err, wantName, wantPassword)
		}
	})
}
