package main

import (
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/audit"
)

type auditCommand struct {
	Query     auditQueryCommand     `cmd:"" help:"Print the decisions that match."`
	Verify    auditVerifyCommand    `cmd:"" help:"Prove that no record was changed, added or removed."`
	RotateKey auditRotateKeyCommand `cmd:"" help:"Replace the key that signs the log."`
}

// auditDirFlag lets an auditor work on a copy of the log, without the configuration.
type auditDirFlag struct {
	Dir string `placeholder:"DIR" help:"Read the log in this folder, and no configuration."`
}

func (f auditDirFlag) locate(call *invocation) (audit.Options, error) {
	if f.Dir != "" {
		return audit.Options{Dir: f.Dir}, nil
	}
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return audit.Options{}, err
	}
	return audit.Options{Dir: node.AuditDir(settings), SigningKey: settings.Audit.SigningKey}, nil
}

// pastTime is a flag that takes a moment, a date, or how long ago.
type pastTime time.Time

// UnmarshalText is how kong reads the flag.
func (t *pastTime) UnmarshalText(text []byte) error {
	moment, err := config.ParsePast(string(text))
	*t = pastTime(moment)
	return err
}

type auditRotateKeyCommand struct {
	jsonFlag
}

func (*auditRotateKeyCommand) Help() string {
	return `Run it as the user that the server runs as. A running server changes over within a second. The old private key is gone afterwards; the old public keys stay in the file beside the key, since older records need them.

Give that file to whoever verifies the log.`
}

func (c *auditRotateKeyCommand) Run(call *invocation) error {
	log, err := auditDirFlag{}.locate(call)
	if err != nil {
		return err
	}
	key, err := audit.RotateKey(log.KeyPath())
	if err != nil {
		return err
	}
	result := struct {
		Key        string `json:"key"`
		PublicKeys string `json:"public_keys"`
	}{audit.Fingerprint(key), audit.PublicKeyPath(log.KeyPath())}
	if c.JSON {
		return call.stdout.JSON(result)
	}
	call.stdout.Printf("The audit log is now signed by key %s.\nGive %s to whoever verifies it.\n", result.Key, output.Safe(result.PublicKeys))
	return nil
}
