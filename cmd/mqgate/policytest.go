package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
)

type policyTestCommand struct {
	Dir         string  `arg:"" optional:"" help:"The policy folder (default: the configured one)."`
	MinCoverage float64 `placeholder:"PERCENT" help:"Fail if the Rego tests reach less of the policy's lines."`
	jsonFlag
}

func (*policyTestCommand) Help() string {
	return `Runs the policy's Rego tests and measures which lines they reach. It then puts each case of cases.yaml in the policy folder through routing, Rego and grants, with the configured users and keys:

    cases:
      - as: user:bob
        request: GET /api/queues/prod/payroll.eu
        expect: deny

The exit code is 1 if a test or a case fails.`
}

type testReport struct {
	OK       bool                  `json:"ok"`
	Revision string                `json:"revision"`
	Tests    int                   `json:"tests"`
	Skipped  int                   `json:"skipped"`
	Cases    int                   `json:"cases"`
	Failures []problem             `json:"failures"`
	Coverage float64               `json:"coverage"`
	Files    []engine.FileCoverage `json:"files"`
}

func (c *policyTestCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	revision, err := compileFolder(settings, c.Dir)
	if err != nil {
		return err
	}
	report := testReport{Revision: revision.ID()}
	var failures []error
	if report.Cases, failures, err = runCases(settings, revision, cmp.Or(c.Dir, settings.PolicyDir)); err != nil {
		return err
	}
	tests, files, err := revision.Cover(ctx)
	if err != nil {
		return err
	}
	for _, test := range tests {
		if report.Tests++; test.Skipped {
			report.Skipped++
		} else if test.Err != nil {
			failures = append(failures, test.Position.Errorf("%s fails: %w", test.Name, test.Err))
		}
	}
	covered, lines := 0, 0
	for _, file := range files {
		covered, lines = covered+file.Covered, lines+file.Lines
	}
	if report.Files, report.Coverage = files, percent(covered, lines); report.Coverage < c.MinCoverage {
		failures = append(failures, fmt.Errorf("the coverage is %v%%, below %v%%", report.Coverage, c.MinCoverage))
	}
	if report.OK, report.Failures = len(failures) == 0, problems(failures...); c.JSON {
		err = call.stdout.JSON(report)
	} else {
		err = report.print(call.stdout)
	}
	return cmp.Or(err, findingIf(!report.OK))
}

// runCases checks the cases in a policy's folder, which is "" if it has none.
func runCases(settings *config.Config, revision *engine.Revision, dir string) (count int, failures []error, err error) {
	if dir == "" {
		return 0, nil, nil
	}
	cases, err := analysis.ReadCases(os.DirFS(dir))
	if err != nil || len(cases) == 0 {
		return 0, nil, err
	}
	policy, err := withDirectory(settings, revision)
	if err != nil {
		return 0, nil, err
	}
	for _, c := range cases {
		if err := policy.Check(c); err != nil {
			failures = append(failures, c.Position.Errorf("%s: %w", c.Title(), err))
		}
	}
	return len(cases), failures, nil
}

// requireCases is runCases for a command to which a failing case is an error.
func requireCases(settings *config.Config, revision *engine.Revision, dir string) (int, error) {
	count, failures, err := runCases(settings, revision, dir)
	return count, errors.Join(append(failures, err)...)
}

// percent rounds down, so that only all is 100.
func percent(part, whole int) float64 {
	if whole == 0 {
		return 100
	}
	return float64(1000*part/whole) / 10
}

func (r *testReport) print(out *output.Stream) error {
	ran := fmt.Sprintf("%s and %s", output.Count(r.Tests-r.Skipped, "Rego test"), output.Count(r.Cases, "case"))
	if r.Skipped > 0 {
		ran += fmt.Sprintf(" (%d skipped)", r.Skipped)
	}
	if r.OK {
		out.Printf("%s  %s pass.\n", out.Paint(output.Good, "ok"), ran)
	} else {
		out.Printf("%s  %s in %s.\n\n", out.Paint(output.Bad, "FAIL"), output.Count(len(r.Failures), "failure"), ran)
	}
	for _, failure := range r.Failures {
		if failure.File != "" {
			out.Printf("%s: ", out.Paint(output.Strong, source.Position{File: failure.File, Line: failure.Line}.String()))
		}
		out.Printf("%s\n", output.Safe(failure.Message))
	}
	out.Printf("\nThe Rego tests reach %v%% of the policy's lines.\n\n", r.Coverage)
	table := out.Table("FILE", "COVERED", "LINES NOT REACHED").AlignRight(1)
	for _, file := range r.Files {
		table.Row(file.File, fmt.Sprintf("%.1f%%", percent(file.Covered, file.Lines)), lineRanges(file.Missed))
	}
	return table.Flush()
}

// lineRanges writes ascending numbers as "3-5, 9".
func lineRanges(lines []int) string {
	var ranges []string
	for len(lines) > 0 {
		text, last := strconv.Itoa(lines[0]), 0
		for last+1 < len(lines) && lines[last+1] == lines[last]+1 {
			last++
		}
		if last > 0 {
			text += "-" + strconv.Itoa(lines[last])
		}
		ranges, lines = append(ranges, text), lines[last+1:]
	}
	return strings.Join(ranges, ", ")
}
