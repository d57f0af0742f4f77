package engine_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// dice makes random policies, callers and requests from few enough values that they often meet.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) someOf(choices ...string) []string {
	var chosen []string
	for _, choice := range choices {
		if d.IntN(2) == 0 {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

var objectNames = []string{"a", "b", "ab", "aba", "abab", "a.b", "b.a", "7", "12", "a*", "", "é"}

// conditions read every field of the input, in the many ways that Rego can.
var conditions = []string{
	`input.surface == "gateway"`, `input.surface != "gateway"`, `"management" == input.surface`, `not input.surface == "wire"`,
	`input.route.class == "read"`, `input.route.method != "GET"`, `contains(input.route.pattern, "queue")`, `input.route.feature == ""`,
	`input.principal.kind == "token"`, `endswith(input.principal.name, "1")`, `"finance" in input.principal.tags`,
	`not "finance" in input.principal.tags`, `count(input.principal.scopes) > 2`, `input.principal.groups[_] == "ops"`,
	`"test" in input.principal.vhosts`, `input.principal.scoped`, `input.operator_enabled`, `input.vhost == "prod"`,
	`input.tenant.name == "t0"`, `input.tenant.plan == "free"`, `"streams" in input.tenant.features`, `input.tenant.status == "active"`,
	`"ack" in input.effects`, `input.action == "write"`, `not input.action`, `not input.resource`, `input.resource.kind == "queue"`,
	`startswith(input.resource.name, "a")`, `input.resource.name == "ab"`, `not input.resource.name == "b"`, `input.resource.permitted`,
	`to_number(input.resource.name) > 8`, `input.routing_key == "k"`, `net.cidr_contains("10.0.0.0/8", input.client_ip)`,
	`time.clock(time.now_ns())[2] % 2 == 0`, `odd_second`, `short_name`, `not short_name`, `has_tag("monitoring")`,
	`object.get(input, ["resource", "name"], "none") == "a"`, `count(json.marshal(input.principal)) % 2 == 0`,
	`input.principal[field] == "u2"`, `count([1 | some tag in input.principal.tags; startswith(tag, "m")]) == 1`,
	`every scope in input.principal.scopes { scope != "admin" }`, `$"{input.vhost}/{input.route.class}" == "prod/read"`,
	`data.mqgate.caller.administrator`, `level == 2`, `by_vhost.prod.seen`, `input[_] == "k"`, `every v in [input.vhost] { v == "test" }`,
	`every end in ["b", "7"] { not endswith(input.resource.name, end) }`, `count([1 | input.resource.name == ["a", "12"][_]]) == 1`,
	`{"ab", "b.a"}[input.resource.name]`, `$"{input.resource.name}!" != "a!"`, `input.resource[field] > "a"`, `not named("b")`,
}

const helpers = `
field := "name"
odd_second if time.clock(time.now_ns())[2] % 2 == 1
short_name if count(input.resource.name) < 2
by_vhost[input.vhost].seen := true
named(part) if contains(input.resource.name, part)
has_tag(tag) if tag in input.principal.tags
level := 1 if { input.surface == "wire" } else := 2 if { input.vhost == "test" } else := 3
`

func (d dice) policy() engine.Files {
	rules := helpers
	for i := range d.IntN(5) {
		reason := pick(d, fmt.Sprintf(`"rule %d"`, i), `"shared"`, `concat(" ", ["in", input.vhost])`, `input.resource.name`)
		body := []string{pick(d, conditions...), pick(d, conditions...), pick(d, conditions...)}[:1+d.IntN(3)]
		if d.IntN(30) == 0 {
			body = append(body, `short_name with input.resource.name as input.principal.name`)
		}
		rules += fmt.Sprintf("deny contains %s if {\n%s\n}\n", reason, strings.Join(body, "\n"))
	}
	files := custom(rules)
	if d.IntN(4) == 0 {
		// A team may edit the shipped rules too.
		files["caller.rego"] += "\nsubjects contains \"tag:finance\" if {\n" + pick(d, conditions[:35]...) + "\n}\n"
	}
	files["grants.csv"] = d.grants()
	return files
}

func (d dice) grants() string {
	subjects := []string{"*", "member", "user:u0", "user:u1", "key:k0", "token:s1", "open", "tag:finance", "tag:administrator", "group:ops", "role:a", "role:b"}
	lines := d.someOf("p, member, *, *, *, allow", "p, tag:administrator, vhost:*, *, *, allow")
	for range pick(d, 1, 5, 20, 150) {
		name := pick(d, "*", "a*", "*b", "a*b", "ab*ab", "*.*", "a*a*", "**", "a", "ab", "a.b", "*a*b*", "7", "é")
		lines = append(lines, "p, "+strings.Join([]string{
			pick(d, subjects[:pick(d, 2, len(subjects))]...),
			pick(d, "*", "*", "vhost:*", "vhost:prod", "vhost:t*t", "tenant:*", "tenant:t0", "*0"),
			pick(d, "queue:", "queue:", "exchange:", "*", "q*:") + name,
			pick(d, "read", "write", "configure", "*"),
			pick(d, "allow", "allow", "allow", "allow", "deny"),
		}, ", "))
	}
	for range d.IntN(5) {
		lines = append(lines, "g, "+pick(d, subjects...)+", "+pick(d, "role:a", "role:b", "member", "tag:finance"))
	}
	return strings.Join(lines, "\n")
}

// callers returns a directory, and its principals with some that are in none.
func (d dice) callers() (*identity.Directory, []*identity.Principal) {
	contents := identity.Contents{OperatorEnabled: d.IntN(2) == 0}
	visitors := []*identity.Principal{identity.Anonymous, identity.Open}
	for i := range 3 {
		plan := identity.UnlimitedPlan(pick(d, "free", "pro"))
		plan.Features = d.someOf("streams", "traces")
		tenant := &identity.Tenant{Name: fmt.Sprint("t", i), Plan: plan, Status: pick(d, identity.Active, identity.Active, identity.PushBlocked)}
		contents.Tenants = append(contents.Tenants, tenant)
		key := &identity.Key{Principal: identity.Principal{
			Kind: identity.KindKey, Name: fmt.Sprint("k", i), Tenant: tenant, Scopes: append(d.someOf("produce", "admin", "read"), "consume"),
		}}
		contents.Keys = append(contents.Keys, key)

		member := user(fmt.Sprint("u", i), append(d.someOf("finance", "monitoring", "administrator"), "management")...)
		member.Permissions[0].Vhost = pick(d, "prod", "test", "")
		member.Permissions[0].Read = must(identity.ParsePattern(pick(d, ".*", "^a", "")))
		if d.IntN(4) == 0 {
			member.Permissions, member.Scoped = nil, false
		}
		contents.Users = append(contents.Users, member)
		visitors = append(visitors, &identity.Principal{
			Kind: identity.KindToken, Name: fmt.Sprint("s", i%2), Tenant: tenant, Role: pick(d, "admin", "viewer"), Groups: d.someOf("ops", "dev"),
		})
	}
	directory := must(identity.NewDirectory(contents))
	return directory, append(visitors, directory.Principals()...)
}

func (d dice) object() engine.Object {
	return engine.Object{Action: pick(d, identity.Actions...), Kind: pick(d, input.Queue, input.Queue, input.Exchange), Name: pick(d, objectNames...)}
}

// question returns a request without objects.
func (d dice) question(state *engine.State, principals []*identity.Principal) *engine.Question {
	q := &engine.Question{Principal: pick(d, principals...)}
	surface := pick(d, input.Management, input.Management, input.Wire)
	if q.Principal.Tenant != nil || d.IntN(10) == 0 {
		surface = pick(d, input.Gateway, input.Gateway, input.Gateway, input.Management, input.Admin)
	}
	for q.Route == nil || q.Route.MustSee {
		q.Route = pick(d, state.Revision.Routes(surface)...)
	}
	for range 5 {
		d.change(q)
	}
	return q
}

// change alters one thing about a request, which is what shows a key that lacks it.
func (d dice) change(q *engine.Question) {
	switch d.IntN(5) {
	case 0:
		q.Time = noon.Add(time.Duration(d.IntN(4000)) * time.Millisecond)
	case 1:
		q.ClientIP = pick(d, netip.MustParseAddr("10.1.2.3"), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("::ffff:10.1.2.3"), netip.Addr{})
	case 2:
		q.Vhost = pick(d, "prod", "test", "")
	case 3:
		q.Effects = pick(d, 0, input.Ack, input.Publish)
	case 4:
		q.RoutingKey = pick(d, "", "k")
	}
	if q.Time.IsZero() {
		q.Time = noon
	}
}
