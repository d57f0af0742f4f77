package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/console/draft"
)

// maxFormBytes holds two full editors, with every byte escaped.
const maxFormBytes = 8 * maxEditedBytes

// draftEndpoint takes the playground's form.
type draftEndpoint struct {
	console *console
	call    *server.Call
	form    string
}

func (c *console) newDraftEndpoint(call *server.Call) admin.Endpoint {
	return &draftEndpoint{console: c, call: call}
}

// Describe refuses the posts of other sites, which a browser would send with the auditor's login.
func (e *draftEndpoint) Describe() error {
	if header := &e.call.HTTP.Request.Header; server.CrossSite(header, header.Host()) {
		return &engine.Rejection{Refusal: "forbidden", Limit: "cross_site", Message: "a draft can be sent only from the console itself"}
	}
	body, err := e.call.Body(maxFormBytes)
	e.form = string(body)
	return err
}

func (e *draftEndpoint) Serve() { e.console.serve(e.call, e.form, e.console.try) }

func (e *draftEndpoint) Done() { e.form = "" }

func (c *console) try(ctx context.Context, r *request) (*view, error) {
	if r.field("open") != "" {
		r.form.Set("file", r.field("choice"))
		r.form.Del("rules")
	}
	page, v, err := newPlayground(r)
	if err != nil {
		return v, err
	}
	job := draft.Job{AuditDir: c.AuditDir, Listeners: c.Listeners, Live: r.State.Basis(), Through: r.Ruling.ID}
	if r.field("target") != "" {
		if job.Question, err = c.askLive(ctx, r, page); err != nil {
			return v, err
		}
	}
	if r.field("open") != "" {
		return v, nil
	}
	if job.Since, err = c.moment("since", cmp.Or(r.field("since"), defaultSince)); err != nil {
		return v, err
	}
	live := r.State.Revision.Files()
	if job.Files, err = page.drafted(live); err != nil {
		return v, badInput(err, "")
	}
	if page.Diff, err = diffFiles(live, job.Files, 2); err != nil {
		return v, err
	}
	if page.Result, err = c.Drafts.Run(ctx, job); page.Result.Explanation != nil {
		page.Draft = newAnswer(page.Result.Explanation, job.Files, "")
	}
	return v, draftProblem(page.Result, err)
}

// drafted returns the live files with what the editors hold.
func (p *playgroundPage) drafted(live engine.Files) (engine.Files, error) {
	files, file := maps.Clone(live), p.Form.Get("file")
	rules, grants := p.Form.Get("rules"), p.Form.Get("grants")
	if p.AddsGrants {
		grants = strings.TrimSuffix(live[grantsFile], "\n") + "\n" + grants
	}
	err := files.Set(file, []byte(rules))
	if p.HasGrants {
		err = errors.Join(err, files.Set(grantsFile, []byte(grants)))
	}
	// An emptied editor takes its file away, and the example adds none.
	if strings.TrimSpace(rules) == "" || files[file] == newRules {
		delete(files, file)
	}
	return files, err
}

func draftProblem(result *draft.Result, err error) error {
	const cutShort = "The live policy was not touched. What the draft had answered by then is below."
	switch {
	case errors.Is(err, draft.ErrBusy):
		return &problem{fasthttp.StatusServiceUnavailable, err.Error(), "Yours is kept below: try it again in a few seconds."}
	case errors.Is(err, draft.ErrTime):
		return &problem{fasthttp.StatusUnprocessableEntity, err.Error(), "Look for a rule that loops over much, or replay a shorter time. " + cutShort}
	case errors.Is(err, draft.ErrMemory):
		return &problem{fasthttp.StatusUnprocessableEntity, err.Error(), "Look for a rule that builds a large list or string. " + cutShort}
	case err == nil && result.Fault != "":
		return &problem{fasthttp.StatusUnprocessableEntity, result.Fault, "Correct the draft, and try it again."}
	}
	return err
}
