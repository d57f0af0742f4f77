package rules

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/policies"
)

// The checks here refuse valid Rego that would silently never refuse anything.

var customPackage = denyRef[:len(denyRef)-1]

// checkDenyRules refuses the ways to write deny that give no set of reasons.
func checkDenyRules(modules map[string]*ast.Module) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		for _, rule := range modules[name].Rules {
			isSet := rule.Head.RuleKind() == ast.MultiValue && len(rule.Head.Ref()) == 1
			if rule.Module.Package.Path.Equal(customPackage) && ruleName(rule) == "deny" && !isSet {
				faults = append(faults, positionOf(rule.Location).Errorf("deny must be a set of reasons: write `deny contains \"reason\" if { ... }`"))
			}
		}
	}
	return errors.Join(faults...)
}

// checkWiring makes sure that what a team wrote is what the decision reads.
func checkWiring(compiler *ast.Compiler, data map[string]any) error {
	for _, entry := range []ast.Ref{decisionRef, exposedRef} {
		if len(compiler.GetRules(entry)) == 0 {
			return source.Position{File: "decision.rego"}.Errorf(
				"no rule defines %s: the folder must hold a whole policy, as `mqgate init` writes it", entry)
		}
	}
	consulted := newSurvey(compiler, "").walk(decisionRef).walk(exposedRef).seen
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, rule := range compiler.Modules[name].Rules {
			faults = append(faults, checkRule(rule, consulted[rule]))
			if consulted[rule] {
				faults = append(faults, checkReferences(compiler, data, rule))
			}
		}
	}
	return errors.Join(faults...)
}

func checkRule(rule *ast.Rule, consulted bool) error {
	at := positionOf(rule.Location)
	pkg, name := rule.Module.Package.Path, ruleName(rule)
	custom := pkg.Equal(customPackage)
	switch {
	case consulted:
		return nil
	case custom && name == "deny":
		return at.Errorf("this rule is never consulted: the decision no longer reads %s", denyRef)
	case name == "deny":
		return at.Errorf("deny in %s is never consulted: custom rules belong in `package mqgate.custom`", pkg)
	case custom && (name == "allow" || rule.Head.RuleKind() == ast.MultiValue && !isTestFile(at.File)):
		return at.Errorf("%s is never consulted: a custom rule refuses with `deny contains \"reason\" if { ... }`", name)
	}
	return nil
}

// checkReferences finds references to rules and data that do not exist.
func checkReferences(compiler *ast.Compiler, data map[string]any, rule *ast.Rule) error {
	var faults []error
	ast.WalkRefs(rule, func(ref ast.Ref) bool {
		if !ref.HasPrefix(ast.DefaultRootRef) || ref.HasPrefix(denyRef) || len(rulesAt(compiler, ref)) > 0 {
			return false
		}
		if path := constantPath(ref); len(path) > 0 && !inData(data, path) {
			faults = append(faults, positionOf(rule.Location).Errorf(
				"%s is not defined by any rule, nor by a data.json or data.yaml", ref.ConstantPrefix()))
		}
		return false
	})
	return errors.Join(faults...)
}

func inData(data map[string]any, path []string) bool {
	value, found := data[path[0]]
	if !found || len(path) == 1 {
		return found
	}
	object, isObject := value.(map[string]any)
	return isObject && inData(object, path[1:])
}

type schemaNode struct {
	Enum       []string              `json:"enum"`
	Properties map[string]schemaNode `json:"properties"`
}

// checkLiterals finds comparisons such as `input.action == "reed"`, which OPA's
// type checker lets pass.
func checkLiterals(modules map[string]*ast.Module) error {
	var schema schemaNode
	if err := json.Unmarshal(policies.InputSchema, &schema); err != nil {
		return err
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		ast.WalkExprs(modules[name], func(expr *ast.Expr) bool {
			ref, literals := testedAgainst(expr)
			if len(literals) == 0 || !ref.HasPrefix(ast.InputRootRef) {
				return false
			}
			node := schema
			for _, key := range constantPath(ref) {
				node = node.Properties[key]
			}
			for _, literal := range literals {
				if node.Enum != nil && !slices.Contains(node.Enum, literal) {
					faults = append(faults, positionOf(expr.Location).Errorf("%s is never %q: want one of %q", ref, literal, node.Enum))
				}
			}
			return false
		})
	}
	return errors.Join(faults...)
}

// testedAgainst returns the reference and the strings of `ref == "a"` or `ref in {"a", "b"}`.
func testedAgainst(expr *ast.Expr) (ref ast.Ref, literals []string) {
	if ref, literal, ok := comparison(expr); ok {
		return ref, []string{literal}
	}
	if !expr.IsCall() || !expr.Operator().Equal(ast.Member.Ref()) {
		return nil, nil
	}
	ref, isRef := expr.Operand(0).Value.(ast.Ref)
	if collection, ok := expr.Operand(1).Value.(interface{ Foreach(func(*ast.Term)) }); ok && isRef {
		collection.Foreach(func(member *ast.Term) {
			if literal, ok := member.Value.(ast.String); ok {
				literals = append(literals, string(literal))
			}
		})
	}
	return ref, literals
}
