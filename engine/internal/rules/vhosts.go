package rules

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mqgate/mqgate/policies"
)

// OwnRulesReadVhost reports whether a rule may read the vhost that is not, word for word, a
// shipped one. Those only compare it with "" and with the caller's permission entries.
func (p *Policy) OwnRulesReadVhost() bool {
	shipped := shippedRules("caller.rego", "management.rego")
	return slices.ContainsFunc(p.readersOf(vhostRef), func(rule *ast.Rule) bool { return !shipped[wordsOf(rule)] })
}

// readersOf returns the rules that refer to a field of the input, or to all of it.
func (p *Policy) readersOf(field ast.Ref) (readers []*ast.Rule) {
	for name, module := range p.compiler.Modules {
		if isTestFile(name) {
			continue
		}
		for _, rule := range module.Rules {
			reads := false
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				reads = reads || ref.HasPrefix(ast.InputRootRef) && field.HasPrefix(ref.GroundPrefix())
				return false
			})
			if reads {
				readers = append(readers, rule)
			}
		}
	}
	return readers
}

func shippedRules(files ...string) map[string]bool {
	shipped := map[string]bool{}
	for _, name := range files {
		text, _ := fs.ReadFile(policies.Files, name) // Without the file, no rule counts as shipped.
		if module, err := ast.ParseModule(name, string(text)); err == nil && module != nil {
			for _, rule := range module.Rules {
				shipped[wordsOf(rule)] = true
			}
		}
	}
	return shipped
}

// wordsOf is a rule's text, whatever its indentation and line ends.
func wordsOf(rule *ast.Rule) string {
	return strings.Join(strings.Fields(string(rule.Location.Text)), " ")
}
