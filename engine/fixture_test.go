package engine_test

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var builtIn = sync.OnceValue(func() engine.Files { return must(engine.ReadFiles("")) })

// shipped returns the built-in policy with some files added or replaced.
func shipped(changes engine.Files) engine.Files {
	files := maps.Clone(builtIn())
	maps.Copy(files, changes)
	return files
}

func custom(rules string) engine.Files {
	return shipped(engine.Files{"custom.rego": "package mqgate.custom\n\n" + rules + "\n"})
}

func withGrants(lines string) engine.Files {
	return shipped(engine.Files{"grants.csv": "p, tag:administrator, vhost:*, *, *, allow\np, member, *, *, *, allow\n" + lines})
}

const payrollRule = `deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}`

func user(name string, tags ...string) *identity.User {
	everything := must(identity.ParsePattern(".*"))
	return &identity.User{Principal: identity.Principal{
		Kind: identity.KindUser, Name: name, Tags: tags, Scoped: true,
		Permissions: []identity.Permission{{Vhost: "prod", Configure: everything, Write: everything, Read: everything}},
	}}
}

// newState has the users alice and bob (who is in finance) in the vhost prod,
// and the key ingest of the tenant acme.
func newState(t failer, files engine.Files) *engine.State {
	t.Helper()
	revision, err := engine.Compile(files, engine.Options{})
	if err != nil {
		t.Fatalf("compiling: %v", err)
	}
	plan := identity.UnlimitedPlan("pro")
	acme := &identity.Tenant{Name: "acme", Status: identity.Active, Plan: plan}
	key := &identity.Key{Principal: identity.Principal{
		Kind: identity.KindKey, Name: "ingest", Tenant: acme, Scopes: []string{"produce", "consume", "read"},
	}}
	return engine.NewState(revision, must(identity.NewDirectory(identity.Contents{
		Users: []*identity.User{user("alice", "management"), user("bob", "management", "finance")},
		Plans: []*identity.Plan{plan}, Tenants: []*identity.Tenant{acme}, Keys: []*identity.Key{key},
	})))
}

var noon = time.Date(2030, time.January, 7, 12, 0, 0, 0, time.UTC)

func route(state *engine.State, surface input.Surface, method, pattern string) *engine.Route {
	return state.Revision.Route(surface, input.Route{Method: method, Pattern: pattern})
}

// getQueue is a user's request for one queue in prod.
func getQueue(state *engine.State, userName, queue string) *engine.Question {
	return &engine.Question{
		Time: noon, ClientIP: netip.MustParseAddr("192.0.2.1"), Vhost: "prod",
		Route:     route(state, input.Management, "GET", "/api/queues/{vhost}/{name}"),
		Principal: state.Directory.Principal(identity.KindUser, userName),
		Objects:   []engine.Object{{Action: identity.Read, Kind: input.Queue, Name: queue}},
	}
}

// pop is the key's request for messages.
func pop(state *engine.State, queue string) *engine.Question {
	q := getQueue(state, "", queue)
	q.Route, q.Vhost = route(state, input.Gateway, "GET", "/api/v1/pop/queue/{queue}"), ""
	q.Principal = state.Directory.Principal(identity.KindKey, "ingest")
	return q
}
