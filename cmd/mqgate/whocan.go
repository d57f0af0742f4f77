package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/input"
)

type whoCanCommand struct {
	Action identity.Action `arg:"" enum:"read,write,configure" help:"read, write or configure."`
	Object string          `arg:"" help:"queue:NAME or exchange:NAME."`

	In      string        `required:"" placeholder:"SCOPE" help:"vhost:NAME or tenant:NAME."`
	At      pastTime      `placeholder:"TIME" xor:"rules" help:"Under the policy, users and keys that were live then: 2h, 2027-01-31 (its start in UTC) or 2027-01-31T09:00:00+01:00."`
	Policy  string        `placeholder:"DIR" xor:"rules" help:"Under the policy in this folder."`
	Surface input.Surface `enum:",management,gateway,wire" default:"" placeholder:"NAME" help:"Only through management, gateway or wire."`
	addressFlag
	jsonFlag
}

func (*whoCanCommand) Help() string {
	return `Names every configured principal that some route lets act on the object, with the lines that allow it. The object need not exist. "wire" is an AMQP client of a RabbitMQ that asks mqgate. With --json, the routes are listed too.

Examples:

    mqgate who-can read queue:payroll.eu --in vhost:prod
    mqgate who-can write queue:orders --in tenant:acme --at 2027-01-05T14:00:00Z`
}

func (c *whoCanCommand) Run(ctx context.Context, call *invocation) error {
	object, err := analysis.ParseObject(c.Object)
	if err != nil {
		return err
	}
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	at := time.Time(c.At)
	var policy *analysis.Policy
	if at.IsZero() {
		policy, err = openPolicy(settings, c.Policy)
	} else {
		policy, err = openPast(ctx, settings, at)
	}
	if err != nil {
		return err
	}
	target := analysis.Target{Action: c.Action, Kind: object.Kind, Name: object.Name, Scope: c.In}
	reach, err := policy.WhoCan(ctx, target, c.Surface, analysis.Circumstances{Time: at, ClientIP: c.IP})
	if err != nil {
		return err
	}
	if c.JSON {
		return call.stdout.JSON(reach)
	}
	return c.print(call.stdout, reach, policy)
}

func (c *whoCanCommand) print(out *output.Stream, reach *analysis.Reach, policy *analysis.Policy) error {
	can, when := "can", ""
	if at := time.Time(c.At); !at.IsZero() {
		can, when = "could", " at "+at.UTC().Format(time.RFC3339)
	}
	finding := fmt.Sprintf("%d of %s %s %s %s:%s in %s%s", len(reach.Holders), output.Count(reach.Asked, "principal"), can, reach.Action, reach.Kind, reach.Name, reach.Scope, when)
	out.Printf("%s (revision %s).\n", out.Paint(output.Strong, finding), reach.Revision)
	if len(reach.Holders) > 0 {
		out.Printf("\n")
		table, lines := out.Table("PRINCIPAL", "THROUGH", "BECAUSE"), []string{}
		for _, holder := range reach.Holders {
			var surfaces []string
			for _, way := range holder.Ways {
				surfaces = append(surfaces, string(way.Surface))
			}
			table.Row(holder.Principal, strings.Join(surfaces, ", "), holder.Grounds.String())
			lines = append(lines, holder.Lines...)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		const maxQuoted = 20
		slices.Sort(lines)
		if lines = slices.Compact(lines); len(lines) <= maxQuoted {
			out.Printf("\n")
			printQuotes(out, analysis.Quotes(policy.Revision.Files(), lines))
		}
	}
	printNotes(out, "Not covered", reach.Gaps)
	return nil
}
