package main

import (
	"context"
	"os"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/userimport"
	"github.com/mqgate/mqgate/domain/definitions"
)

type importUsersCommand struct {
	Export string `arg:"" name:"file" help:"A definitions file, as \"rabbitmqctl export_definitions\" writes it."`
	Into   string `placeholder:"FILE" help:"The included file to add to, instead of the main one. It may be new."`
	DryRun bool   `help:"Report what would happen, and change nothing."`
	jsonFlag
}

func (*importUsersCommand) Help() string {
	return `Users keep their password hashes, tags and permissions, so they log in as before. Nobody gains access: a user who had no permission gets none, and a user who is already configured stays as it is.

Whatever cannot be carried over is left out and listed with its line. The exit code is then 1, and the rest is imported all the same.

Example:

    mqgate import-users definitions.json`
}

type usersImported struct {
	userimport.Report
	// File is "" if nothing was written.
	File string `json:"file,omitempty"`
}

func (c *importUsersCommand) Run(ctx context.Context, call *invocation) error {
	content, err := os.ReadFile(c.Export)
	if err != nil {
		return err
	}
	export, err := definitions.Parse(c.Export, content)
	if err != nil {
		return err
	}
	var result usersImported
	err = call.edit(ctx, func(editor *config.Editor) (err error) {
		var users []config.NewUser
		if users, result.Report = userimport.Plan(export, editor.Config); len(users) > 0 && !c.DryRun {
			result.File, err = editor.AddUsers(c.Into, users...)
		}
		return err
	})
	if err == nil {
		err = c.print(call, result)
	}
	if err == nil && len(result.LeftOut) > 0 {
		return errFinding
	}
	return err
}

func (c *importUsersCommand) print(call *invocation, result usersImported) error {
	for _, warning := range result.Warnings {
		call.warn(warning)
	}
	if c.JSON {
		return call.stdout.JSON(result)
	}
	for _, omission := range result.LeftOut {
		call.stdout.Printf("%s:%d: %s: %s\n", output.Safe(c.Export), omission.Line, output.Safe(omission.User), output.Safe(omission.Reason))
	}
	switch added := output.Count(len(result.Added), "user"); {
	case c.DryRun:
		call.stdout.Printf("Would add %s", added)
	case result.File == "":
		call.stdout.Printf("Added no user")
	default:
		call.stdout.Printf("Added %s to %s", added, output.Safe(result.File))
	}
	call.stdout.Printf("; %d already configured, %d left out in whole or in part.\n", len(result.Unchanged), len(result.LeftOut))
	return nil
}
