package identity_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
)

const (
	// RabbitMQ's hash of "secret" with the salt 01020304.
	rabbitHash = "AQIDBDB9kM21iEUzN1lZ+6VReCsdNqS0sERdAQTcY6Xs3PMz"
	// The argon2 reference implementation's hash of "password" with the salt "somesalt".
	argonHash = "$argon2id$v=19$m=256,t=2,p=1$c29tZXNhbHQ$nf65EOgLrQMR/uIPnA4rEsF5h7TKyQwu9U1bMCHGi/4"
)

func rabbitSHA512(salt, password string) string {
	digest := sha512.Sum512([]byte(salt + password))
	return base64.StdEncoding.EncodeToString(append([]byte(salt), digest[:]...))
}

func parsed(t *testing.T, hash string) identity.Password {
	t.Helper()
	password, err := identity.ParsePasswordHash(hash)
	if err != nil {
		t.Fatal(err)
	}
	return password
}

func TestPasswordVerifiesOnlyItself(t *testing.T) {
	cases := []struct {
		password identity.Password
		right    string
		slow     bool
	}{
		{identity.PlainPassword("pä ss:w+rd"), "pä ss:w+rd", false},
		{parsed(t, rabbitHash), "secret", false},
		{parsed(t, rabbitSHA512("salt", "secret")), "secret", false},
		{parsed(t, argonHash), "password", true},
		{parsed(t, identity.HashPassword("fresh")), "fresh", true},
	}
	for i, c := range cases {
		if !c.password.Verify(c.right) || c.password.Slow() != c.slow {
			t.Errorf("case %d: verifies %v, slow %v", i, c.password.Verify(c.right), c.password.Slow())
		}
		for _, wrong := range []string{"", c.right + " ", c.right[1:], rabbitHash} {
			if c.password.Verify(wrong) {
				t.Errorf("case %d accepts %q", i, wrong)
			}
		}
		for j, other := range cases {
			if c.password.Equal(other.password) != (i == j) || c.password.Equal(identity.Password{}) {
				t.Errorf("Equal is wrong for cases %d and %d", i, j)
			}
		}
	}
	if (identity.Password{}).Verify("") {
		t.Error("the zero password lets someone in")
	}
	if !parsed(t, argonHash).Equal(parsed(t, argonHash)) || identity.PlainPassword("a").Equal(identity.PlainPassword("b")) {
		t.Error("Equal does not go by content")
	}
}

func TestBadHashesAreRefusedUnquoted(t *testing.T) {
	for hash, want := range map[string]string{
		"hunter2!":                     "neither",
		"AQIDBAECAwQFBgcICQoLDA0ODxA=": "MD5",
		rabbitHash[:40]:                "30 bytes",
		"$2b$10$abcdefghijklmnopqrstu": "not of the form",
		argonHash[:len(argonHash)-31]:  "16 to 128",

		strings.Replace(argonHash, "argon2id", "argon2i", 1):   "not of the form",
		strings.Replace(argonHash, "p=1", "p=1,x=2", 1):        "not of the form",
		strings.Replace(argonHash, "m=256", "m=4194304", 1):    "exhaust",
		strings.Replace(argonHash, "m=256", "m=4294967552", 1): "not of the form",
		strings.Replace(argonHash, "t=2", "t=1000", 1):         "exhaust",
		strings.Replace(argonHash, "t=2", "t=0", 1):            "at least 1",
		strings.Replace(argonHash, "p=1", "p=0", 1):            "at least 1",
	} {
		_, err := identity.ParsePasswordHash(hash)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), hash[len(hash)-8:]) {
			t.Errorf("%s: got %v, want %q", hash, err, want)
		}
	}
}

func TestVerifyExported(t *testing.T) {
	const sha256Name, sha512Name = "rabbit_password_hashing_sha256", "rabbit_password_hashing_sha512"
	plain := identity.PlainPassword("secret")
	for i, c := range []struct {
		configured      identity.Password
		hash, algorithm string
		want            bool
		unverifiable    string
	}{
		{plain, rabbitHash, sha256Name, true, ""},
		{plain, rabbitHash, "", true, ""},
		{plain, rabbitSHA512("salt", "secret"), sha512Name, true, ""},
		{plain, rabbitSHA512("salt", "other"), sha512Name, false, ""},
		{parsed(t, rabbitHash), rabbitHash, sha256Name, true, ""},
		{parsed(t, rabbitSHA512("salt", "a")), rabbitSHA512("salt", "b"), sha512Name, false, ""},
		{parsed(t, rabbitSHA512("salt", "a")), rabbitSHA512("SALT", "a"), sha512Name, false, "another salt"},
		{parsed(t, argonHash), rabbitHash, sha256Name, false, "another salt or algorithm"},
		{plain, rabbitHash, "rabbit_password_hashing_md5", false, "rabbit_password_hashing_md5"},
		{plain, rabbitHash, sha512Name, false, "not made by"},
		{identity.PlainPassword("password"), argonHash, "", false, "not made by"},
	} {
		got, err := c.configured.VerifyExported(c.hash, c.algorithm)
		if got != c.want || errors.Is(err, identity.ErrUnverifiable) != (c.unverifiable != "") || !strings.Contains(fmt.Sprint(err), c.unverifiable) {
			t.Errorf("case %d: got %v, %v", i, got, err)
		}
	}
}

func TestPasswordNeverPrints(t *testing.T) {
	password := identity.PlainPassword("hunter2")
	holder := struct{ Shown, hidden identity.Password }{password, password}
	var printed strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&printed, verb+verb, password, holder)
	}
	slog.New(slog.NewTextHandler(&printed, nil)).Info("", "password", password, "holder", holder)
	if err := json.NewEncoder(&printed).Encode(holder); err != nil || strings.Contains(printed.String(), "hunter2") {
		t.Errorf("%v: %s", err, &printed)
	}
}

func FuzzParsePasswordHash(f *testing.F) {
	f.Add(rabbitHash)
	f.Add(argonHash)
	f.Fuzz(func(t *testing.T, hash string) {
		first, err := identity.ParsePasswordHash(hash)
		if second, _ := identity.ParsePasswordHash(hash); !first.Equal(second) || (err != nil) != first.Equal(identity.Password{}) {
			t.Errorf("a hash must parse alike each time, and to the zero password exactly on an error (%v)", err)
		}
	})
}
