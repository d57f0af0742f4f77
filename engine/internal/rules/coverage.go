package rules

import (
	"context"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
)

// FileCoverage is how much of a file the Rego tests ran.
type FileCoverage struct {
	File    string `json:"file"`
	Lines   int    `json:"lines"`
	Covered int    `json:"covered"`
	// Missed are the numbers of the lines with something that no test ran.
	Missed []int `json:"missed"`
}

// Cover is [Test], and also measures each file that is not itself a test.
func Cover(ctx context.Context, src Source) ([]TestResult, []FileCoverage, error) {
	tracer := cover.New()
	results, err := runTests(ctx, src, tracer)
	if err != nil {
		return nil, nil, err
	}
	modules, _, err := src.parse()
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(modules, func(name string, _ *ast.Module) bool { return isTestFile(name) })
	report, files := tracer.Report(modules), []FileCoverage{}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		missed := rowsOf(report.Files[name].NotCovered)
		covered := slices.DeleteFunc(rowsOf(report.Files[name].Covered), func(row int) bool { return slices.Contains(missed, row) })
		files = append(files, FileCoverage{name, len(covered) + len(missed), len(covered), missed})
	}
	return results, files, nil
}

func rowsOf(ranges []cover.Range) []int {
	rows := []int{}
	for _, r := range ranges {
		for row := r.Start.Row; row <= r.End.Row; row++ {
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}
