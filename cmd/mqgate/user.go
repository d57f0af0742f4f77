package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/identity"
)

type userCommand struct {
	Add userAddCommand `cmd:"" help:"Add a user of the broker, or of the admin listener."`
}

type userAddCommand struct {
	Name          string   `arg:"" help:"The name to log in with."`
	Tags          []string `name:"tag" aliases:"tags" placeholder:"TAG" help:"A tag, such as management, monitoring or administrator."`
	Vhosts        []string `name:"vhost" sep:"none" placeholder:"VHOST" xor:"vhosts,admin-vhost" help:"A vhost that the user may use. Repeat it for more."`
	AllVhosts     bool     `xor:"vhosts,admin-all" help:"Let the user use every vhost, future ones too."`
	Configure     string   `placeholder:"PATTERN" help:"The names that the user may declare and delete."`
	Write         string   `placeholder:"PATTERN" help:"The names that the user may publish to."`
	Read          string   `placeholder:"PATTERN" help:"The names that the user may consume from."`
	PasswordStdin bool     `help:"Read the password from standard input instead of generating one."`
	Admin         bool     `xor:"admin-vhost,admin-all,admin-file" help:"Add a user of the admin listener, whose tags are auditor, monitoring and enforcer."`
	File          string   `xor:"admin-file" placeholder:"FILE" help:"The included file to add to, instead of the main one."`
	jsonFlag
}

func (*userAddCommand) Help() string {
	return `The password is generated and printed once, or read from standard input. Only its argon2id hash is stored.

A user needs a tag such as management to use the management API. It sees only the vhosts that you give. The patterns are RabbitMQ's regular expressions, and one that is left out allows nothing.

Examples:

    mqgate user add alice --tag management --vhost prod --read '.*' --write '^app\.'
    mqgate user add grafana --admin --tag monitoring --password-stdin < password.txt`
}

type userAdded struct {
	Name string `json:"name"`
	File string `json:"file"`
	// Password is set only if it was generated.
	Password string `json:"password,omitempty"`
}

func (c *userAddCommand) Run(ctx context.Context, call *invocation) error {
	permissions, err := c.permissions()
	if err != nil {
		return err
	}
	added, password := userAdded{Name: c.Name}, rand.Text()
	if !c.PasswordStdin {
		added.Password = password
	} else if password, err = readPassword(call.stdin); err != nil {
		return err
	}
	hash := identity.HashPassword(password)
	err = call.edit(ctx, func(editor *config.Editor) (err error) {
		if c.Admin {
			added.File, err = editor.AddAdmin(c.Name, hash, c.Tags)
		} else {
			added.File, err = editor.AddUsers(c.File, config.NewUser{Name: c.Name, PasswordHash: hash, Tags: c.Tags, Permissions: permissions})
		}
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return call.stdout.JSON(added)
	}
	call.stderr.Printf("Added the user %s to %s.\n", output.Safe(added.Name), output.Safe(added.File))
	if added.Password != "" {
		call.stderr.Printf("This password is not shown again:\n")
		call.stdout.Printf("%s\n", added.Password)
	}
	return nil
}

func (c *userAddCommand) permissions() ([]config.NewPermission, error) {
	entry := config.NewPermission{Configure: c.Configure, Write: c.Write, Read: c.Read}
	if c.AllVhosts {
		return []config.NewPermission{entry}, nil
	}
	if len(c.Vhosts) == 0 && entry != (config.NewPermission{}) {
		return nil, errors.New("a pattern needs --vhost or --all-vhosts")
	}
	var entries []config.NewPermission
	for _, entry.Vhost = range c.Vhosts {
		// An unset shell variable must not open every vhost.
		if entry.Vhost == "" {
			return nil, errors.New("--vhost is empty; for every vhost, use --all-vhosts")
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func readPassword(stdin io.Reader) (string, error) {
	const maxBytes = 4096
	content, err := io.ReadAll(io.LimitReader(stdin, maxBytes+1))
	if err != nil {
		return "", err
	}
	password, err := config.SecretText(content)
	if err != nil || password == "" || len(content) > maxBytes || strings.Contains(password, "\n") {
		return "", errors.New("standard input must hold the password: one line of at most 4 KiB")
	}
	return password, nil
}
