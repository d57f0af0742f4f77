package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
)

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// view is a page that is ready to be rendered, or else a redirect.
type view struct {
	template string
	redirect string

	// Section is the entry of the menu that the page is under.
	Section, Title string
	Page           any
	// Problem is shown above the page, and sets the status.
	Problem *problem

	Viewer, Revision string
	ReloadFailed     bool
}

func (v *view) status() int {
	switch {
	case v.redirect != "":
		return fasthttp.StatusSeeOther
	case v.Problem != nil:
		return v.Problem.status
	}
	return fasthttp.StatusOK
}

// problem is an error that says what to do next.
type problem struct {
	status       int
	What, Advice string
}

func (p *problem) Error() string { return p.What }

func badInput(err error, advice string) *problem {
	return &problem{fasthttp.StatusBadRequest, err.Error(), advice}
}

func (c *console) problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, audit.ErrNotFound):
		return &problem{fasthttp.StatusNotFound, err.Error(), "Each node keeps its own log, and a retention deletes old records. Check the link, or open it on the node that it came from."}
	case errors.Is(err, context.DeadlineExceeded):
		return &problem{fasthttp.StatusServiceUnavailable, "the page took too long", "Try again in a moment, or use the command line, which has no time limit."}
	}
	c.Log.Error("a page of the console failed", "error", err)
	return &problem{fasthttp.StatusInternalServerError, err.Error(), "If the audit log may be damaged, mqgate audit verify names the place."}
}

// builder makes a page. With an error it may still return one, such as the form to correct.
type builder func(context.Context, *request) (*view, error)

func (c *console) page(build builder) admin.NewEndpoint {
	return admin.Func(func(call *server.Call) {
		c.serve(call, strings.Clone(call.Query), func(ctx context.Context, r *request) (*view, error) {
			select {
			case c.turns <- struct{}{}:
				defer func() { <-c.turns }()
				return build(ctx, r)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
	})
}

func (c *console) serve(call *server.Call, encodedForm string, build builder) {
	ctx, cancel := context.WithTimeout(context.Background(), pageTimeout)
	defer cancel()
	var v *view
	r, err := newRequest(call, encodedForm)
	if err != nil {
		err = badInput(err, "The link is damaged. Start again from the menu.")
	} else {
		v, err = build(ctx, r)
	}
	if v = cmp.Or(v, &view{template: "problem", Title: "This page cannot be shown"}); err != nil {
		v.Problem = c.problemOf(err)
	}
	if r.recordSearch(v.status()) != nil {
		admin.WriteError(call.HTTP, fasthttp.StatusServiceUnavailable, engine.Unavailable, "the search cannot be recorded")
		return
	}
	if v.redirect != "" {
		redirect(call, v.redirect)
		return
	}
	c.render(call, v)
}

func (c *console) render(call *server.Call, v *view) {
	status := c.Status()
	v.Viewer, v.Revision = call.Principal.String(), call.State.Revision.ID()
	v.ReloadFailed = status.ConfigError != nil || status.PolicyError != nil
	var page bytes.Buffer
	if err := c.pages[v.template].Execute(&page, v); err != nil {
		c.Log.Error("a page of the console cannot be rendered", "page", v.template, "error", err)
		admin.WriteError(call.HTTP, fasthttp.StatusInternalServerError, "internal_error", "the page cannot be rendered")
		return
	}
	call.HTTP.SetStatusCode(v.status())
	secure(call)
	call.HTTP.SetContentType("text/html; charset=utf-8")
	call.HTTP.SetBody(page.Bytes())
}

func secure(call *server.Call) {
	header := &call.HTTP.Response.Header
	header.Set(fasthttp.HeaderContentSecurityPolicy, contentSecurityPolicy)
	header.Set(fasthttp.HeaderReferrerPolicy, "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
}

// redirect names no host, since behind a proxy the request's is not the browser's.
func redirect(call *server.Call, path string) {
	call.HTTP.Response.Header.Set(fasthttp.HeaderLocation, path)
	call.HTTP.SetStatusCode(fasthttp.StatusSeeOther)
}

func redirectHome(call *server.Call) { redirect(call, link("decisions")) }

// link returns the address of a page, with the pairs of names and values that have a value.
func link(page string, pairs ...string) string { return relink(page, nil, pairs...) }

// relink is [link] that starts from the fields of a form.
func relink(page string, form url.Values, pairs ...string) string {
	query := url.Values{}
	for name := range form {
		pairs = append([]string{name, form.Get(name)}, pairs...)
	}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		if query.Set(pairs[0], pairs[1]); pairs[1] == "" {
			query.Del(pairs[0])
		}
	}
	return (&url.URL{Path: "/console/" + page, RawQuery: query.Encode()}).String()
}

// moment reads a time. It is zero for an empty text.
func (c *console) moment(label, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	moment, err := c.ParseTime(text)
	if err != nil {
		return moment, badInput(fmt.Errorf("%s %w", label, err), "")
	}
	return moment, nil
}

// recordID reads an id. It is zero for an empty text.
func recordID(text string) (audit.ID, error) {
	if text == "" {
		return audit.ID{}, nil
	}
	id, err := audit.ParseID(text)
	if err != nil {
		return id, badInput(err, "A reply has the id of its decision in the header X-Decision-Id.")
	}
	return id, nil
}
