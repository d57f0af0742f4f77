package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/mqgate/mqgate/engine"
)

// size is how many of each a world has.
type size struct{ tenants, keys, grants int }

var (
	smallSize = size{100, 100, 100}
	usualSize = size{1000, 10_000, 10_000}
	largeSize = size{10_000, 100_000, 100_000}
)

// fixedSeed makes the inputs of every run but the one on fresh inputs.
const fixedSeed = 1

// policy is the custom rules that a measurement runs under.
type policy struct{ name, rules string }

var (
	shippedPolicy = policy{name: "shipped policy"}
	namePolicy    = policy{"rule on names", `
deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}`}
	addressPolicy = policy{"address and time", `
deny contains "outside our network" if not net.cidr_contains("127.0.0.0/8", input.client_ip)

deny contains "frozen for the audit" if {
	input.action != "read"
	time.date(time.now_ns())[0] == 1999
}`}
	policies = []policy{shippedPolicy, namePolicy, addressPolicy}
)

// world is made-up tenants, keys and grants.
type world struct {
	random  *rand.Rand
	tenants []tenant
	keys    []key
	// grantLines is grants.csv.
	grantLines []string
}

type tenant struct {
	name, id string
	queues   [4]string
}

type key struct {
	name, secret string
	tenant       *tenant
	// grants are the lines that reach this key, its role's too, for peers that have no roles.
	grants []grant
}

type grant struct {
	Scope  string `json:"scope"`
	Object string `json:"object"`
	Action string `json:"action"`
	Effect string `json:"effect"`
}

func newWorld(size size, seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), tenants: make([]tenant, size.tenants), keys: make([]key, size.keys)}
	for i := range w.tenants {
		t := &w.tenants[i]
		t.name, t.id = fmt.Sprintf("%s-%d", w.word(6), i), w.uuid()
		for j := range t.queues {
			t.queues[j] = [...]string{"orders", "mail", "events", "jobs"}[j] + "." + w.word(4+w.random.IntN(8))
		}
	}
	for i := range w.keys {
		w.keys[i] = key{name: fmt.Sprintf("%s-%d", w.word(8), i), secret: "qk_live_" + w.word(43), tenant: &w.tenants[i%size.tenants]}
	}
	w.grantLines = []string{"p, tag:administrator, vhost:*, *, *, allow", "p, member, *, *, *, allow"}
	for i := 0; len(w.grantLines) < size.grants; i++ {
		w.addGrant(&w.keys[i%size.keys])
	}
	return w
}

// addGrant gives a key a line that does not refuse the load, though some match it.
func (w *world) addGrant(k *key) {
	g := grant{"tenant:" + k.tenant.name, "queue:*.audit", "write", "deny"}
	switch w.random.IntN(4) {
	case 0:
		g.Object, g.Action = "queue:"+w.word(6)+".*", "*"
	case 1:
		g.Object, g.Action, g.Effect = "queue:orders.*", "*", "allow"
	case 2:
		g.Object, g.Action, g.Effect = "queue:"+k.tenant.queues[w.random.IntN(4)], "read", "allow"
	}
	subject := "key:" + k.name
	if w.random.IntN(10) == 0 {
		role := "role:" + w.word(10)
		w.grantLines, subject = append(w.grantLines, "g, "+subject+", "+role), role
	}
	k.grants = append(k.grants, g)
	w.grantLines = append(w.grantLines, strings.Join([]string{"p", subject, g.Scope, g.Object, g.Action, g.Effect}, ", "))
}

func (w *world) word(length int) string {
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = byte('a' + w.random.IntN(26))
	}
	return string(letters)
}

func (w *world) uuid() string {
	r := w.random
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64N(1<<48))
}

// policyFiles is the built-in policy with the world's grants and a policy's rules.
func (w *world) policyFiles(p policy) (engine.Files, error) {
	files, err := engine.ReadFiles("")
	if err != nil {
		return nil, err
	}
	files["grants.csv"] = strings.Join(w.grantLines, "\n") + "\n"
	if p.rules != "" {
		files["custom.rego"] = "package mqgate.custom\n" + p.rules + "\n"
	}
	return files, nil
}

// Every limit is on, and high enough that the load meets none.
const planSettings = `
[plans.pro]
features = ["streams", "traces"]
requests_per_second = 1_000_000
request_burst = 2_000_000
messages_per_second = 10_000_000
message_burst = 20_000_000
monthly_messages = 100_000_000_000
max_queues = 200
max_partitions_per_queue = 32
max_parked_pops = 1000
max_payload_bytes = 1_048_576
max_batch_items = 5000
`

// tenantSettings is the plan, tenants and keys as configuration.
func (w *world) tenantSettings() string {
	var text strings.Builder
	text.WriteString(planSettings)
	for _, t := range w.tenants {
		fmt.Fprintf(&text, "\n[[tenants]]\nname = %q\nid = %q\nplan = \"pro\"\n", t.name, t.id)
	}
	for _, k := range w.keys {
		text.WriteString(k.settings())
	}
	return text.String()
}

func (k *key) settings() string {
	return fmt.Sprintf("\n[[keys]]\nname = %q\ntenant = %q\nsha256 = \"%x\"\nscopes = [\"produce\", \"consume\"]\n",
		k.name, k.tenant.name, sha256.Sum256([]byte(k.secret)))
}
