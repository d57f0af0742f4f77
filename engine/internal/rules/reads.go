package rules

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mqgate/mqgate/engine/input"
)

// reads is everything beside the policy itself that an answer can depend on.
type reads struct {
	fields fieldSet
	clock  bool
}

// survey finds what a query reads by following its references through the
// compiled rules. Where it cannot tell, it counts more, never less.
type survey struct {
	compiler *ast.Compiler
	// surface, if set, leaves out the rules that are for another one.
	surface input.Surface
	// seen are the rules already counted, or to be left out.
	seen map[*ast.Rule]bool

	reads reads
	// usesWith is whether some rule evaluates another under a changed input or
	// data. Such a policy cannot be taken apart.
	usesWith bool
}

var clockRef = ast.NowNanos.Ref()

func newSurvey(compiler *ast.Compiler, surface input.Surface, without ...*ast.Rule) *survey {
	s := &survey{compiler: compiler, surface: surface, seen: map[*ast.Rule]bool{}}
	for _, rule := range without {
		s.seen[rule] = true
	}
	return s
}

// walk counts an AST node and every rule that it can reach.
func (s *survey) walk(node any) *survey {
	ast.NewGenericVisitor(func(x any) bool {
		switch x := x.(type) {
		case *ast.With:
			s.usesWith = true
		case ast.Ref:
			s.follow(x)
		}
		return false
	}).Walk(node)
	return s
}

func (s *survey) follow(ref ast.Ref) {
	switch {
	case ref.HasPrefix(ast.InputRootRef):
		s.reads.fields |= fieldsUnder(constantPath(ref)...)
	case ref.Equal(clockRef):
		s.reads.clock = true
	case ref.HasPrefix(ast.DefaultRootRef):
		for _, rule := range rulesAt(s.compiler, ref) {
			if !s.seen[rule] {
				s.seen[rule] = true
				s.count(rule)
			}
		}
	}
}

func (s *survey) count(rule *ast.Rule) {
	if s.surface != "" && forOtherSurface(rule, s.surface) {
		s.follow(surfaceRef)
		return
	}
	s.walk(rule)
}

func rulesAt(compiler *ast.Compiler, ref ast.Ref) []*ast.Rule {
	return compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
}

// constantPath returns the keys of a reference up to the first that is not a literal string.
func constantPath(ref ast.Ref) []string {
	var path []string
	for _, term := range ref[1:] {
		key, ok := term.Value.(ast.String)
		if !ok {
			break
		}
		path = append(path, string(key))
	}
	return path
}

var surfaceRef = ast.MustParseRef("input.surface")

// forOtherSurface reports whether a rule fails at its first expression,
// `input.surface == "other"`, and so reads nothing else.
func forOtherSurface(rule *ast.Rule, surface input.Surface) bool {
	if rule.Else != nil || len(rule.Body) == 0 {
		return false
	}
	first := rule.Body[0]
	ref, literal, ok := comparison(first)
	return ok && first.IsEquality() && !first.Negated && len(first.With) == 0 &&
		ref.Equal(surfaceRef) && literal != string(surface)
}

// comparison takes apart an expression that tests a reference for being equal,
// or not, to a literal string.
func comparison(expr *ast.Expr) (ref ast.Ref, literal string, ok bool) {
	if !expr.IsCall() || len(expr.Operands()) != 2 {
		return nil, "", false
	}
	switch expr.Operator().String() {
	case ast.Equality.Name, ast.Equal.Name, ast.NotEqual.Name:
	default:
		return nil, "", false
	}
	for i := range 2 {
		ref, isRef := expr.Operand(i).Value.(ast.Ref)
		literal, isString := expr.Operand(1 - i).Value.(ast.String)
		if isRef && isString {
			return ref, string(literal), true
		}
	}
	return nil, "", false
}
