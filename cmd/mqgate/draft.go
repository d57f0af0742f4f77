package main

import (
	"context"

	"github.com/mqgate/mqgate/server/console/draft"
)

type runDraftCommand struct{}

func (runDraftCommand) Help() string {
	return "The server starts this for each draft of the console's playground. It reads the job from standard input."
}

func (runDraftCommand) Run(ctx context.Context, call *invocation) error {
	return draft.Work(ctx, call.stdin, call.stdout)
}
