package rules

import (
	"cmp"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

var (
	nameRef  = ast.MustParseRef("input.resource.name")
	vhostRef = ast.MustParseRef("input.vhost")
)

// SpelledNames returns examples of the object names that the rules look for.
func (p *Policy) SpelledNames() []string { return p.spelled(nameRef) }

// SpelledVhosts returns examples of the vhosts that the rules look for.
func (p *Policy) SpelledVhosts() []string { return p.spelled(vhostRef) }

// exampleForms turn the operand of a built-in into a name that passes it.
var exampleForms = map[string]string{
	ast.StartsWith.Name: "_*", ast.AnyPrefixMatch.Name: "_*",
	ast.EndsWith.Name: "*_", ast.AnySuffixMatch.Name: "*_",
	ast.Contains.Name: "*_*",

	ast.Equality.Name: "_", ast.Equal.Name: "_", ast.NotEqual.Name: "_", ast.Member.Name: "_", ast.GlobMatch.Name: "_",
}

// spelled finds the literals that a field of the input is compared with. It is
// a search for good examples, and may miss some.
func (p *Policy) spelled(field ast.Ref) (examples []string) {
	for name, module := range p.compiler.Modules {
		if isTestFile(name) {
			continue
		}
		ast.WalkRules(module, func(rule *ast.Rule) bool {
			search := spelling{policy: p, field: field, holders: ast.NewVarSet(), literals: map[ast.Var][]string{}}
			ast.WalkExprs(rule.Body, search.visit)
			examples = append(examples, search.examples...)
			return false
		})
	}
	return examples
}

// spelling follows a field, and the literals beside it, through one rule's variables.
type spelling struct {
	policy   *Policy
	field    ast.Ref
	holders  ast.VarSet
	literals map[ast.Var][]string
	examples []string
}

func (s *spelling) visit(expr *ast.Expr) bool {
	if !expr.IsCall() {
		return false
	}
	var literals []string
	variables, touches := ast.NewVarSet(), false
	for _, operand := range expr.Operands() {
		literals = append(literals, s.literalsIn(operand, true)...)
		ast.WalkRefs(operand, func(ref ast.Ref) bool { touches = touches || ref.Equal(s.field); return false })
		if variable, ok := operand.Value.(ast.Var); ok {
			variables.Add(variable)
			touches = touches || s.holders.Contains(variable)
		}
	}
	form := exampleForms[expr.Operator().String()]
	for variable := range variables {
		if !touches {
			s.literals[variable] = literals
		} else if s.literals[variable] == nil {
			s.holders.Add(variable)
		}
	}
	for _, literal := range literals {
		if touches && form != "" && literal != "" {
			s.examples = append(s.examples, strings.Replace(form, "_", literal, 1))
		}
	}
	return false
}

// literalsIn returns the strings in a term, with those of the constants that it names if follow is set.
func (s *spelling) literalsIn(term *ast.Term, follow bool) (literals []string) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case ast.String:
			literals = append(literals, string(node))
		case ast.Var:
			literals = append(literals, s.literals[node]...)
		case ast.Ref:
			if head, ok := node[0].Value.(ast.Var); ok {
				literals = append(literals, s.literals[head]...)
			}
			if follow && node.HasPrefix(ast.DefaultRootRef) {
				for _, constant := range rulesAt(s.policy.compiler, node) {
					literals = append(literals, s.literalsIn(cmp.Or(constant.Head.Value, constant.Head.Key), false)...)
				}
			}
			return true
		}
		return false
	}).Walk(term)
	return literals
}
