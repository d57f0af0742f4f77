package authn

import (
	"fmt"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
)

func login(logins *Logins, d *identity.Directory, client netip.Addr, name, password string) string {
	return outcome(logins.Management.Authenticate(basic(name, password), d, client, time.Now()))
}

// jam fills the gate, so that a login is "busy" exactly if it needs a slow hash.
func jam(logins *Logins) {
	for range cap(logins.passwords.hashing.running) {
		logins.passwords.hashing.enter()
	}
}

func TestSlowHashIsPaidOncePerCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins, hash := newLogins(t, Tokens{}), identity.HashPassword("pw")
		d := directory(t, identity.LoginUsers, user("alice", parsed(t, hash)))
		want(t, "first", login(logins, d, home, "alice", "pw"), "user:alice")
		want(t, "first wrong", login(logins, d, home, "alice", "stale"), "invalid")

		jam(logins)
		reloaded := directory(t, identity.LoginUsers, user("alice", parsed(t, hash)))
		want(t, "again", login(logins, d, home, "alice", "pw"), "user:alice")
		want(t, "from elsewhere", login(logins, d, flooder, "alice", "pw"), "user:alice")
		want(t, "after a reload", login(logins, reloaded, home, "alice", "pw"), "user:alice")
		want(t, "wrong again", login(logins, d, home, "alice", "stale"), "invalid")
		want(t, "a new guess", login(logins, d, home, "alice", "guess"), "busy")
	})
}

func TestEveryFailureCostsASlowHashIfOneUserHasOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins := newLogins(t, Tokens{})
		d := directory(t, identity.LoginUsers, user("bob", identity.PlainPassword("bob-pw")), user("alice", parsed(t, identity.HashPassword("pw"))))
		want(t, "the decoy's password", login(logins, d, home, "bob", "pw"), "invalid")
		want(t, "the decoy's password, unknown name", login(logins, d, home, "nobody", "pw"), "invalid")
		jam(logins)
		for _, name := range []string{"alice", "bob", "nobody", ""} {
			want(t, name, login(logins, d, home, name, "wrong"), "busy")
		}
		want(t, "a right plain password", login(logins, d, home, "bob", "bob-pw"), "user:bob")
	})
}

func TestChangedPasswordTakesEffectAtOnce(t *testing.T) {
	logins := newLogins(t, Tokens{})
	for _, current := range []string{"one", "two", "one"} {
		d := directory(t, identity.LoginUsers, user("alice", parsed(t, identity.HashPassword(current))))
		for _, tried := range []string{"one", "two"} {
			want(t, tried+" for "+current, login(logins, d, home, "alice", tried), map[bool]string{true: "user:alice", false: "invalid"}[tried == current])
		}
	}
	want(t, "removed", login(logins, directory(t, identity.LoginUsers), home, "alice", "one"), "invalid")
}

func TestFloodIsSlowedWithoutHoldingUpOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins := newLogins(t, Tokens{})
		d := directory(t, identity.LoginUsers, user("alice", identity.PlainPassword("pw")), user("bob", identity.PlainPassword("pw")))
		login(logins, d, flooder, "alice", "pw")
		login(logins, d, home, "bob", "pw")

		start := time.Now()
		for i := range failureBurst + 2*failureRate {
			want(t, "a guess", login(logins, d, flooder, "bob", strconv.Itoa(i)), "invalid")
		}
		want(t, "the time for the guesses", fmt.Sprint(time.Since(start).Round(time.Millisecond)), "2s")

		var flood sync.WaitGroup
		defer flood.Wait()
		for i := range 500 {
			flood.Go(func() { login(logins, d, flooder, "bob", "guess "+strconv.Itoa(i)) })
		}
		synctest.Wait()
		start = time.Now()
		want(t, "known at the same address", login(logins, d, flooder, "alice", "pw"), "user:alice")
		want(t, "new at another address", login(logins, d, home, "alice", "pw"), "user:alice")
		want(t, "their wait", fmt.Sprint(time.Since(start)), "0s")
		want(t, "a right guess within the flood", login(logins, d, flooder, "bob", "pw"), "busy")
	})
}
