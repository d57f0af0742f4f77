package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/input"
)

const maxAccessRows = 200

// survey is the policy that a page of access is about.
type survey struct {
	Form url.Values
	// At is zero for now.
	At    time.Time
	Under *analysis.Policy
}

func (c *console) survey(ctx context.Context, r *request, s *survey) (err error) {
	if s.At, err = c.moment("at", r.field("at")); err != nil {
		return err
	}
	if s.At.IsZero() {
		s.Under, err = analysis.NewPolicy(r.State, c.Listeners)
		return err
	}
	archive, err := analysis.OpenFleetArchive(ctx, c.Logs)
	if err != nil {
		return err
	}
	live, err := archive.History.LiveAt(s.At)
	if err != nil {
		return badInput(err, "Choose a later time, or none for now.")
	}
	s.Under, err = archive.Policy(live.Basis, c.Listeners)
	return err
}

type accessPage struct {
	survey
	Tables []*accessTable
}

// accessTable is a surface's principals against its route classes.
type accessTable struct {
	Surface input.Surface
	Classes []input.Class
	Rows    []*accessRow
	// More counts the rows that are left out.
	More int
}

type accessRow struct {
	Principals, Scopes []string
	classes            []input.Class
}

// Has reports whether the row's principals may use a class.
func (r *accessRow) Has(class input.Class) bool { return slices.Contains(r.classes, class) }

func (c *console) access(ctx context.Context, r *request) (*view, error) {
	page := &accessPage{survey: survey{Form: r.form}}
	v := &view{template: "access", Section: "Access", Title: "Access", Page: page}
	if err := c.survey(ctx, r, &page.survey); err != nil {
		return v, err
	}
	known := &analysis.Known{}
	if vhosts := c.Catalogs(topology.Vhosts)["vhosts"]; vhosts != nil && page.At.IsZero() {
		known.Catalogs = map[string]*engine.Catalog{"vhosts": vhosts}
	}
	matrix, err := page.Under.Matrix(ctx, known, analysis.Circumstances{Time: page.At})
	page.tabulate(matrix, r.field("principal"), r.field("scope"))
	return v, err
}

// tabulate joins the scopes in which the same principals have the same classes.
func (p *accessPage) tabulate(matrix []analysis.Access, principal, scope string) {
	var table *accessTable
	rows := map[string]*accessRow{}
	for _, access := range matrix {
		principals := slices.DeleteFunc(slices.Clone(access.Principals), func(name string) bool { return !containsFold(name, principal) })
		if len(principals) == 0 || !containsFold(access.Scope, scope) {
			continue
		}
		if table == nil || table.Surface != access.Surface {
			table = &accessTable{Surface: access.Surface}
			p.Tables = append(p.Tables, table)
		}
		// On one surface a principal is in only one group, so the first names it.
		key := fmt.Sprint(access.Surface, " ", access.Classes, access.Scope == "", principals[0])
		if rows[key] == nil {
			rows[key] = &accessRow{Principals: principals, classes: access.Classes}
			table.add(rows[key])
		}
		if access.Scope != "" {
			rows[key].Scopes = append(rows[key].Scopes, access.Scope)
		}
	}
}

func (t *accessTable) add(row *accessRow) {
	if len(t.Rows) == maxAccessRows {
		t.More++
		return
	}
	t.Rows = append(t.Rows, row)
	for _, class := range row.classes {
		if !slices.Contains(t.Classes, class) {
			t.Classes = append(t.Classes, class)
		}
	}
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

type whoCanPage struct {
	survey
	Actions []string
	Scopes  []string
	Reach   *analysis.Reach
	// Holders are the first of the reach's.
	Holders []analysis.Holder
}

const maxSuggestions = 300

func (c *console) whoCan(ctx context.Context, r *request) (*view, error) {
	page := &whoCanPage{survey: survey{Form: r.form}, Scopes: c.scopes(r.State.Directory)}
	for _, action := range identity.Actions {
		page.Actions = append(page.Actions, string(action))
	}
	v := &view{template: "whocan", Section: "Access", Title: "Who can", Page: page}
	if r.field("object") == "" {
		return v, nil
	}
	object, err := analysis.ParseObject(r.field("object"))
	if err != nil {
		return v, badInput(err, "")
	}
	action := cmp.Or(object.Action, identity.Action(r.field("action")), identity.Read)
	if !slices.Contains(identity.Actions, action) {
		return v, badInput(fmt.Errorf("action %q: want read, write or configure", action), "")
	}
	if err := c.survey(ctx, r, &page.survey); err != nil {
		return v, err
	}
	target := analysis.Target{Action: action, Kind: object.Kind, Name: object.Name, Scope: r.field("in")}
	if page.Reach, err = page.Under.WhoCan(ctx, target, "", analysis.Circumstances{Time: page.At}); err != nil {
		return v, cmp.Or(ctx.Err(), error(badInput(err, "")))
	}
	page.Holders = page.Reach.Holders[:min(len(page.Reach.Holders), maxAccessRows)]
	return v, nil
}

// scopes are suggestions for a field.
func (c *console) scopes(directory *identity.Directory) (scopes []string) {
	if vhosts := c.Catalogs(topology.Vhosts)["vhosts"]; vhosts != nil {
		for _, row := range vhosts.Rows("vhosts") {
			scopes = append(scopes, "vhost:"+row.Vhost)
		}
	}
	for _, tenant := range directory.Tenants {
		scopes = append(scopes, "tenant:"+tenant.Name)
	}
	return some(maxSuggestions, scopes).Shown
}
