package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mqgate/mqgate/adapters/database"
	"github.com/mqgate/mqgate/adapters/embedded"
	"github.com/mqgate/mqgate/adapters/ledger"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
)

type moveToFleetCommand struct{ jsonFlag }

func (*moveToFleetCommand) Help() string {
	return `Stop the node, add [cluster] to its configuration, run this, and start the node again.

It adds the usage, capped names, revoked tokens and embedded topology under data_dir to the fleet's PostgreSQL, all or nothing. Running it again changes nothing. The files under data_dir stay.`
}

type moveResult struct {
	AlreadyMoved bool `json:"already_moved"`
	ledger.Moved
	Objects int `json:"topology_objects"`
}

func (c *moveToFleetCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.InspectData(call.configPath)
	if err != nil {
		return err
	}
	if !settings.Cluster.Enabled() {
		return fmt.Errorf("%s has no [cluster] section, which names the fleet to move into", call.configPath)
	}
	result, err := moveToFleet(ctx, settings)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return call.stdout.JSON(result)
	case result.AlreadyMoved:
		call.stdout.Printf("This node's data is in the fleet already.\n")
	default:
		call.stdout.Printf("Moved into the fleet: usage rows %d, capped names %d, revoked tokens %d, topology objects %d.\n",
			result.Usage, result.Names, result.Revocations, result.Objects)
	}
	return nil
}

func moveToFleet(ctx context.Context, settings *config.Config) (result moveResult, err error) {
	source, err := database.OpenAlone(ctx, settings.DataDir)
	if errors.Is(err, os.ErrNotExist) {
		return result, fmt.Errorf("there is nothing to move: %s has no %s", settings.DataDir, database.FileName)
	} else if err != nil {
		return result, err
	}
	defer source.Close()
	fleet, err := node.OpenDatabase(ctx, settings)
	if err != nil {
		return result, err
	}
	defer fleet.Close()

	err = database.MoveOnce(ctx, source, fleet, func(tx *database.Tx) (err error) {
		if result.Moved, err = ledger.Move(ctx, source, tx); err == nil {
			result.Objects, err = embedded.Move(ctx, source, tx)
		}
		return err
	})
	if errors.Is(err, database.ErrMoved) {
		return moveResult{AlreadyMoved: true}, nil
	}
	return result, err
}
