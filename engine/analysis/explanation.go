package analysis

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Explanation is a decision with all that led to it.
type Explanation struct {
	// ID is set for a recorded decision.
	ID    audit.ID  `json:"id,omitzero"`
	Time  time.Time `json:"time"`
	Allow bool      `json:"allow"`
	// Status is what the client gets. It is 0 where the answer is the broker's.
	Status  int    `json:"status,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Grounds

	Principal string        `json:"principal"`
	Surface   input.Surface `json:"surface"`
	Method    string        `json:"method"`
	Path      string        `json:"path"`
	Class     input.Class   `json:"class"`
	// RouteAt is the line of the route table.
	RouteAt   string `json:"route_at"`
	Revision  string `json:"revision"`
	Directory string `json:"directory"`

	Objects []ObjectVerdict `json:"objects"`
	// IsList is whether the route filters rows. Lists has them if they are known.
	IsList bool          `json:"-"`
	Lists  []ListVerdict `json:"lists"`
	// Source has the text of each line that the grounds above name.
	Source []Quote        `json:"source"`
	Input  input.Document `json:"input"`
	Notes  []string       `json:"notes"`
}

// ObjectVerdict is the answer for one of the objects that a request names.
type ObjectVerdict struct {
	Action identity.Action `json:"action,omitempty"`
	Object string          `json:"object"`
	Vhost  string          `json:"vhost,omitempty"`
	Allow  bool            `json:"allow"`
	Grounds
}

// ListVerdict is how a list is filtered.
type ListVerdict struct {
	Of     string       `json:"of"`
	Shown  int          `json:"shown"`
	Hidden int          `json:"hidden"`
	Why    []HiddenRows `json:"hidden_rows"`
}

// HiddenRows are those that the same lines hide.
type HiddenRows struct {
	// Rows are as "queue:NAME", followed by " in vhost:NAME" if the request names no vhost.
	Rows []string `json:"rows"`
	Grounds
}

// explanation describes the question in hand.
func (p *Policy) explanation(principal string, verdict *audit.Verdict, notes []string) *Explanation {
	q := &p.q
	e := &Explanation{
		Time: q.Time.UTC().Truncate(time.Second), Allow: verdict.Allow, Status: p.router.Status(q, verdict.Refusal), Refusal: verdict.Refusal,
		Grounds: groundsOf(verdict), Principal: principal, Surface: q.Route.Surface, Method: q.Method, Path: q.Path, Class: q.Route.Class,
		RouteAt: q.Route.Position.String(), Revision: p.Revision.ID(), Directory: p.Directory.Version(),
		Objects: []ObjectVerdict{}, Lists: []ListVerdict{}, Notes: notes, IsList: q.Route.Takes(engine.FromRows),
	}
	for i := range q.Objects {
		object := &q.Objects[i]
		decision := p.DecideObject(q, object)
		e.Objects = append(e.Objects, ObjectVerdict{object.Action, objectName(object), object.Vhost, decision.Allow, groundsOf(&decision.Verdict)})
	}
	for _, list := range q.Lists {
		if !verdict.Allow || list.View == nil {
			break
		}
		e.Lists = append(e.Lists, p.explainList(list))
	}
	p.quote(e)
	entry := audit.Entry{
		Basis: audit.NewPart(p.Basis()), Route: audit.NewPart(audit.Route{Surface: q.Route.Surface, Route: q.Route.Route}),
		Caller: audit.NewPart(p.Describe(q.Principal)), Vhost: q.Vhost, RoutingKey: q.RoutingKey, ClientIP: q.ClientIP,
		Effects: q.Effects | q.Route.Effects, Objects: q.Objects,
	}
	e.Input = entry.Input()
	return e
}

// quote fills in the text of the lines that an explanation names.
func (p *Policy) quote(e *Explanation) {
	lines := slices.Clone(e.Lines)
	for _, object := range e.Objects {
		lines = append(lines, object.Lines...)
	}
	for _, list := range e.Lists {
		for _, hidden := range list.Why {
			lines = append(lines, hidden.Lines...)
		}
	}
	const maxQuoted = 200
	e.Source = Quotes(p.Revision.Files(), addDistinct(nil, maxQuoted, lines...))
}

type hiddenRow struct {
	name     string
	decision *engine.Decision
}

func (p *Policy) explainList(list engine.List) ListVerdict {
	var hidden []hiddenRow
	for i, row := range list.Catalog.Rows(list.Of) {
		asked := p.q.Vhost == "" || row.Vhost == p.q.Vhost
		if list.Only != nil {
			_, asked = slices.BinarySearch(list.Only, int32(i))
		}
		if _, shown := slices.BinarySearch(list.View.Shown, int32(i)); shown || !asked {
			continue
		}
		name := rowName(row)
		if p.q.Vhost == "" && row.Vhost != "" && row.Kind != "" {
			name += " in " + vhostPrefix + row.Vhost
		}
		hidden = append(hidden, hiddenRow{name, p.DecideRow(&p.q, row)})
	}
	return ListVerdict{list.Of, len(list.View.Shown), list.View.Hidden, whyHidden(hidden)}
}

func whyHidden(hidden []hiddenRow) []HiddenRows {
	why := []HiddenRows{}
	for _, alike := range groupBy(hidden, func(row hiddenRow) string { return fmt.Sprint(row.decision.Lines) }) {
		var rows HiddenRows
		for _, row := range alike {
			rows.Rows = append(rows.Rows, row.name)
			rows.add(row.decision.Reasons, row.decision.Lines)
		}
		why = append(why, rows)
	}
	return why
}
