package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

type routesCommand struct {
	Surface *input.Surface `enum:"management,gateway,wire,admin" placeholder:"NAME" help:"Only the table of management, gateway, wire or admin."`
	jsonFlag
}

func (*routesCommand) Help() string {
	return `The tables come from the policy folder's routes/, and give each request the class that the Rego decides on. OBJECTS says which queues and exchanges of a request are put to the policy, and where their names come from.

Routes of the extended management API show only with api = "extended".

Example:

    mqgate routes --surface gateway`
}

type routeRow struct {
	*engine.Route
	Source string `json:"source"`
}

func (c *routesCommand) Run(call *invocation) error {
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	revision, err := compileConfigured(settings)
	if err != nil {
		return err
	}
	rows := c.rows(revision, settings.Management.API)
	if c.JSON {
		return call.stdout.JSON(rows)
	}
	table := call.stdout.Table("SURFACE", "METHOD", "PATTERN", "CLASS", "OBJECTS")
	for _, row := range rows {
		class := string(row.Class)
		if row.Feature != "" {
			class += " (" + row.Feature + ")"
		}
		table.Row(string(row.Surface), row.Method, row.Pattern, class, describeObjects(row.Objects))
	}
	return table.Flush()
}

func (c *routesCommand) rows(revision *engine.Revision, api string) []routeRow {
	rows := []routeRow{}
	for _, surface := range input.Surfaces {
		for _, route := range revision.Routes(surface) {
			if (c.Surface == nil || *c.Surface == surface) && cmp.Or(route.API, api) == api {
				rows = append(rows, routeRow{route, route.Position.String()})
			}
		}
	}
	return rows
}

func describeObjects(rules []engine.ObjectRule) string {
	described := make([]string, len(rules))
	for i, rule := range rules {
		described[i] = fmt.Sprintf("%s %s (%s)", rule.Action, rule.Kind, rule.From)
	}
	return strings.Join(described, ", ")
}
