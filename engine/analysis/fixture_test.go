package analysis_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/server/dryrun"
)

var (
	listeners = dryrun.Listeners{Management: true, Gateway: true, Extended: true}
	noon      = analysis.Circumstances{Time: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shippedWith returns the shipped policy with custom rules and more grants.
func shippedWith(rules, grants string) engine.Files {
	files := must(engine.ReadFiles(""))
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "_test.rego") })
	files["custom.rego"] = "package mqgate.custom\n\n" + rules
	files["grants.csv"] += grants
	return files
}

func policyOf(files engine.Files, directory *identity.Directory) *analysis.Policy {
	return must(analysis.NewPolicy(engine.NewState(must(engine.Compile(files, engine.Options{})), directory), listeners))
}

// fleet has keys k0, k1... spread over tenants t0, t1...
func fleet(keys, tenants int, users ...*identity.User) *identity.Directory {
	contents := identity.Contents{Users: users, Plans: []*identity.Plan{identity.UnlimitedPlan("pro")}, ManagementLogin: identity.LoginUsers}
	for i := range tenants {
		contents.Tenants = append(contents.Tenants, &identity.Tenant{Name: fmt.Sprint("t", i), Status: identity.Active, Plan: contents.Plans[0]})
	}
	for i := range keys {
		contents.Keys = append(contents.Keys, &identity.Key{Principal: identity.Principal{
			Kind: identity.KindKey, Name: fmt.Sprint("k", i), Tenant: contents.Tenants[i%tenants],
			Scopes: []string{"produce", "consume", "read", "admin"}[:4-i%3],
		}})
	}
	return must(identity.NewDirectory(contents))
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// conditions read the name beside other fields in the ways that could fool a grouping.
var conditions = []string{
	`startswith(input.resource.name, "a")`, `input.resource.name == "ab"`, `not input.resource.name == "b"`, `short`, `not short`,
	`to_number(input.resource.name) > 8`, `endswith(input.principal.name, input.resource.name)`, `input.resource.permitted`,
	`count([tag | some tag in input.principal.tags; contains(tag, input.resource.name)]) > 0`, `not own_name`,
	`every tag in input.principal.tags { not contains(tag, input.resource.name) }`,
	`endswith(input.principal.name, "1")`, `"finance" in input.principal.tags`, `input.action == "write"`, `input.vhost == "prod"`,
	`input.tenant.name == "t0"`, `input.route.method != "GET"`, `input.route.class == "read"`, `not input.resource`, `"publish" in input.effects`,
}

func (d dice) files() engine.Files {
	rules := "short if count(input.resource.name) < 2\nown_name if contains(input.principal.name, input.resource.name)\n"
	for i := range d.IntN(3) {
		body := []string{pick(d, conditions...), pick(d, conditions...), pick(d, conditions...)}[:2+d.IntN(2)]
		rules += fmt.Sprintf("deny contains \"rule %d\" if {\n%s\n}\n", i, strings.Join(body, "\n"))
	}
	files := shippedWith(rules, "")
	if d.IntN(3) == 0 {
		files["grants.csv"] = ""
	}
	if d.IntN(4) == 0 {
		files["caller.rego"] += "\nsubjects contains \"role:a\" if " + pick(d, conditions[:3]...) + "\n"
	}
	subjects := []string{"member", "*", "user:u0", "user:u1", "key:k0", "key:k3", "tag:finance", "role:a"}
	for range pick(d, 1, 6, 60) {
		files["grants.csv"] += "p, " + strings.Join([]string{
			pick(d, subjects[:pick(d, 1, 8, 8)]...), pick(d, "*", "*", "vhost:prod", "vhost:t*", "tenant:t0"),
			pick(d, "queue:", "queue:", "*", "q*:") + pick(d, "*", "a*", "*b", "a*b", "*.*", "a", "ab", "7", "12"),
			pick(d, "read", "write", "configure", "*"), pick(d, "allow", "allow", "allow", "deny"),
		}, ", ") + "\n"
	}
	files["grants.csv"] += "g, " + pick(d, subjects[2:7]...) + ", role:a\n"
	return files
}

func (d dice) directory() *identity.Directory {
	var users []*identity.User
	for i := range 5 {
		user := &identity.User{Principal: identity.Principal{
			Kind: identity.KindUser, Name: fmt.Sprint("u", i), Tags: []string{pick(d, "management", "management", "administrator"), pick(d, "finance", "ab")},
		}}
		if user.Scoped = d.IntN(3) > 0; user.Scoped {
			pattern := must(identity.ParsePattern(pick(d, ".*", "^a")))
			user.Permissions = []identity.Permission{{Vhost: pick(d, "prod", ""), Read: pattern, Write: pattern, Configure: pattern}}
		}
		users = append(users, user)
	}
	return fleet(8, 2, users...)
}
