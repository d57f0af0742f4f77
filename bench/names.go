package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
	stringadapter "github.com/casbin/casbin/v2/persist/string-adapter"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/mqgate/mqgate/bench/internal/report"
	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// decider says whether the key with that index may pop from a queue.
type decider func(key int, queue string) (bool, error)

func (s *session) newNames() error {
	s.report.Section("A prepared Rego query plus Enforce on 100 grants, as a multiple of the engine's CPU for a name never seen")
	for _, p := range policies {
		plain, err := plainDecider(newWorld(smallSize, fixedSeed), p)
		if err != nil {
			return err
		}
		ours, err := engineDecider(newWorld(usualSize, fixedSeed), p)
		if err != nil {
			return err
		}
		if err := s.raceDeciders(p.name, report.AtLeast(2), "plain", plain, "engine", ours); err != nil {
			return err
		}
	}
	return nil
}

// lastName numbers the names, so that none comes twice.
var lastName int

// timeDecider returns the µs of CPU that a decision on a new name takes, over one turn.
func (s *session) timeDecider(decide decider) (float64, error) {
	runtime.GC()
	first, before := lastName, rig.OwnCPU()
	for end := time.Now().Add(s.Turn); lastName%64 != 0 || time.Now().Before(end); {
		lastName++
		// Stepping by a prime visits the keys out of their order in memory.
		if allowed, err := decide(lastName*7919, "orders."+strconv.Itoa(lastName)); !allowed {
			return 0, errors.Join(errors.New("a name was refused"), err)
		}
	}
	return micros(rig.OwnCPU()-before) / float64(lastName-first), nil
}

// raceDeciders reports how many times the CPU of b that a takes.
func (s *session) raceDeciders(name string, target report.Target, aName string, a decider, bName string, b decider) error {
	var costs [2][]float64
	for range s.Rounds {
		for i, decide := range []decider{a, b} {
			cost, err := s.timeDecider(decide)
			if err != nil {
				return err
			}
			costs[i] = append(costs[i], cost)
		}
	}
	s.report.Add(report.Row{
		Name: name, Rounds: report.Ratios(costs[0], costs[1]), Target: target,
		Detail: fmt.Sprintf("%s %.2f µs | %s %.2f µs", aName, report.Median(costs[0]), bName, report.Median(costs[1])),
	})
	return nil
}

func (w *world) directory() (*identity.Directory, error) {
	contents := identity.Contents{Plans: []*identity.Plan{identity.UnlimitedPlan("pro")}}
	for _, t := range w.tenants {
		contents.Tenants = append(contents.Tenants, &identity.Tenant{Name: t.name, ID: t.id, Status: identity.Active, Plan: contents.Plans[0]})
	}
	for i, k := range w.keys {
		contents.Keys = append(contents.Keys, &identity.Key{Principal: identity.Principal{
			Kind: identity.KindKey, Name: k.name, Scopes: []string{"produce", "consume"}, Tenant: contents.Tenants[i%len(w.tenants)],
		}})
	}
	return identity.NewDirectory(contents)
}

func (w *world) state(p policy) (*engine.State, error) {
	files, err := w.policyFiles(p)
	if err != nil {
		return nil, err
	}
	revision, err := engine.Compile(files, engine.Options{})
	if err != nil {
		return nil, err
	}
	directory, err := w.directory()
	if err != nil {
		return nil, err
	}
	return engine.NewState(revision, directory), nil
}

func engineDecider(w *world, p policy) (decider, error) {
	state, err := w.state(p)
	if err != nil {
		return nil, err
	}
	principals := state.Directory.Principals()
	q := &engine.Question{Route: state.Revision.Route(input.Gateway, peerRoutes[1].route), ClientIP: netip.MustParseAddr("127.0.0.1")}
	decide := func(key int, queue string) (bool, error) {
		q.Time, q.Principal = time.Now(), principals[key%len(principals)]
		q.Objects = append(q.Objects[:0], engine.Object{Action: identity.Read, Kind: input.Queue, Name: queue})
		return state.Decide(q).Allow, nil
	}
	// The name is new, not the caller.
	for key := range principals {
		_, _ = decide(key, "warm")
	}
	return decide, nil
}

const plainModel = `
[request_definition]
r = sub, scope, obj, act
[policy_definition]
p = sub, scope, obj, act, eft
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow)) && !some(where (p.eft == deny))
[matchers]
m = (p.sub == "member" || g(r.sub, p.sub)) && fits(r.scope, p.scope) && fits(r.obj, p.obj) && fits(r.act, p.act)
`

// regoDecider asks the policy as one prepared query, with its input already parsed.
func regoDecider(w *world, files engine.Files) (decider, error) {
	options := []func(*rego.Rego){rego.Query("data.mqgate.decision.allow")}
	for name, text := range files {
		if strings.HasSuffix(name, ".rego") {
			options = append(options, rego.Module(name, text))
		}
	}
	query, err := rego.New(options...).PrepareForEval(context.Background())
	if err != nil {
		return nil, err
	}
	documents := make([]ast.Value, len(w.keys))
	for i, k := range w.keys {
		caller := k.forPeers()
		documents[i] = ast.MustInterfaceToValue(input.Document{
			Surface: input.Gateway, Route: peerRoutes[1].route, Principal: caller.Principal, Tenant: caller.Tenant,
			ClientIP: "127.0.0.1", Action: identity.Read, Resource: &input.Resource{Kind: input.Queue, Permitted: true},
		})
	}
	return func(key int, queue string) (bool, error) {
		document := documents[key%len(documents)].(ast.Object)
		document.Get(ast.InternedTerm("resource")).Value.(ast.Object).Insert(ast.InternedTerm("name"), ast.StringTerm(queue))
		results, err := query.Eval(context.Background(), rego.EvalParsedInput(document))
		return err == nil && results.Allowed(), err
	}, nil
}

func plainDecider(w *world, p policy) (decider, error) {
	files, err := w.policyFiles(p)
	if err != nil {
		return nil, err
	}
	askRego, err := regoDecider(w, files)
	if err != nil {
		return nil, err
	}
	m, err := model.NewModelFromString(plainModel)
	if err != nil {
		return nil, err
	}
	enforcer, err := casbin.NewEnforcer(m, stringadapter.NewAdapter(files["grants.csv"]))
	if err != nil {
		return nil, err
	}
	// Casbin's keyMatch would stop at the first star. The world's patterns have one at most.
	enforcer.AddFunction("fits", func(args ...any) (any, error) {
		text := args[0].(string)
		prefix, suffix, starred := strings.Cut(args[1].(string), "*")
		return text == prefix || starred && strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix), nil
	})
	return func(key int, queue string) (bool, error) {
		if allowed, err := askRego(key, queue); !allowed {
			return false, err
		}
		k := &w.keys[key%len(w.keys)]
		return enforcer.Enforce("key:"+k.name, "tenant:"+k.tenant.name, "queue:"+queue, "read")
	}, nil
}
