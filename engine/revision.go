package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/memo"
	"github.com/mqgate/mqgate/engine/internal/rules"
)

// Options are the settings that are part of a revision.
type Options struct {
	// WithoutGrants turns the Casbin layer off.
	WithoutGrants bool `json:"without_grants,omitempty"`
}

// Revision is Rego, route tables, model and grants together. It never changes,
// and what it remembers dies with it.
type Revision struct {
	id      string
	files   Files
	options Options
	tests   []TestResult

	tables map[input.Surface]*routeTable
	rules  *rules.Policy
	// grants is nil when that layer is off.
	grants    *grants.Grants
	decisions *memo.Table[*Decision]
}

// TestResult is how one Rego test went.
type TestResult = rules.TestResult

// Load makes a revision that is fit to go live: it compiles strictly, and its
// own Rego tests pass. Each fault in the error is a [source.Error].
func Load(ctx context.Context, files Files, options Options) (*Revision, error) {
	var tests []TestResult
	var testErr error
	var testing sync.WaitGroup
	testing.Go(func() { tests, testErr = rules.Test(ctx, files.rego()) })
	revision, err := Compile(files, options)
	if testing.Wait(); err != nil {
		return nil, err
	}
	faults := []error{testErr}
	for _, test := range tests {
		if test.Err != nil {
			faults = append(faults, test.Position.Errorf("%s fails: %w", test.Name, test.Err))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	revision.tests = tests
	return revision, nil
}

// Compile is [Load] without the tests, for a revision that will not go live.
func Compile(files Files, options Options) (*Revision, error) {
	r := &Revision{id: files.RevisionID(options), files: files, options: options, decisions: memo.New[*Decision](1 << 18)}
	var rulesErr, tablesErr, grantsErr error
	r.rules, rulesErr = rules.Compile(files.rego())
	r.tables, tablesErr = readRouteTables(files)
	if !options.WithoutGrants {
		r.grants, grantsErr = loadGrants(files)
	}
	if err := errors.Join(rulesErr, tablesErr, grantsErr); err != nil {
		return nil, err
	}
	return r, nil
}

func loadGrants(files Files) (*grants.Grants, error) {
	for _, name := range []string{grants.ModelFile, grants.File} {
		if _, found := files[name]; !found {
			return nil, source.Position{File: name}.Errorf("the file is missing; to do without grants, set grants = false")
		}
	}
	return grants.Load(files[grants.ModelFile], files[grants.File], files.mentions)
}

// ID names the revision by its hash.
func (r *Revision) ID() string { return r.id }

// Files returns the revision's source, which the caller must not change.
func (r *Revision) Files() Files { return r.files }

// Options returns what the revision was loaded with.
func (r *Revision) Options() Options { return r.options }

// Tests returns the results of the Rego tests that [Load] ran.
func (r *Revision) Tests() []TestResult { return r.tests }

// ReadsAddress reports whether a surface's decisions can depend on the client's address.
func (r *Revision) ReadsAddress(surface input.Surface) bool { return r.rules.ReadsAddress(surface) }

// ReadsClock reports whether a surface's decisions can depend on the time.
func (r *Revision) ReadsClock(surface input.Surface) bool { return r.rules.ReadsClock(surface) }

// Stats are counts since a revision was loaded.
type Stats struct {
	GrantLines int
	// RegoEvaluations and CasbinEvaluations are the answers that no cache had.
	RegoEvaluations, CasbinEvaluations uint64
}

// Stats returns the revision's counts.
func (r *Revision) Stats() Stats {
	stats := Stats{RegoEvaluations: r.rules.Evaluations()}
	if r.grants != nil {
		stats.GrantLines, stats.CasbinEvaluations = r.grants.Len(), r.grants.Evaluations()
	}
	return stats
}

const revisionFormat = 1

type archivedRevision struct {
	Format  int     `json:"format"`
	Options Options `json:"options"`
	Files   Files   `json:"files"`
}

// Archive encodes the revision for [OpenRevision].
func (r *Revision) Archive() ([]byte, error) {
	return json.Marshal(archivedRevision{revisionFormat, r.options, r.files})
}

// OpenRevision compiles an archived revision.
func OpenRevision(archive []byte) (*Revision, error) {
	var stored archivedRevision
	if err := json.Unmarshal(archive, &stored); err != nil {
		return nil, fmt.Errorf("archived revision: %w", err)
	}
	if stored.Format != revisionFormat {
		return nil, fmt.Errorf("archived revision has format %d; this release reads %d", stored.Format, revisionFormat)
	}
	return Compile(stored.Files, stored.Options)
}
