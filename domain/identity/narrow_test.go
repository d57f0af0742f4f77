package identity

import (
	"fmt"
	"testing"
	"time"
)

func TestANarrowedDirectoryAddsNothing(t *testing.T) {
	soon, plan := time.Unix(1000, 0).UTC(), UnlimitedPlan("p")
	user := func(name, password string, tags ...string) *User {
		return &User{Principal{Kind: KindUser, Name: name, Tags: tags}, PlainPassword(password)}
	}
	key := func(name string, tenant *Tenant, expires time.Time) *Key {
		return &Key{Principal{Kind: KindKey, Name: name, Tenant: tenant}, [32]byte{name[0]}, expires}
	}
	tenant := func(name string, status Status) *Tenant {
		return &Tenant{Name: name, ID: name, Status: status, Plan: plan}
	}
	must := func(d *Directory, err error) *Directory {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return d
	}
	a, b := tenant("a", Active), tenant("b", Suspended)
	live := must(NewDirectory(Contents{
		Users:   []*User{user("removed", "x"), user("promoted", "x"), user("rotated", "old")},
		Tenants: []*Tenant{a, b}, Keys: []*Key{key("extended", a, soon), key("moved", a, soon)},
		ManagementLogin: LoginUsers, Operators: []string{"gone", "stays"},
	}))
	a, b = tenant("a", PushBlocked), tenant("b", Active)
	next := must(NewDirectory(Contents{
		Users:   []*User{user("added", "x"), user("promoted", "x", "administrator"), user("rotated", "new")},
		Admins:  []*User{user("admin", "x")},
		Tenants: []*Tenant{a, b, tenant("c", Active)}, Keys: []*Key{key("new", a, soon), key("extended", a, time.Time{}), key("moved", b, soon)},
		ManagementLogin: LoginOpen, OperatorEnabled: true, Operators: []string{"stays", "new"},
	}))

	d := must(live.NarrowedBy(next))
	got := fmt.Sprintln(d.Principals(), d.User("rotated").Password.Verify("new"), d.KeyNamed("extended").ExpiredAt(soon),
		d.KeyNamed("extended").Tenant.Status, d.Tenant("b").Status, len(d.Tenants), d.ManagementLogin, d.OperatorEnabled, d.Operators)
	if want := "[user:rotated key:extended] true true push_blocked suspended 2 users false [stays]\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if index, _ := next.User("rotated").Ordinal(); index != 2 {
		t.Errorf("the next directory was renumbered: %d", index)
	}
	if must(live.NarrowedBy(d)) != d {
		t.Error("a directory that only takes away is not taken whole")
	}
}
