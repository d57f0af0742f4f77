package engine_test

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
	stringadapter "github.com/casbin/casbin/v2/persist/string-adapter"
	defaultrolemanager "github.com/casbin/casbin/v2/rbac/default-role-manager"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

// reference decides as the manual says, with plain calls to OPA and Casbin: the
// whole input, every grant line, and nothing remembered.
type reference struct {
	decision, exposed rego.PreparedEvalQuery
	enforcer          *casbin.Enforcer
	grantLines        []string
	callers           int
}

// The reference leaves roles to Casbin's own g(), and stars to a regular expression.
const referenceModel = `
[request_definition]
r = sub, scope, obj, act
[policy_definition]
p = sub, scope, obj, act, eft
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow)) && !some(where (p.eft == deny))
[matchers]
m = g(r.sub, p.sub) && fits(r.scope, p.scope) && fits(r.obj, p.obj) && fits(r.act, p.act)
`

func newReference(files engine.Files) *reference {
	prepare := func(query string) rego.PreparedEvalQuery {
		options := []func(*rego.Rego){rego.Query(query), rego.StrictBuiltinErrors(true)}
		for name, text := range files {
			if strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") {
				options = append(options, rego.Module(name, text))
			}
		}
		return must(rego.New(options...).PrepareForEval(context.Background()))
	}
	enforcer := must(casbin.NewEnforcer(must(model.NewModelFromString(referenceModel)), stringadapter.NewAdapter(files["grants.csv"])))
	enforcer.EnableAutoSave(false)
	enforcer.SetRoleManager(defaultrolemanager.NewRoleManagerImpl(math.MaxInt8))
	if err := enforcer.BuildRoleLinks(); err != nil {
		panic(err)
	}
	patterns := map[string]*regexp.Regexp{}
	enforcer.AddFunction("fits", func(args ...any) (any, error) {
		pattern := args[1].(string)
		if patterns[pattern] == nil {
			patterns[pattern] = regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		}
		return patterns[pattern].MatchString(args[0].(string)), nil
	})
	return &reference{
		decision: prepare("data.mqgate.decision"), exposed: prepare("data.mqgate.exposed"),
		enforcer: enforcer, grantLines: strings.Split(files["grants.csv"], "\n"),
	}
}

// outcome is what the engine and the reference must agree on.
type outcome struct {
	Allow   bool
	Refusal string
	Reasons []string
	Grant   string
}

func outcomeOf(d *engine.Decision) outcome {
	result := outcome{Allow: d.Allow, Refusal: d.Refusal}
	if d.Refusal != engine.PolicyError && d.Rule != "grants.csv" {
		result.Reasons = slices.Sorted(slices.Values(d.Reasons))
	}
	if i := slices.IndexFunc(d.Lines, func(line string) bool { return strings.HasPrefix(line, "grants.csv") }); i >= 0 {
		result.Grant = d.Lines[i]
	}
	return result
}

func (r *reference) isExposed(document input.Document, now time.Time) bool {
	results, err := r.exposed.Eval(context.Background(), rego.EvalInput(document), rego.EvalTime(now.Truncate(time.Second)))
	return err == nil && results.Allowed()
}

func (r *reference) decide(document input.Document, now time.Time) outcome {
	results, err := r.decision.Eval(context.Background(), rego.EvalInput(document), rego.EvalTime(now.Truncate(time.Second)))
	if err != nil || len(results) != 1 {
		return outcome{Refusal: engine.PolicyError}
	}
	verdict := results[0].Expressions[0].Value.(map[string]any)
	result := outcome{Allow: verdict["allow"].(bool), Reasons: slices.Sorted(slices.Values(texts(verdict["reasons"])))}
	if !result.Allow {
		result.Refusal = verdict["refusal"].(string)
	} else if document.Resource != nil {
		if result.Allow, result.Grant = r.enforce(document, texts(verdict["subjects"])); !result.Allow {
			result.Refusal, result.Reasons = verdict["if_ungranted"].(string), nil
		}
	}
	return result
}

func (r *reference) enforce(document input.Document, subjects []string) (allow bool, line string) {
	r.callers++
	caller := fmt.Sprint("caller ", r.callers)
	for _, subject := range subjects {
		if subject == "self" {
			subject = strings.TrimSuffix(string(document.Principal.Kind)+":"+document.Principal.Name, ":")
		}
		must(r.enforcer.AddGroupingPolicy(caller, subject))
	}
	scope := "vhost:" + document.Vhost
	if document.Surface == input.Gateway {
		scope = "tenant:" + document.Tenant.Name
	}
	allow, rule, err := r.enforcer.EnforceEx(caller, scope, string(document.Resource.Kind)+":"+document.Resource.Name, string(document.Action))
	if err != nil {
		panic(err)
	}
	if len(rule) > 0 {
		line = fmt.Sprint("grants.csv:", 1+slices.Index(r.grantLines, "p, "+strings.Join(rule, ", ")))
	}
	return allow, line
}

func texts(list any) []string {
	var all []string
	for _, item := range list.([]any) {
		all = append(all, fmt.Sprint(item))
	}
	return all
}
