package rules

import "github.com/open-policy-agent/opa/v1/ast"

// The packages whose shipped rules compare the vhost with the caller's permission entries.
var (
	callerPackage     = ast.MustParseRef("data.mqgate.caller")
	managementPackage = ast.MustParseRef("data.mqgate.management")
)

// OwnRulesReadVhost reports whether a rule outside those two packages may read the vhost.
func (p *Policy) OwnRulesReadVhost() (reads bool) {
	for name, module := range p.compiler.Modules {
		if path := module.Package.Path; isTestFile(name) || path.Equal(callerPackage) || path.Equal(managementPackage) {
			continue
		}
		ast.WalkRefs(module, func(ref ast.Ref) bool {
			reads = reads || ref.HasPrefix(ast.InputRootRef) && vhostRef.HasPrefix(ref.GroundPrefix())
			return false
		})
	}
	return reads
}
