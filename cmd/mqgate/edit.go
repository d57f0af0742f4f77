package main

import (
	"context"
	"slices"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
)

// edit runs a change under the configuration's lock, and prints the warnings that it brings.
func (call *invocation) edit(ctx context.Context, change func(*config.Editor) error) error {
	editor, err := config.OpenEditor(ctx, call.configPath)
	if err != nil {
		return err
	}
	defer editor.Close()
	before := editor.Config.Warnings
	if err := change(editor); err != nil {
		return err
	}
	for _, warning := range editor.Config.Warnings {
		if !slices.ContainsFunc(before, func(known error) bool { return known.Error() == warning.Error() }) {
			call.warn(warning.Error())
		}
	}
	return nil
}

func (call *invocation) warn(text string) {
	call.stderr.Printf("%s %s\n", call.stderr.Paint(output.Caution, "warning:"), output.Safe(text))
}
