package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
)

type decisionPage struct {
	Record *audit.Record
	Input  []sourceLine
	// Answer is nil if the decision cannot be explained.
	Answer *answer
	// Later are the record's outcomes and shadow verdicts, and LaterCut whether some may be missing.
	Later    []*audit.Record
	LaterCut bool

	Playground, WhoCan string
}

// answer is an explanation with the source that it points to.
type answer struct {
	*analysis.Explanation
	Excerpts []excerpt
	// Source is the revision that links to lines lead to. A draft has none.
	Source string
}

const maxObjects = 100

func newAnswer(e *analysis.Explanation, files engine.Files, source string) *answer {
	if len(e.Objects) > maxObjects {
		e.Notes = append(e.Notes, fmt.Sprintf("Of %d objects, %d are shown, the refused ones first.", len(e.Objects), maxObjects))
		refused := slices.DeleteFunc(slices.Clone(e.Objects), func(o analysis.ObjectVerdict) bool { return o.Allow })
		e.Objects = append(refused, slices.DeleteFunc(e.Objects, func(o analysis.ObjectVerdict) bool { return !o.Allow })...)[:maxObjects]
	}
	positions := make([]string, len(e.Source))
	for i, quote := range e.Source {
		positions[i] = quote.At
	}
	return &answer{e, excerptsOf(files, positions), source}
}

func (c *console) decision(ctx context.Context, r *request) (*view, error) {
	id, err := recordID(r.Param("id"))
	if err != nil {
		return nil, err
	}
	record, err := c.Logs.Find(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !record.Of.IsZero():
		return &view{redirect: link("decisions/" + record.Of.String())}, nil
	case record.Type != audit.TypeDecision:
		return nil, &problem{fasthttp.StatusNotFound, fmt.Sprintf("record %s is of the type %s, not a decision", id, record.Type), "mqgate audit query --type all prints records of every type."}
	}
	var input strings.Builder
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false) // The template does that.
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(record.Input()); err != nil {
		return nil, err
	}
	page := &decisionPage{Record: record, Input: highlighted(input.String()), Playground: playgroundLink(record), WhoCan: whoCanLink(record)}
	page.Later, page.LaterCut = c.laterRecords(ctx, record)
	page.Answer, err = c.explain(ctx, record)
	return &view{template: "decision", Section: "Decisions", Title: "Decision " + id.String(), Page: page}, err
}

func (c *console) explain(ctx context.Context, record *audit.Record) (*answer, error) {
	archive, err := analysis.OpenFleetArchive(ctx, c.Logs)
	if err != nil {
		return nil, err
	}
	revision, err := archive.Revision(record.Basis.Value.Revision)
	if err != nil {
		return nil, err
	}
	explanation, err := archive.Explain(ctx, record.ID, c.Listeners)
	if err != nil {
		return nil, err
	}
	return newAnswer(explanation, revision.Files(), revision.ID()), nil
}

func (c *console) laterRecords(ctx context.Context, of *audit.Record) (later []*audit.Record, cut bool) {
	const longestRequest = 15 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, searchBudget)
	defer cancel()
	filter := audit.Filter{Types: []audit.Type{audit.TypeOutcome, audit.TypeShadow}, ID: of.ID, Until: of.Time.Add(longestRequest)}
	for record, err := range c.Logs.Records(ctx, filter) {
		if err == nil {
			later = append(later, record.Clone())
		} else if cut = true; errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return later, cut
}

func whoCanLink(record *audit.Record) string {
	object := record.MainObject()
	if object == nil || object.Kind == "" || object.Every {
		return ""
	}
	scope := "vhost:" + cmp.Or(object.Vhost, record.Vhost)
	if tenant := record.Caller.Value.Tenant.Name; tenant != "" {
		scope = "tenant:" + tenant
	}
	at := record.Time.UTC().Format(time.RFC3339Nano)
	return link("access/who-can", "action", string(object.Action), "object", objectName(object), "in", scope, "at", at)
}

// playgroundLink opens the playground on a record's request, and on the rule that refused it.
func playgroundLink(record *audit.Record) string {
	file := ""
	for _, at := range record.Verdict.Value.Lines {
		if name, _ := splitPosition(at); strings.HasSuffix(name, ".rego") && record.Refused() {
			file = cmp.Or(file, name)
		}
	}
	return link("playground", "from", record.ID.String(), "file", file)
}
