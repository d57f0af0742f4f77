package analysis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/input"
)

var queueNames = []string{"a", "b", "ab", "a.b", "1", "7", "12", "n"}

// ways are routes that name one queue, in the path or else in the body.
var ways = []struct {
	kind   identity.Kind
	action identity.Action
	route  string
}{
	{identity.KindUser, identity.Read, "GET /api/queues/{vhost}/{name}"},
	{identity.KindUser, identity.Configure, "DELETE /api/queues/{vhost}/{name}"},
	{identity.KindUser, identity.Write, "POST /v1/rabbitmq/resource"},
	{identity.KindKey, identity.Read, "GET /api/v1/pop/queue/{queue}"},
	{identity.KindKey, identity.Write, "POST /api/v1/transaction"},
	{identity.KindKey, identity.Configure, "POST /api/v1/configure"},
}

type attempt struct {
	principal, scope, route, name string
	action                        identity.Action
}

func everyAttempt(directory *identity.Directory) (attempts []attempt) {
	for _, p := range directory.Principals() {
		scopes := []string{"vhost:prod", "vhost:test"}
		if p.Tenant != nil {
			scopes = []string{"tenant:" + p.Tenant.Name}
		}
		for _, way := range ways {
			for _, scope := range scopes {
				for _, name := range queueNames {
					if way.kind == p.Kind {
						attempts = append(attempts, attempt{p.String(), scope, way.route, name, way.action})
					}
				}
			}
		}
	}
	return attempts
}

func (a attempt) allowedBy(p *analysis.Policy) bool {
	_, vhost, _ := strings.Cut(a.scope, ":")
	method, path, _ := strings.Cut(strings.NewReplacer("{vhost}", vhost, "{name}", a.name, "{queue}", a.name).Replace(a.route), " ")
	request := analysis.Request{Caller: analysis.Caller{As: a.principal}, Circumstances: noon, Method: method, Target: path, Vhost: vhost}
	if method == "POST" {
		request.Objects = []string{string(a.action) + ":queue:" + a.name}
	}
	return must(p.Explain(request, &analysis.Known{})).Allow
}

func (a attempt) in(change *analysis.Change) bool {
	return slices.Contains(change.Principals, a.principal) && slices.Contains(change.Scopes, a.scope) &&
		slices.Contains(change.Objects.First(change.Objects.Len()), "queue:"+a.name) &&
		slices.ContainsFunc(change.Ways, func(way analysis.Way) bool { return way.Action == a.action && slices.Contains(way.Routes, a.route) })
}

func knownIn(names []string, scopes ...string) *analysis.Known {
	known := &analysis.Known{Named: map[analysis.Place]map[string]bool{}}
	for _, scope := range scopes {
		set := map[string]bool{}
		for _, name := range names {
			set[name] = true
		}
		known.Named[analysis.Place{Scope: scope, Kind: input.Queue}] = set
	}
	return known
}

func TestGroupingLosesNothing(t *testing.T) {
	known, flips := knownIn(queueNames, "vhost:prod", "vhost:test", "tenant:t0", "tenant:t1"), 0
	for seed := range uint64(16) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		directory := d.directory()
		before, after := policyOf(d.files(), directory), policyOf(d.files(), directory)
		diff := must(analysis.Diff(t.Context(), before, after, known, noon, nil))
		reaches := map[analysis.Target]*analysis.Reach{}
		for _, a := range everyAttempt(directory) {
			was, is := a.allowedBy(before), a.allowedBy(after)
			i := slices.IndexFunc(diff.Changes, a.in)
			if (was != is) != (i >= 0) || i >= 0 && diff.Changes[i].Gain != is {
				t.Fatalf("seed %d: %v goes from %v to %v, and the diff has it as change %d\n%s\n%s", seed, a, was, is, i,
					before.Revision.Files()["custom.rego"], after.Revision.Files()["custom.rego"])
			}
			if i >= 0 {
				flips++
			}
			target := analysis.Target{Action: a.action, Kind: input.Queue, Name: a.name, Scope: a.scope}
			if reaches[target] == nil {
				reaches[target] = must(after.WhoCan(t.Context(), target, "", noon))
			}
			if listed := slices.ContainsFunc(reaches[target].Holders, func(h analysis.Holder) bool {
				return h.Principal == a.principal && slices.ContainsFunc(h.Ways, func(way analysis.Way) bool { return slices.Contains(way.Routes, a.route) })
			}); listed != is {
				t.Fatalf("seed %d: %v is allowed: %v, but listed: %v", seed, a, is, listed)
			}
		}
	}
	if flips < 1000 {
		t.Errorf("only %d attempts flipped", flips)
	}
}

func TestADiffTriesTheNamesThatRulesSpellOut(t *testing.T) {
	directory := fleet(1, 1)
	for rule, want := range map[string]string{
		`startswith(input.resource.name, "pay.")`:                               "queue:pay.*",
		`name := lower(input.resource.name); endswith(name, ".hr")`:             "queue:*.hr",
		`input.resource.name in {"ledger"}`:                                     "queue:ledger",
		`some prefix in secret; startswith(input.resource.name, prefix)`:        "queue:vault*",
		`strings.any_prefix_match(input.resource.name, secret)`:                 "queue:vault*",
		`glob.match("eu.*.pay", ["."], input.resource.name)`:                    "queue:eu.*.pay",
		`input.tenant.name == "t0"; contains(input.resource.name, "-private-")`: "queue:*-private-*",
	} {
		after := policyOf(shippedWith("secret := {\"vault\"}\ndeny contains \"no\" if { "+rule+" }", ""), directory)
		diff := must(analysis.Diff(t.Context(), policyOf(shippedWith("", ""), directory), after, &analysis.Known{}, noon, nil))
		if !slices.ContainsFunc(diff.Changes, func(c *analysis.Change) bool { return slices.Contains(c.Objects.First(9), want) }) {
			t.Errorf("%s: no change is about %s", rule, want)
		}
	}
}

func TestTheMatrixHasClassesByScope(t *testing.T) {
	alice := &identity.User{Principal: identity.Principal{
		Kind: identity.KindUser, Name: "alice", Tags: []string{"management"}, Scoped: true, Permissions: []identity.Permission{{Vhost: "prod"}},
	}}
	var rows []string
	for _, access := range must(policyOf(shippedWith("", ""), fleet(3, 1, alice)).Matrix(t.Context(), &analysis.Known{}, noon)) {
		slices.Sort(access.Classes)
		rows = append(rows, fmt.Sprint(access))
	}
	want := []string{
		"{management [user:alice]  [overview read]}",
		"{management [user:alice] vhost:prod [aliveness read write]}",
		"{gateway [key:k0] tenant:t0 [consume produce queue_admin read]}",
		"{gateway [key:k1] tenant:t0 [consume produce read]}",
		"{gateway [key:k2] tenant:t0 [consume produce]}",
		"{wire [user:alice]  [login]}",
		"{wire [user:alice] vhost:prod [resource topic vhost]}",
	}
	if !slices.Equal(rows, want) {
		t.Errorf("got\n%s", strings.Join(rows, "\n"))
	}
}

// crowd is one tenant whose every key has a grant of its own, and a candidate
// that adds a rule on names and callers and moves each hundredth grant.
func crowd(size int) (before, after *analysis.Policy, known *analysis.Known) {
	var names []string
	var grants [2]strings.Builder
	for i := range size {
		names = append(names, fmt.Sprint("q", i))
		fmt.Fprintf(&grants[0], "p, key:k%d, tenant:t0, queue:q%d, *, deny\n", i, i)
		fmt.Fprintf(&grants[1], "p, key:k%d, tenant:t0, queue:q%d, *, deny\n", i, i+max(0, 1-i%100))
	}
	const rule = `deny contains "no" if { endswith(input.resource.name, "77"); input.principal.name != "k5" }`
	directory := fleet(size, 1)
	return policyOf(shippedWith("", grants[0].String()), directory), policyOf(shippedWith(rule, grants[1].String()), directory), knownIn(names, "tenant:t0")
}

func TestTheWorkOfADiffGrowsWithTheSumNotTheProduct(t *testing.T) {
	const size = 500
	before, after, known := crowd(size)
	diff := must(analysis.Diff(t.Context(), before, after, known, noon, nil))
	gains := slices.DeleteFunc(diff.Changes, func(c *analysis.Change) bool { return !c.Gain })
	if len(gains) != size/100 {
		t.Errorf("%d gains", len(gains))
	}
	for _, stats := range []engine.Stats{before.Revision.Stats(), after.Revision.Stats()} {
		if work := stats.RegoEvaluations + stats.CasbinEvaluations; work > 30*size {
			t.Errorf("%+v", stats)
		}
	}
}

func BenchmarkDiffOf10000KeysQueuesAndGrants(b *testing.B) {
	for b.Loop() {
		before, after, known := crowd(10_000)
		must(analysis.Diff(b.Context(), before, after, known, noon, nil))
	}
}

func BenchmarkWhoCanOf10000KeysAndGrants(b *testing.B) {
	for b.Loop() {
		_, after, _ := crowd(10_000)
		must(after.WhoCan(b.Context(), analysis.Target{Action: identity.Read, Kind: input.Queue, Name: "q1", Scope: "tenant:t0"}, "", noon))
	}
}
