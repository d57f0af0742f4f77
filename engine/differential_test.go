package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

var policyCount = flag.Int("policies", 40, "how many random policies each differential test tries")

// world is a random policy with random callers, in the engine and in the reference.
type world struct {
	dice
	state      *engine.State
	reference  *reference
	principals []*identity.Principal
}

func inRandomWorlds(t *testing.T, test func(*testing.T, *world)) {
	count := *policyCount
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{dice: dice{rand.New(rand.NewPCG(uint64(seed), 1))}}
			files := w.policy()
			defer func() {
				if t.Failed() {
					t.Logf("%s\n%s", files["custom.rego"], files["grants.csv"])
				}
			}()
			var directory *identity.Directory
			directory, w.principals = w.callers()
			w.state, w.reference = engine.NewState(must(engine.Compile(files, engine.Options{})), directory), newReference(files)
			test(t, w)
		})
	}
}

// document is the whole input of a question about an object, or about none.
func (w *world) document(q *engine.Question, object engine.Object) input.Document {
	caller := w.state.Describe(q.Principal)
	document := input.Document{
		Surface: q.Route.Surface, Route: q.Route.Route, Principal: caller.Principal, Tenant: caller.Tenant,
		OperatorEnabled: w.state.Directory.OperatorEnabled, Vhost: q.Vhost, Effects: q.Effects | q.Route.Effects, RoutingKey: q.RoutingKey,
	}
	if object.Vhost != "" {
		document.Vhost = object.Vhost
	}
	if q.ClientIP.IsValid() {
		document.ClientIP = q.ClientIP.String()
	}
	if object.Kind != "" {
		permitted := !q.Principal.Scoped || must(q.Principal.PatternFor(object.Action, document.Vhost).Matches(object.Name))
		document.Action, document.Resource = object.Action, &input.Resource{Kind: object.Kind, Name: object.Name, Permitted: permitted}
	}
	return document
}

func (w *world) allows(q *engine.Question, object engine.Object) bool {
	return w.reference.decide(w.document(q, object), q.Time).Allow
}

func TestDecisionsEqualPlainOPAAndCasbin(t *testing.T) {
	allowed, refused := 0, 0
	inRandomWorlds(t, func(t *testing.T, w *world) {
		q := w.question(w.state, w.principals)
		for range 250 {
			switch w.IntN(6) {
			case 0:
				q = w.question(w.state, w.principals)
			case 1:
				q.Principal = pick(w.dice, w.principals...)
			default:
				w.change(q)
			}
			object := pick(w.dice, w.object(), w.object(), w.object(), engine.Object{})
			document := w.document(q, object)
			want := w.reference.decide(document, q.Time)
			if diff := cmp.Diff(want, outcomeOf(w.state.DecideObject(q, &object))); diff != "" {
				t.Fatalf("%+v, %+v at %v (-plain +engine):\n%s", document, document.Resource, q.Time, diff)
			}
			if got := w.state.Exposed(q); got != w.reference.isExposed(w.document(q, engine.Object{}), q.Time) {
				t.Fatalf("%+v: exposed = %t, unlike in plain OPA", document, got)
			}
			if want.Allow {
				allowed++
			} else {
				refused++
			}
		}
	})
	if min(allowed, refused)*10 < allowed+refused {
		t.Errorf("%d allowed and %d refused: too one-sided to prove much", allowed, refused)
	}
}

func TestListsEqualARequestForEachRow(t *testing.T) {
	inRandomWorlds(t, func(t *testing.T, w *world) {
		var rows []engine.Row
		for _, vhost := range []string{"prod", "test"} {
			rows = append(rows, engine.Row{Vhost: vhost})
			for range 4 {
				object := w.object()
				rows = append(rows, engine.Row{Vhost: vhost, Kind: object.Kind, Name: object.Name, Source: pick(w.dice, "", "", "a", "b.a")})
			}
		}
		catalog := engine.NewCatalog(map[string][]engine.Row{"rows": rows})
		q := w.question(w.state, w.principals)
		q.Route, q.Effects, q.RoutingKey = route(w.state, input.Management, "GET", "/api/bindings"), 0, ""
		for range 20 {
			if w.change(q); w.IntN(3) == 0 {
				q.Principal = pick(w.dice, w.principals...)
			}
			q.Lists = []engine.List{{Catalog: catalog, Of: "rows"}}
			if !w.state.Decide(q).Allow {
				continue
			}
			var want []int32
			for i, row := range rows {
				if (q.Vhost == "" || q.Vhost == row.Vhost) &&
					w.allows(q, engine.Object{Action: identity.Read, Kind: row.Kind, Name: row.Name, Vhost: row.Vhost}) &&
					(row.Source == "" || w.allows(q, engine.Object{Action: identity.Read, Kind: input.Exchange, Name: row.Source, Vhost: row.Vhost})) {
					want = append(want, int32(i))
				}
			}
			if got := q.Lists[0].View.Shown; !slices.Equal(got, want) {
				t.Fatalf("%s in %q sees rows %v, want %v of %+v", q.Principal, q.Vhost, got, want, rows)
			}
		}
	})
}

// A list has its names evaluated together, and later requests get those answers.
func TestAnswersThatAListLeavesBehindEqualPlainOPA(t *testing.T) {
	var rows []engine.Row
	for _, name := range objectNames {
		rows = append(rows, engine.Row{Vhost: "prod", Kind: input.Queue, Name: name})
	}
	catalog := engine.NewCatalog(map[string][]engine.Row{"queues": rows})
	for _, condition := range conditions {
		if !strings.Contains(condition, "name") && !strings.Contains(condition, "resource") {
			continue
		}
		files := custom(helpers + fmt.Sprintf("deny contains input.resource.name if { %s }\n"+
			"deny contains part if { some part in split(input.resource.name, \".\"); part == \"b\"; %[1]s }\n", condition))
		w := &world{dice: dice{rand.New(rand.NewPCG(1, 1))}, reference: newReference(files)}
		directory, principals := w.callers()
		w.state = engine.NewState(must(engine.Compile(files, engine.Options{})), directory)
		q := &engine.Question{Route: route(w.state, input.Management, "GET", "/api/queues"), Time: noon}
		for _, q.Principal = range principals {
			q.Lists = []engine.List{{Catalog: catalog, Of: "queues"}}
			if !w.state.Decide(q).Allow {
				continue
			}
			for _, row := range rows {
				want := w.reference.decide(w.document(q, engine.Object{Action: identity.Read, Kind: row.Kind, Name: row.Name, Vhost: row.Vhost}), q.Time)
				if diff := cmp.Diff(want, outcomeOf(w.state.DecideRow(q, row))); diff != "" {
					t.Fatalf("%s, for %s on %q (-plain +engine):\n%s", condition, q.Principal, row.Name, diff)
				}
			}
		}
	}
}

func TestLeaveForEveryNameHoldsForEachName(t *testing.T) {
	given := 0
	inRandomWorlds(t, func(t *testing.T, w *world) {
		for range 30 {
			q, object := w.question(w.state, w.principals), w.object()
			every := engine.Object{Action: object.Action, Kind: object.Kind, Every: true}
			if q.Principal.Scoped || !w.state.DecideObject(q, &every).Allow {
				continue
			}
			given++
			for _, object.Name = range objectNames {
				// A rule that cannot hold for this caller may still fail on some name. That is no objection to it.
				if outcome := w.reference.decide(w.document(q, object), q.Time); !outcome.Allow && outcome.Refusal != engine.PolicyError {
					t.Fatalf("%+v may have every name, but not %+v: %+v", w.document(q, engine.Object{}), object, outcome)
				}
			}
		}
	})
	if given == 0 {
		t.Error("leave for every name was never given")
	}
}
