package main

import (
	"context"
	"os"
	"os/signal"
	"time"

	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/bench/internal/soak"
)

type soakCommand struct {
	For    time.Duration `default:"20m" help:"How long it runs."`
	Binary string        `type:"existingfile" help:"The mqgate to soak. By default, it is built."`
}

func (c *soakCommand) Run() error {
	r, err := rig.New(c.Binary)
	if err != nil {
		return err
	}
	defer r.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return soak.Run(ctx, r, c.For, os.Stdout)
}
