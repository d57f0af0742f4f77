package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/identity"
)

type keyCommand struct {
	Add    keyAddCommand    `cmd:"" help:"Generate an API key of the gateway."`
	Revoke keyRevokeCommand `cmd:"" help:"Remove an API key."`
}

type keyAddCommand struct {
	Name    string   `arg:"" help:"The name by which grants and the audit log refer to the key."`
	Tenant  string   `help:"The tenant that the key acts for. An operator's key has none."`
	Scopes  []string `name:"scope" aliases:"scopes" required:"" placeholder:"SCOPE" help:"One or more of produce, consume, read and admin; or operator."`
	Expires *string  `placeholder:"WHEN" help:"A lifetime (90d), a date (2030-01-31) or a time (2030-01-31T18:00:00Z)."`
	File    string   `placeholder:"FILE" help:"The file to add to, instead of the one that holds the tenant."`
	jsonFlag
}

func (*keyAddCommand) Help() string {
	return `Prints the key once, alone on standard output, and stores only its SHA-256. Clients send it as "Authorization: Bearer KEY".

Examples:

    mqgate key add acme-ingest --tenant acme --scope produce
    mqgate key add acme-worker --tenant acme --scope consume,read --expires 90d
    mqgate key add on-call --scope operator`
}

type keyAdded struct {
	Name    string    `json:"name"`
	Key     string    `json:"key"`
	Tenant  string    `json:"tenant,omitempty"`
	Scopes  []string  `json:"scopes"`
	Expires time.Time `json:"expires,omitzero"`
	File    string    `json:"file"`
}

// keyPrefix makes a key look like those of Queen's own proxy.
const keyPrefix = "qk_live_"

func (c *keyAddCommand) Run(ctx context.Context, call *invocation) error {
	if len(c.Scopes) == 0 {
		return errors.New("--scope is empty")
	}
	expires, err := c.expiry(time.Now())
	if err != nil {
		return err
	}
	random := make([]byte, 32)
	rand.Read(random)
	added := keyAdded{Name: c.Name, Key: keyPrefix + base64.RawURLEncoding.EncodeToString(random), Tenant: c.Tenant, Scopes: c.Scopes, Expires: expires}
	err = call.edit(ctx, func(editor *config.Editor) (err error) {
		added.File, err = editor.AddKey(c.File, config.NewKey{
			Name: c.Name, Tenant: c.Tenant, Scopes: c.Scopes, SHA256: sha256.Sum256([]byte(added.Key)), Expires: expires,
		})
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return call.stdout.JSON(added)
	}
	call.stderr.Printf("Added the key %s to %s. It is not shown again:\n", output.Safe(added.Name), output.Safe(added.File))
	call.stdout.Printf("%s\n", added.Key)
	return nil
}

func (c *keyAddCommand) expiry(now time.Time) (time.Time, error) {
	if c.Expires == nil {
		return time.Time{}, nil
	}
	expires, err := config.ParseTime(*c.Expires)
	if lifetime, lifetimeErr := config.ParseDuration(*c.Expires); lifetimeErr == nil {
		expires = now.Add(lifetime)
	} else if err != nil {
		return time.Time{}, fmt.Errorf("--expires %q: %w, or a lifetime such as 90d", *c.Expires, err)
	}
	if expires = expires.UTC().Truncate(time.Second); !expires.After(now) {
		return time.Time{}, fmt.Errorf("--expires %q is in the past", *c.Expires)
	}
	return expires, nil
}

type keyRevokeCommand struct {
	Name string `arg:"" help:"The key's name, or the key itself."`
	jsonFlag
}

func (*keyRevokeCommand) Help() string {
	return `Removes the key from whichever file holds it. A running server refuses it within two seconds. If a key has leaked and you do not know its name, give the key itself.

Example:

    mqgate key revoke acme-ingest`
}

func (c *keyRevokeCommand) Run(ctx context.Context, call *invocation) error {
	revoked := struct {
		Name string `json:"name"`
		File string `json:"file"`
	}{Name: c.Name}
	err := call.edit(ctx, func(editor *config.Editor) (err error) {
		directory := editor.Config.Directory
		if key := directory.Key(sha256.Sum256([]byte(c.Name))); key != nil {
			revoked.Name = key.Name
		} else if strings.HasPrefix(c.Name, "qk_") && directory.Principal(identity.KindKey, c.Name) == nil {
			return errors.New("that key is not configured")
		}
		revoked.File, err = editor.RemoveKey(revoked.Name)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return call.stdout.JSON(revoked)
	}
	call.stderr.Printf("Removed the key %s from %s.\n", output.Safe(revoked.Name), output.Safe(revoked.File))
	return nil
}
