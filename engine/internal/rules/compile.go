package rules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/policies"
)

// Source is the Rego and the data of a policy, each by its path in the folder.
type Source struct {
	Modules map[string][]byte
	Data    map[string][]byte
}

// Compile checks a policy strictly and prepares it. It does not run its tests.
func Compile(src Source) (*Policy, error) {
	modules, data, err := src.parse()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkDenyRules(modules), checkLiterals(modules)); err != nil {
		return nil, err
	}
	p := &Policy{store: newStore(data)}
	if p.txn, err = p.store.NewTransaction(context.Background()); err != nil {
		return nil, err
	}
	if p.compiler, err = newCompiler(); err != nil {
		return nil, err
	}
	p.compiler.WithPathConflictsCheck(storage.NonEmpty(context.Background(), p.store, p.txn))
	if p.compiler.Compile(modules); p.compiler.Failed() {
		return nil, positioned(p.compiler.Errors)
	}
	if err := checkWiring(p.compiler, data); err != nil {
		return nil, err
	}

	p.management, p.gateway = p.newPlan(input.Management), p.newPlan(input.Gateway)
	p.wire, p.admin = p.newPlan(input.Wire), p.newPlan(input.Admin)
	p.digestLists = memo.New[[][digestBytes]byte](1 << 10)
	p.exposures = memo.New[bool](1 << 12)
	p.outright = memo.New[bool](1 << 12)
	p.verdicts = memo.New[*Verdict](1 << 16)
	p.objections = memo.New[[]objection](1 << 18)
	return p, p.readRoleScopes()
}

func (src Source) parse() (map[string]*ast.Module, map[string]any, error) {
	modules := make(map[string]*ast.Module, len(src.Modules))
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(src.Modules)) {
		module, err := ast.ParseModuleWithOpts(name, string(src.Modules[name]), ast.ParserOptions{ProcessAnnotation: true})
		if err != nil {
			faults = append(faults, positionedIn(name, err))
		}
		modules[name] = module
	}
	data, err := parseData(src.Data)
	return modules, data, errors.Join(append(faults, err)...)
}

func newStore(data map[string]any) storage.Store {
	return inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true))
}

// unrepeatable are the built-ins that read the clock or the network although
// OPA does not mark them as nondeterministic.
var unrepeatable = []*ast.Builtin{
	ast.JWTDecodeVerify,
	ast.CryptoX509ParseAndVerifyCertificates,
	ast.CryptoX509ParseAndVerifyCertificatesWithOptions,
	ast.JSONMatchSchema,
	ast.JSONSchemaVerify,
}

func newCompiler() (*ast.Compiler, error) {
	var schema any
	if err := util.Unmarshal(policies.InputSchema, &schema); err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)

	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	refused := map[string]struct{}{}
	for _, builtin := range capabilities.Builtins {
		// The clock is recorded with each decision, so it can be replayed.
		if builtin.Nondeterministic && builtin.Name != ast.NowNanos.Name {
			refused[builtin.Name] = struct{}{}
		}
	}
	for _, builtin := range unrepeatable {
		refused[builtin.Name] = struct{}{}
	}
	compiler := ast.NewCompiler().WithStrict(true).WithSchemas(schemas).WithCapabilities(capabilities)
	return compiler.WithUnsafeBuiltins(refused), nil //nolint:staticcheck // Left out of the capabilities, they would be reported as undefined.
}

var roleScopesRef = ast.MustParseRef("data.mqgate.caller.role_scopes")

func (p *Policy) readRoleScopes() error {
	defined := p.compiler.GetRules(roleScopesRef)
	if len(defined) == 0 {
		return nil
	}
	at := positionOf(defined[0].Location)
	if newSurvey(p.compiler, "").walk(roleScopesRef).reads != (reads{}) {
		return at.Errorf("role_scopes must not depend on the input or the time")
	}
	run := p.evaluate(0, &Facts{})
	defer run.end()
	values, err := results(run.query(binding(ast.NewTerm(roleScopesRef))))
	if err != nil {
		return at.Errorf("role_scopes: %w", err)
	}
	if len(values) != 1 || decodeJSON(values[0], &p.roleScopes) != nil {
		return at.Errorf("role_scopes must map each role to a list of scopes")
	}
	return nil
}

// positionedIn gives any error about a file a position.
func positionedIn(file string, err error) error {
	if faults, ok := errors.AsType[ast.Errors](err); ok {
		return positioned(faults)
	}
	if fault, ok := errors.AsType[*ast.Error](err); ok {
		return positioned(ast.Errors{fault})
	}
	return source.Position{File: file}.Errorf("%w", err)
}

func positioned(faults ast.Errors) error {
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = positionOf(fault.Location).Errorf("%s", describe(fault))
	}
	return errors.Join(errs...)
}

// describe words OPA's error with the way to fix it, where that is known.
func describe(fault *ast.Error) string {
	if detail, ok := fault.Details.(*ast.RefErrInvalidDetail); ok && len(detail.OneOf) > 0 {
		return fmt.Sprintf("%s: want one of %v", fault.Message, detail.OneOf)
	}
	switch {
	case strings.Contains(fault.Message, "keyword is required"):
		return fault.Message + ": since Rego 1.0, write `deny contains \"reason\" if { ... }`"
	case strings.HasPrefix(fault.Message, "unsafe built-in"):
		return fault.Message + ": it could answer differently when the decision is replayed"
	}
	return fault.Message
}
