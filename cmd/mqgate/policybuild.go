package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/renameio/v2"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/bundle"
)

type policyBuildCommand struct {
	Dir      string `arg:"" optional:"" help:"The policy folder (default: the configured one)."`
	Key      string `required:"" placeholder:"FILE" help:"The Ed25519 private key, as \"mqgate policy keygen\" makes it."`
	Output   string `short:"o" default:"bundle.tar.gz" placeholder:"FILE" help:"Where to write the bundle (default: ${default})."`
	Sequence *int64 `placeholder:"N" help:"The number that orders bundles (default: the time in milliseconds). A server takes only a greater one than it has."`
	jsonFlag
}

func (*policyBuildCommand) Help() string {
	return `Compiles the policy, runs its tests and cases, and packs the Rego, route tables, model and grants into an OPA bundle whose signature covers them all. Servers with a [bundle] section poll for it. To go back to an earlier policy, build that again.

Example:

    mqgate policy build --key signing.key --output public/bundle.tar.gz`
}

func (c *policyBuildCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	if c.Dir == "" && settings.Bundle.Enabled() {
		return errors.New("the configuration takes its policy as a bundle: name the folder to build")
	}
	key, err := audit.ReadPrivateKey(c.Key)
	if err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	revision, err := compileFolder(settings, c.Dir)
	if err == nil {
		revision, err = engine.Load(ctx, revision.Files(), revision.Options())
	}
	if err == nil {
		_, err = requireCases(settings, revision, cmp.Or(c.Dir, settings.PolicyDir))
	}
	if err != nil {
		return err
	}
	result := struct {
		File     string `json:"file"`
		Revision string `json:"revision"`
		Sequence int64  `json:"sequence"`
	}{c.Output, revision.ID(), *cmp.Or(c.Sequence, new(time.Now().UnixMilli()))}
	packed, err := bundle.Build(revision, result.Sequence, key)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(c.Output, packed, 0o644); err != nil {
		return fmt.Errorf("writing %s: %w", c.Output, err)
	}
	if c.JSON {
		return call.stdout.JSON(result)
	}
	call.stdout.Printf("Wrote %s: revision %s, sequence %d.\n", output.Safe(c.Output), result.Revision, result.Sequence)
	return nil
}

type policyKeygenCommand struct {
	File string `arg:"" help:"Where to write the private key."`
	jsonFlag
}

func (*policyKeygenCommand) Help() string {
	return `Writes an Ed25519 private key to FILE, and its public half to FILE.pub, after any keys that are in there. Keep FILE where bundles are built, and name FILE.pub as bundle.public_key on the servers. It overwrites no key.

Example:

    mqgate policy keygen signing.key`
}

func (c *policyKeygenCommand) Run(call *invocation) error {
	if _, err := os.Lstat(c.File); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s exists already", c.File))
	}
	if _, err := audit.RotateKey(c.File); err != nil {
		return err
	}
	result := struct {
		PrivateKey string `json:"private_key"`
		PublicKey  string `json:"public_key"`
	}{c.File, audit.PublicKeyPath(c.File)}
	if c.JSON {
		return call.stdout.JSON(result)
	}
	call.stdout.Printf("Keep %s secret, and give %s to the servers.\n", output.Safe(result.PrivateKey), output.Safe(result.PublicKey))
	return nil
}
