package main

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mqgate/mqgate/policies"
)

var (
	//go:embed audit_queues.rego.tmpl
	auditQueuesRule string
	//go:embed candidate.rego.tmpl
	candidateRule string
)

const contractorGrants = `
g, user:carol, role:contractors
p, role:contractors, vhost:prod, queue:payroll.*, read, deny
`

// writePolicies starts the live policy as shipped, and the candidate with all the demo's rules.
func (f folder) writePolicies() error {
	for _, dir := range []string{"policies", "candidate"} {
		if err := os.CopyFS(f.path(dir), policies.Files); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.Join(f.addRules("candidate"), os.WriteFile(f.path("candidate/office.rego"), []byte(candidateRule), 0o600))
}

// addRules gives a policy a rule and a grant of the team's own.
func (f folder) addRules(dir string) error {
	shipped, err := fs.ReadFile(policies.Files, "grants.csv")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(f.path(dir), "grants.csv"), append(shipped, contractorGrants...), 0o600),
		os.WriteFile(filepath.Join(f.path(dir), "audit_queues.rego"), []byte(auditQueuesRule), 0o600),
	)
}
