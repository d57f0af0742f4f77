// Package draft tries a policy that somebody typed, in a child process. Within
// one call of a built-in, Rego can allocate gigabytes or run for minutes, and
// only the operating system can stop that without harm to the server.
package draft

import (
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server/dryrun"
)

// Job is all that the child is told. It holds no secret.
type Job struct {
	Files engine.Files
	// Live is what the draft is compared with. The child finds it in the log's archive.
	Live      audit.Basis
	AuditDir  string
	Listeners dryrun.Listeners
	// Question may be nil.
	Question *Question
	// The newest decisions from Since on and up to Through are replayed.
	Since   time.Time
	Through audit.ID
}

// Question is a request, with the broker's lists if they are known.
type Question struct {
	Request analysis.Request
	Rows    map[string][]engine.Row
}

// NewQuestion takes catalogs by what their rows are.
func NewQuestion(request analysis.Request, catalogs map[string]*engine.Catalog) *Question {
	q := &Question{Request: request, Rows: map[string][]engine.Row{}}
	for of, catalog := range catalogs {
		q.Rows[of] = catalog.Rows(of)
	}
	return q
}

func (q *Question) known() *analysis.Known {
	known := &analysis.Known{Catalogs: map[string]*engine.Catalog{}, Current: len(q.Rows) > 0}
	for of, rows := range q.Rows {
		known.Catalogs[of] = engine.NewCatalog(map[string][]engine.Row{of: rows})
	}
	return known
}

// Result is as far as a job came.
type Result struct {
	// Fault is what is wrong with the draft.
	Fault       string
	Explanation *analysis.Explanation
	Replay      *Replay
	// Tested is whether the policy's Rego tests ran, and Failures what they said against the draft.
	Tested   bool
	Failures string
}

// Replay is what the draft would change in recent traffic.
type Replay struct {
	Records, Flipped int
	// Since is the time of the oldest record, and Cut whether older ones were left out.
	Since time.Time
	Cut   bool
	Flips []Flip
	Gaps  []string
}

// Flip is an [analysis.FlipGroup] with the commonest of what it counts.
type Flip struct {
	Effect                      analysis.Effect
	Count                       int
	Reasons, Lines              []string
	Principals, Routes, Objects []audit.Count
	Examples                    []audit.ID
}
