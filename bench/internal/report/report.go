// Package report prints each measured ratio beside its target.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

// Target is the bound that a figure should keep. The zero Target is none.
type Target struct {
	bound  float64
	atMost bool
}

// AtMost is the target of a cost.
func AtMost(bound float64) Target { return Target{bound, true} }

// AtLeast is the target of an advantage.
func AtLeast(bound float64) Target { return Target{bound, false} }

// Row is one figure.
type Row struct {
	Name string
	// Rounds has the figure of each round. The median counts, unless there is
	// an Overall, for work that comes in bursts which a median would leave out.
	Rounds  []float64
	Overall float64
	// Unit follows the figure, and is "x" if left out.
	Unit   string
	Target Target
	// Detail has the measurements behind the figure.
	Detail string
}

// Report prints rows as they come.
type Report struct {
	Out         io.Writer
	met, missed int
}

// Section starts a group of rows.
func (r *Report) Section(format string, args ...any) {
	fmt.Fprintf(r.Out, "\n"+format+"\n", args...)
}

// Add prints a row.
func (r *Report) Add(row Row) {
	figure, sign, verdict := cmp.Or(row.Overall, Median(row.Rounds)), ">=", "met"
	if row.Target.atMost {
		sign = "<="
	}
	goal := fmt.Sprintf("%s %-5g", sign, row.Target.bound)
	switch {
	case row.Target == Target{}:
		goal, verdict = "", ""
	case figure == row.Target.bound || figure < row.Target.bound == row.Target.atMost:
		r.met++
	default:
		r.missed, verdict = r.missed+1, "MISSED"
	}
	if row.Unit == "" {
		row.Unit = "x"
	}
	spread := ""
	if len(row.Rounds) > 1 {
		spread = fmt.Sprintf("(%.2f to %.2f)", slices.Min(row.Rounds), slices.Max(row.Rounds))
	}
	fmt.Fprintf(r.Out, "  %-44s %7.2f%-4s %-20s %-8s %-6s  %s\n", row.Name, figure, row.Unit, spread, goal, verdict, row.Detail)
}

// Close prints how many targets were met.
func (r *Report) Close() { fmt.Fprintf(r.Out, "\n%d targets met, %d missed\n", r.met, r.missed) }

// Median returns the middle of some figures.
func Median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Ratios divides round by round.
func Ratios(numerators, denominators []float64) []float64 {
	ratios := make([]float64, len(numerators))
	for i := range ratios {
		ratios[i] = numerators[i] / denominators[i]
	}
	return ratios
}
