package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

type explainCommand struct {
	Method string `arg:"" optional:"" help:"The request's method."`
	Path   string `arg:"" optional:"" help:"Its path and query, as a client sends them."`

	As      string        `placeholder:"KIND:NAME" xor:"subject" help:"The caller: user:NAME, key:NAME, admin:NAME, token:NAME, open or anonymous."`
	ID      string        `placeholder:"ID" xor:"subject,rules" help:"Explain the recorded decision of an X-Decision-Id header instead."`
	Surface input.Surface `enum:",management,gateway,wire,admin" default:"" placeholder:"NAME" help:"management, gateway, wire or admin (default: the one that fits caller and path)."`
	Policy  string        `placeholder:"DIR" xor:"rules" help:"Ask the policy in this folder."`
	At      pastTime      `placeholder:"TIME" xor:"rules" help:"Ask the policy, users and keys that were live then: 2h, 2027-01-31 or 2027-01-31T09:00:00Z."`

	Object     []string `sep:"none" placeholder:"[ACTION:]KIND:NAME" help:"An object that the body names, or a row of a list. Repeat it for more."`
	In         string   `placeholder:"vhost:NAME" help:"The vhost of the objects, where the path names none."`
	Effect     []string `enum:"ack,publish" placeholder:"WORD" help:"What a transaction does: ack or publish."`
	RoutingKey string   `placeholder:"KEY" help:"The routing key of a topic check."`
	addressFlag

	Tag    []string `group:"Made-up caller" placeholder:"TAG" help:"Its tags, in place of any configured ones."`
	Scope  []string `group:"Made-up caller" placeholder:"SCOPE" help:"Its scopes."`
	Group  []string `group:"Made-up caller" placeholder:"GROUP" help:"A token's groups."`
	Role   string   `group:"Made-up caller" placeholder:"ROLE" help:"A token's role."`
	Tenant string   `group:"Made-up caller" placeholder:"NAME" help:"Its tenant."`

	limitFlag
	jsonFlag
}

func (*explainCommand) Help() string {
	return `Prints the outcome, the status that the client gets, and the lines of Rego and grants that decide it. For a list it says why each hidden row is hidden. Nothing is sent or recorded. The exit code is 0 for allowed and 1 for refused.

Examples:

    mqgate explain --as user:alice GET /api/queues/prod
    mqgate explain --as key:acme-ingest POST /api/v1/push --object queue:orders
    mqgate explain --id 42-9f3c1b7e5d20-1734`
}

func (c *explainCommand) Run(ctx context.Context, call *invocation) error {
	if c.ID != "" && c.Method != "" || c.ID == "" && (c.As == "" || c.Path == "") {
		return errors.New("give --as with a method and a path, as in --as user:alice GET /api/queues, or --id alone")
	}
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	explain := c.explainRequest
	if c.ID != "" {
		explain = c.explainRecord
	}
	e, err := explain(ctx, call, settings)
	if err != nil {
		return err
	}
	if !c.JSON {
		c.print(call.stdout, e)
	} else if err := call.stdout.JSON(e); err != nil {
		return err
	}
	return findingIf(!e.Allow)
}

func (c *explainCommand) explainRecord(ctx context.Context, _ *invocation, settings *config.Config) (*analysis.Explanation, error) {
	id, err := audit.ParseID(strings.TrimSpace(c.ID))
	if err != nil {
		return nil, err
	}
	archive, err := openArchive(ctx, settings)
	if err != nil {
		return nil, err
	}
	return archive.Explain(ctx, id, node.Listeners(settings))
}

// namedLately is how far back requests tell which queues a tenant has.
const namedLately = 7 * 24 * time.Hour

func (c *explainCommand) explainRequest(ctx context.Context, call *invocation, settings *config.Config) (*analysis.Explanation, error) {
	effects, err := input.ParseEffects(c.Effect)
	if err != nil {
		return nil, err
	}
	request := analysis.Request{
		Caller:        analysis.Caller{As: c.As, Tags: c.Tag, Scopes: c.Scope, Groups: c.Group, Role: c.Role, Tenant: c.Tenant},
		Circumstances: analysis.Circumstances{Time: time.Time(c.At), ClientIP: c.IP},
		Surface:       c.Surface, Method: c.Method, Target: c.Path,
		Objects: c.Object, Vhost: bareVhost(c.In), Effects: effects, RoutingKey: c.RoutingKey,
	}
	if pasted, err := url.Parse(c.Path); err == nil && pasted.Host != "" && pasted.Scheme != "" {
		request.Target = pasted.RequestURI()
	}
	if !request.Time.IsZero() {
		policy, err := openPast(ctx, settings, request.Time)
		if err != nil {
			return nil, err
		}
		return policy.Explain(request, &analysis.Known{})
	}
	policy, err := openPolicy(settings, c.Policy)
	if err != nil {
		return nil, err
	}
	// Finding the objects can take long, so the first answer tells whether they count.
	e, err := policy.Explain(request, &analysis.Known{})
	if err != nil || !e.Allow && e.Input.RoutingKey == request.RoutingKey { // A path's key depends on its exchange.
		return e, err
	}
	var named *audit.Filter
	if e.Surface == input.Gateway && e.IsList && len(c.Object) == 0 {
		named = &audit.Filter{Since: time.Now().Add(-namedLately), Tenant: e.Input.Tenant.Name}
	} else if e.Surface != input.Management {
		return e, nil
	}
	known, err := readKnown(ctx, call, settings, named)
	if err != nil {
		return nil, err
	}
	return policy.Explain(request, known)
}

func (c *explainCommand) print(out *output.Stream, e *analysis.Explanation) {
	outcome := out.Paint(output.Good, "ALLOWED")
	if !e.Allow {
		outcome = out.Paint(output.Bad, "REFUSED")
	}
	out.Printf("%s  %s\n", outcome, output.Safe(e.Principal+"  "+e.Method+" "+e.Path))
	d := newDetails(out)
	switch {
	case e.Status != 0:
		d.add("status", strings.TrimSuffix(fmt.Sprintf("%d %s (%s)", e.Status, http.StatusText(e.Status), e.Refusal), " ()"))
	case e.Allow:
		d.add("status", "the broker's own")
	}
	d.add("because", e.Grounds.String())
	d.add("route", fmt.Sprintf("%s %s, class %s (%s)", e.Surface, e.Input.Route.Pattern, e.Class, e.RouteAt))
	var objects []string
	for _, object := range e.Objects {
		text := strings.TrimSpace(fmt.Sprintf("%s %s: allowed", object.Action, object.Object))
		if !object.Allow {
			text = strings.TrimSuffix(text, "allowed") + "refused"
		}
		if why := object.Grounds.String(); why != e.Grounds.String() {
			text += ", " + why
		}
		objects = append(objects, text)
	}
	d.add("objects", objects[:c.of(len(objects))]...)
	if more := len(objects) - c.of(len(objects)); more > 0 {
		d.add("", fmt.Sprintf("and %d more", more))
	}
	d.add("revision", e.Revision)
	if !e.ID.IsZero() {
		d.add("recorded", fmt.Sprintf("%s at %s from %s", e.ID, e.Time.Format(time.RFC3339), e.Input.ClientIP))
	}
	d.end()
	for _, list := range e.Lists {
		out.Printf("\n%s: %d shown, %d hidden\n", out.Paint(output.Strong, list.Of), list.Shown, list.Hidden)
		for _, hidden := range list.Why {
			d.add("hidden", c.some(hidden.Rows))
			d.add("because", hidden.Grounds.String())
		}
		d.end()
	}
	if len(e.Source) > 0 {
		out.Printf("\n")
		printQuotes(out, e.Source)
	}
	printNotes(out, "Note", e.Notes)
}
