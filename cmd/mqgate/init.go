package main

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/policies"
)

//go:embed init.toml
var configTemplate string

type initCommand struct {
	Dir string `arg:"" help:"The folder to set up. It is created if it is missing."`
	jsonFlag
}

func (*initCommand) Help() string {
	return `Writes DIR/mqgate.toml, and DIR/policies with the shipped Rego, route tables and grants for you to edit. The management API is on, over the embedded broker, and every listener is on loopback.

Two passwords are generated. They are printed once, and only their hashes are stored. Nothing that exists is overwritten.

Example:

    mqgate init demo
    mqgate serve --config demo/mqgate.toml`
}

type generatedLogin struct {
	Name     string `json:"name"`
	Password string `json:"password"`
	Hash     string `json:"-"`
}

func generateLogin(name string) generatedLogin {
	password := rand.Text()
	return generatedLogin{Name: name, Password: password, Hash: identity.HashPassword(password)}
}

type initResult struct {
	Config     string         `json:"config"`
	Policies   string         `json:"policies"`
	Management generatedLogin `json:"management"`
	Admin      generatedLogin `json:"admin"`
}

func (c *initCommand) Run(call *invocation) error {
	result := initResult{
		Config:   filepath.Join(c.Dir, "mqgate.toml"),
		Policies: filepath.Join(c.Dir, "policies"),
		// Not "admin", which many an imported broker has too.
		Management: generateLogin("mqgate-admin"),
		Admin:      generateLogin("root"),
	}
	if err := os.MkdirAll(c.Dir, 0o750); err != nil {
		return err
	}
	if err := result.write(); err != nil {
		if refused, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already; nothing was written", refused.Path)
		}
		return err
	}
	if c.JSON {
		return call.stdout.JSON(result)
	}
	call.stdout.Printf("Wrote %s and %s. These passwords are not shown again:\n\n", output.Safe(result.Config), output.Safe(result.Policies))
	logins := call.stdout.Table("LISTENER", "USER", "PASSWORD")
	logins.Row("management", result.Management.Name, result.Management.Password)
	logins.Row("admin", result.Admin.Name, result.Admin.Password)
	err := logins.Flush()
	call.stdout.Printf("\nNext: mqgate serve --config %s\n", output.Safe(result.Config))
	return err
}

// write creates the file and the folder, or neither.
func (r initResult) write() error {
	file, err := os.OpenFile(r.Config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(template.Must(template.New("").Parse(configTemplate)).Execute(file, r), file.Close())
	if err == nil {
		err = r.writePolicies()
	}
	if err != nil {
		return errors.Join(err, os.Remove(r.Config))
	}
	return nil
}

func (r initResult) writePolicies() error {
	if err := os.Mkdir(r.Policies, 0o750); err != nil {
		return err
	}
	if err := os.CopyFS(r.Policies, policies.Files); err != nil {
		return errors.Join(err, os.RemoveAll(r.Policies))
	}
	return nil
}
