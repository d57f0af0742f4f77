package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/identity"
)

type tenantCommand struct {
	Add tenantAddCommand `cmd:"" help:"Add a tenant of the gateway."`
}

type tenantAddCommand struct {
	Name   string  `arg:"" help:"The name by which keys, tokens and grants refer to the tenant."`
	Plan   string  `help:"The plan with its limits. It may be left out while there is only one."`
	ID     *string `placeholder:"UUID" help:"The UUID under which the broker already keeps its queues. By default a new one."`
	Status string  `default:"active" help:"One of active, push_blocked and suspended."`
	File   string  `placeholder:"FILE" help:"The included file to add to, instead of the main one. It may be new."`
	jsonFlag
}

func (*tenantAddCommand) Help() string {
	return `The broker keeps each tenant's queues apart by its UUID. Give the tenant a credential with "mqgate key add".

Examples:

    mqgate tenant add acme --plan standard
    mqgate tenant add globex --plan standard --file tenants/globex.toml`
}

type tenantAdded struct {
	*identity.Tenant
	Plan string `json:"plan"`
	File string `json:"file"`
}

func (c *tenantAddCommand) Run(ctx context.Context, call *invocation) error {
	var added tenantAdded
	err := call.edit(ctx, func(editor *config.Editor) (err error) {
		if added.Plan, err = c.plan(editor.Config.Directory.Plans); err != nil {
			return err
		}
		id := cmp.Or(c.ID, new(uuid.NewString()))
		added.File, err = editor.AddTenant(c.File, config.NewTenant{Name: c.Name, ID: *id, Plan: added.Plan, Status: c.Status})
		added.Tenant = editor.Config.Directory.Tenant(c.Name)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return call.stdout.JSON(added)
	}
	call.stderr.Printf("Added the tenant %s to %s, on the plan %s. Its id is:\n", output.Safe(added.Name), output.Safe(added.File), output.Safe(added.Plan))
	call.stdout.Printf("%s\n", added.ID)
	return nil
}

func (c *tenantAddCommand) plan(plans []*identity.Plan) (string, error) {
	switch {
	case c.Plan != "":
		return c.Plan, nil
	case len(plans) == 1:
		return plans[0].Name, nil
	case len(plans) == 0:
		return "", errors.New("there is no plan yet: add a section such as [plans.standard] to the configuration")
	}
	names := make([]string, len(plans))
	for i, plan := range plans {
		names[i] = plan.Name
	}
	return "", fmt.Errorf("choose a plan with --plan: %s", strings.Join(names, ", "))
}
