package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server/console/draft"
)

const (
	grantsFile = "grants.csv"
	newFile    = "draft.rego"
	newRules   = `package mqgate.custom

# A reason in deny refuses the request, on every surface. For example:
#
# deny contains "payroll is for the finance team" if {
# 	startswith(input.resource.name, "payroll.")
# 	not "finance" in input.principal.tags
# }
`
	// maxEditedBytes is the largest file that goes into a text area.
	maxEditedBytes = 256 << 10
)

type playgroundPage struct {
	Form               url.Values
	Principals, Routes []string
	Files              []string
	// AddsGrants is whether grants.csv is too long to edit, so that the draft adds to it.
	HasGrants, AddsGrants bool
	// Share is a link to the request, without the draft.
	Share string

	Live, Draft *answer
	Result      *draft.Result
	Diff        []fileDiff
}

// requestFields are those of the form that describe the request.
var requestFields = []string{"as", "method", "target", "object", "vhost", "ip", "surface", "routing_key", "effects", "tags", "scopes", "groups", "tenant"}

func (c *console) playground(ctx context.Context, r *request) (*view, error) {
	if from := r.field("from"); from != "" {
		return c.playRecord(ctx, r, from)
	}
	r.form.Del("rules") // A link never carries a draft.
	r.form.Del("grants")
	page, v, err := newPlayground(r)
	if err == nil && r.field("target") != "" {
		_, err = c.askLive(ctx, r, page)
	}
	return v, err
}

// playRecord leads on to the playground with a recorded request filled in.
func (c *console) playRecord(ctx context.Context, r *request, from string) (*view, error) {
	id, err := recordID(from)
	if err != nil {
		return nil, err
	}
	record, err := c.Logs.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.Type != audit.TypeDecision {
		return nil, fmt.Errorf("decision %s is %w", id, audit.ErrNotFound)
	}
	form := formOf(record, r.State)
	if _, exists := r.State.Revision.Files()[r.field("file")]; exists {
		form.Set("file", r.field("file"))
	}
	return &view{redirect: relink("playground", form)}, nil
}

func formOf(record *audit.Record, state *engine.State) url.Values {
	caller, route := &record.Caller.Value, &record.Route.Value
	form := url.Values{
		"as": {caller.Name()}, "method": {record.Method}, "target": {record.Path}, "surface": {string(route.Surface)},
		"routing_key": {record.Input().RoutingKey},
	}
	if record.ClientIP.IsValid() {
		form.Set("ip", record.ClientIP.String())
	}
	if p := caller.Principal; state.Directory.Principal(p.Kind, p.Name) == nil {
		for name, words := range map[string][]string{"tags": p.Tags, "scopes": p.Scopes, "groups": p.Groups, "tenant": {caller.Tenant.Name}} {
			form.Set(name, strings.Join(words, ", "))
		}
	}
	served := cmp.Or(state.Revision.Route(route.Surface, route.Route), &engine.Route{})
	form.Set("effects", strings.Join((record.Effects&^served.Effects).Names(), ", "))
	if route.Surface == input.Wire {
		form.Set("vhost", record.Vhost)
	}
	// The path tells its own objects again. Of a query or a body, the record has only the names.
	switch object := record.MainObject(); {
	case object == nil || object.Kind == "" || object.Every || served.Takes(engine.FromPath):
	case served.Takes(engine.FromQuery):
		form.Set("target", record.Path+"?"+url.Values{served.Objects[0].Param: {object.Name}}.Encode())
	default:
		form.Set("object", string(object.Action)+":"+objectName(object))
		form.Set("vhost", cmp.Or(object.Vhost, record.Vhost))
	}
	return form
}

// newPlayground fills the editors that the form does not with the live files.
func newPlayground(r *request) (*playgroundPage, *view, error) {
	files := r.State.Revision.Files()
	page := &playgroundPage{Form: r.form, HasGrants: !r.State.Revision.Options().WithoutGrants, AddsGrants: len(files[grantsFile]) > maxEditedBytes}
	v := &view{template: "playground", Section: "Playground", Title: "Playground", Page: page}
	page.suggest(r.State)
	shared := url.Values{}
	for _, name := range requestFields {
		shared.Set(name, r.field(name))
	}
	page.Share = relink("playground", shared)

	file := cmp.Or(r.field("file"), newFile)
	r.form.Set("file", file)
	if !r.form.Has("grants") && !page.AddsGrants {
		r.form.Set("grants", files[grantsFile])
	}
	if !fs.ValidPath(file) || !strings.HasSuffix(file, ".rego") || len(files[file]) > maxEditedBytes {
		return page, v, badInput(fmt.Errorf("file %q: want one that ends in .rego and has at most %d KiB", file, maxEditedBytes>>10), "")
	}
	if !r.form.Has("rules") {
		r.form.Set("rules", cmp.Or(files[file], newRules))
	}
	return page, v, nil
}

func (p *playgroundPage) suggest(state *engine.State) {
	principals := state.Directory.Principals()
	for _, principal := range principals[:min(len(principals), maxSuggestions)] {
		p.Principals = append(p.Principals, principal.String())
	}
	for _, route := range slices.Concat(state.Revision.Routes(input.Management), state.Revision.Routes(input.Gateway)) {
		if !route.IsCatchAll() && !slices.Contains(p.Routes, route.Pattern) {
			p.Routes = append(p.Routes, route.Pattern)
		}
	}
	p.Files = slices.DeleteFunc(slices.Sorted(maps.Keys(state.Revision.Files())), func(name string) bool {
		return !strings.HasSuffix(name, ".rego") || strings.HasSuffix(name, "_test.rego")
	})
	if !slices.Contains(p.Files, newFile) {
		p.Files = append([]string{newFile}, p.Files...)
	}
}

// askLive explains the form's request under the live policy.
func (c *console) askLive(ctx context.Context, r *request, page *playgroundPage) (*draft.Question, error) {
	question, err := requestOf(r)
	if err != nil {
		return nil, badInput(err, "")
	}
	policy, err := analysis.NewPolicy(r.State, c.Listeners)
	if err != nil {
		return nil, err
	}
	// The broker's lists cost it much, so the first answer tells whether they count.
	var catalogs map[string]*engine.Catalog
	explanation, err := policy.Explain(question, &analysis.Known{})
	if err == nil && explanation.Surface == input.Management {
		if catalogs, err = c.wholeTopology(ctx); err != nil {
			return nil, err
		}
		explanation, err = policy.Explain(question, &analysis.Known{Catalogs: catalogs, Current: catalogs != nil})
	}
	if err != nil {
		return nil, badInput(err, "")
	}
	page.Live = newAnswer(explanation, r.State.Revision.Files(), r.State.Revision.ID())
	return draft.NewQuestion(question, catalogs), nil
}

// wholeTopology waits for the broker's lists until ctx ends. Others share the
// reading, so it goes on to the broker's own time limit.
func (c *console) wholeTopology(ctx context.Context) (map[string]*engine.Catalog, error) {
	read := make(chan map[string]*engine.Catalog, 1)
	go func() { read <- c.Catalogs(topology.Whole) }()
	select {
	case catalogs := <-read:
		return catalogs, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func requestOf(r *request) (analysis.Request, error) {
	words := func(name string) []string {
		if r.field(name) == "" {
			return nil
		}
		return strings.Fields(strings.ReplaceAll(r.field(name), ",", " "))
	}
	question := analysis.Request{
		Caller:  analysis.Caller{As: cmp.Or(r.field("as"), "anonymous"), Tags: words("tags"), Scopes: words("scopes"), Groups: words("groups"), Tenant: r.field("tenant")},
		Surface: input.Surface(r.field("surface")), Method: cmp.Or(r.field("method"), "GET"), Target: r.field("target"),
		Vhost: strings.TrimPrefix(r.field("vhost"), "vhost:"), RoutingKey: r.field("routing_key"),
	}
	if object := r.field("object"); object != "" {
		question.Objects = []string{object}
	}
	var addressErr, effectsErr error
	if question.Time = r.Time; r.field("ip") != "" {
		if question.ClientIP, addressErr = netip.ParseAddr(r.field("ip")); addressErr != nil {
			addressErr = fmt.Errorf("address %q: want one such as 10.1.2.3", r.field("ip"))
		}
	}
	question.Effects, effectsErr = input.ParseEffects(words("effects"))
	return question, errors.Join(addressErr, effectsErr)
}
