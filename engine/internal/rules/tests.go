package rules

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mqgate/mqgate/domain/source"
)

// TestResult is how one Rego test went.
type TestResult struct {
	Name     string
	Position source.Position
	Skipped  bool
	// Err is nil for a test that passed.
	Err error
}

// Test runs a policy's Rego tests, and returns their results in the order of the files.
func Test(ctx context.Context, src Source) ([]TestResult, error) { return runTests(ctx, src, nil) }

func runTests(ctx context.Context, src Source, coverage topdown.QueryTracer) ([]TestResult, error) {
	modules, data, err := src.parse()
	if err != nil {
		return nil, err
	}
	compiler, err := newCompiler()
	if err != nil {
		return nil, err
	}
	store := newStore(data)
	txn, err := store.NewTransaction(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Abort(ctx, txn)

	runner := tester.NewRunner().SetCompiler(compiler).SetStore(store).SetModules(modules).RaiseBuiltinErrors(true)
	finished, err := runner.SetCoverageQueryTracer(coverage).RunTests(ctx, txn)
	if err != nil {
		return nil, positionedIn("policy", err)
	}
	var results []TestResult
	for test := range finished {
		result := TestResult{Name: test.Name, Position: positionOf(test.Location), Skipped: test.Skip, Err: test.Error}
		if test.Fail && result.Err == nil {
			result.Err = errors.New("its body does not hold")
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b TestResult) int {
		return cmp.Or(strings.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line)
	})
	return results, ctx.Err()
}

func isTestFile(name string) bool { return strings.HasSuffix(name, "_test.rego") }
