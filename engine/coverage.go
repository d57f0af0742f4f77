package engine

import (
	"context"

	"github.com/mqgate/mqgate/engine/internal/rules"
)

// FileCoverage is how much of a file the Rego tests ran.
type FileCoverage = rules.FileCoverage

// Cover runs the revision's Rego tests, and measures what they reach.
func (r *Revision) Cover(ctx context.Context) ([]TestResult, []FileCoverage, error) {
	return rules.Cover(ctx, r.files.rego())
}
