package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

const (
	rowsPerPage  = 50
	topRefusals  = 6
	defaultSince = "24h"
	// allTime is the since of a search without a start.
	allTime = "all"
)

type decisionsPage struct {
	Form              url.Values
	Since             string
	Surfaces, Classes []string
	Filtered          bool

	*audit.FleetFindings
	Chart        *chart
	RefusedShare string
	Refusals     []refusal
	// Tail is where the decisions after these come from. It is "" on a page of the past.
	Tail string
}

type refusal struct {
	audit.Cause
	Share percent
	Link  string
}

func (c *console) decisions(ctx context.Context, r *request) (*view, error) {
	if id := r.field("id"); id != "" {
		_, err := recordID(id)
		if err != nil {
			return nil, err
		}
		return &view{redirect: link("decisions/" + id)}, nil
	}
	page := &decisionsPage{Form: r.form, Since: cmp.Or(r.field("since"), defaultSince), Classes: classesOf(r.State.Revision)}
	for _, surface := range input.Surfaces {
		page.Surfaces = append(page.Surfaces, string(surface))
	}
	page.Filtered = slices.ContainsFunc([]string{"principal", "object", "vhost", "tenant", "surface", "class", "outcome"}, func(name string) bool { return r.field(name) != "" })
	v := &view{template: "decisions", Section: "Decisions", Title: "Decisions", Page: page}
	search, err := c.searchOf(r)
	if err != nil {
		return v, err
	}
	if search.Count = search.To == ""; search.Count {
		// The tail goes on from the end of each log. If one cannot be read, the search says so.
		if search.To, err = c.Logs.EndAt(ctx, r.Ruling.ID); err == nil && search.Until.IsZero() {
			page.Tail = relink("tail", r.form, "after", string(search.To))
		}
	}
	if page.FleetFindings, err = c.Logs.Search(ctx, search); err == nil && search.Count {
		page.summarise(search.Since, cmp.Or(search.Until, r.Time))
	}
	return v, err
}

// tail answers the script of the live tail with the rows that are new.
func (c *console) tail(ctx context.Context, r *request) (*view, error) {
	search, err := c.searchOf(r)
	if err != nil {
		return nil, err
	}
	if search.From, err = placeOf(r.field("after")); err != nil {
		return nil, err
	}
	if search.To, err = c.Logs.EndAt(ctx, r.Ruling.ID); err != nil {
		return nil, err
	}
	found, err := c.Logs.Search(ctx, search)
	if err != nil {
		return nil, err
	}
	page := &decisionsPage{Form: r.form, FleetFindings: found, Tail: relink("tail", r.form, "after", string(search.To))}
	return &view{template: "tail", Section: "Decisions", Title: "New decisions", Page: page}, nil
}

func (c *console) searchOf(r *request) (audit.Search, error) {
	f := audit.Filter{
		Principal: ofAnyKind(r.field("principal"), "user", "key", "token", "admin"), Object: ofAnyKind(r.field("object"), "queue", "exchange"),
		Vhost: strings.TrimPrefix(r.field("vhost"), "vhost:"), Tenant: strings.TrimPrefix(r.field("tenant"), "tenant:"),
		Surface: input.Surface(r.field("surface")), Class: input.Class(r.field("class")), Result: audit.Result(r.field("outcome")),
	}
	if name := r.field("principal"); name == "anonymous" || name == "open" {
		f.Principal = name
	}
	var sinceErr, untilErr, placeErr, wordErr error
	if since := cmp.Or(r.field("since"), defaultSince); since != allTime {
		f.Since, sinceErr = c.moment("since", since)
	}
	f.Until, untilErr = c.moment("until", r.field("until"))
	f.To, placeErr = placeOf(r.field("through"))
	switch {
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		wordErr = badInput(errors.New("since must be before until"), "Left empty, since is 24 hours ago. A date stands for its start.")
	case !slices.Contains([]audit.Result{"", audit.Allowed, audit.Refused, audit.Limited}, f.Result):
		wordErr = badInput(fmt.Errorf("outcome %q: want allowed, refused or limited", f.Result), "")
	case f.Surface != "" && !slices.Contains(input.Surfaces, f.Surface):
		wordErr = badInput(fmt.Errorf("surface %q: want management, gateway, wire or admin", f.Surface), "")
	}
	// The console's own pages show only to someone who asks for them.
	withoutViews := f.Class == "" && f.Surface != input.Admin && f.Principal == ""
	return audit.Search{Filter: f, WithoutViews: withoutViews, Limit: rowsPerPage, Budget: searchBudget}, cmp.Or(sinceErr, untilErr, placeErr, wordErr)
}

func placeOf(text string) (audit.Place, error) {
	place, err := audit.ParsePlace(text)
	if err != nil {
		return place, badInput(err, "")
	}
	return place, nil
}

// ofAnyKind turns a bare name into a pattern for that name of any kind.
func ofAnyKind(text string, kinds ...string) string {
	kind, name, found := strings.Cut(text, ":")
	if kind = strings.ToLower(kind); found && slices.Contains(kinds, kind) {
		return kind + ":" + name
	}
	if text == "" || text[0] == '*' {
		return text
	}
	return "*:" + text
}

func classesOf(revision *engine.Revision) (classes []string) {
	for _, surface := range input.Surfaces {
		for _, route := range revision.Routes(surface) {
			classes = append(classes, string(route.Class))
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

func (p *decisionsPage) summarise(since, until time.Time) {
	a := p.Activity
	if len(a.Periods) == 0 {
		return
	}
	p.RefusedShare = fmt.Sprintf("%.1f%%", 100*float64(a.Refused)/float64(a.Allowed+a.Refused))
	p.Chart = p.chart(since, until)
	for _, cause := range a.Causes[:min(len(a.Causes), topRefusals)] {
		p.Refusals = append(p.Refusals, refusal{
			Cause: cause, Share: percent(100 * float64(cause.Count) / float64(a.Causes[0].Count)),
			Link: relink("decisions", p.Form, "outcome", string(audit.Refused), "principal", cause.Principal, "class", string(cause.Class)),
		})
	}
}

// chart leaves out the quiet time before the first decision.
func (p *decisionsPage) chart(since, until time.Time) *chart {
	const leastSpan = 20 * time.Minute
	from := slices.MinFunc([]time.Time{p.Activity.Periods[0].Start, until.Add(-leastSpan)}, time.Time.Compare)
	if from.Before(since) || !p.StoppedAt.IsZero() && !since.IsZero() {
		from = since
	}
	t := newTimeline(from, until)
	allowed, refused := t.series("allowed", "allowed"), t.series("refused", "refused")
	for _, period := range p.Activity.Periods {
		allowed.values[t.stepOf(period.Start)] += float64(period.Allowed)
		refused.values[t.stepOf(period.Start)] += float64(period.Refused)
	}
	c := newChart("Decisions over time", t, 0, refused, allowed)
	for i := range c.Bars {
		c.Bars[i].Link = relink("decisions", p.Form, "since", t.at(i).Format(time.RFC3339), "until", t.at(i+1).Format(time.RFC3339))
	}
	if !p.StoppedAt.IsZero() {
		c.Unread = c.Bars[t.stepOf(p.StoppedAt)].X
	}
	return c
}
