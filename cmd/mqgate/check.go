package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/source"
)

type checkCommand struct {
	SkipSecrets bool `help:"Read no certificate, and no secret from the environment or a file. For CI, which has none."`
	jsonFlag
}

func (*checkCommand) Help() string {
	return `Reads what "mqgate serve" would: the configuration with its includes, secrets and certificates, the policy and the shadow policy. It compiles the Rego strictly and runs its tests and cases. It opens no port, asks no other server and writes nothing, so it is safe beside a running mqgate.

Each fault is printed with its file and line, and the exit code is then 2. Warnings leave it at 0.

Example:

    mqgate check --config /etc/mqgate/mqgate.toml`
}

type checkResult struct {
	OK       bool      `json:"ok"`
	Faults   []problem `json:"faults"`
	Warnings []problem `json:"warnings"`
	Users    int       `json:"users"`
	Admins   int       `json:"admin_users"`
	Plans    int       `json:"plans"`
	Tenants  int       `json:"tenants"`
	Keys     int       `json:"keys"`

	Policy *policySummary `json:"policy,omitempty"`
	Shadow *policySummary `json:"shadow_policy,omitempty"`
}

type policySummary struct {
	Revision     string `json:"revision"`
	GrantLines   int    `json:"grant_lines"`
	TestsPassed  int    `json:"tests_passed"`
	TestsSkipped int    `json:"tests_skipped"`
	CasesPassed  int    `json:"cases_passed"`
}

type problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (c *checkCommand) Run(ctx context.Context, call *invocation) error {
	load := config.Load
	if c.SkipSecrets {
		load = config.Inspect
	}
	var result checkResult
	var warnings []error
	settings, err := load(call.configPath)
	if err == nil {
		err = c.check(ctx, settings, &result)
		warnings = settings.Warnings
	}
	if c.JSON {
		result.OK, result.Faults, result.Warnings = err == nil, problems(err), problems(warnings...)
		return errors.Join(err, call.stdout.JSON(result))
	}
	for _, warning := range warnings {
		call.warn(warning.Error())
	}
	if err == nil {
		result.print(call)
	}
	return err
}

func (c *checkCommand) check(ctx context.Context, settings *config.Config, result *checkResult) error {
	d := settings.Directory
	result.Users, result.Admins, result.Plans, result.Tenants, result.Keys = len(d.Users), len(d.Admins), len(d.Plans), len(d.Tenants), len(d.Keys)
	var credentialsErr, policyErr, shadowErr error
	if !c.SkipSecrets {
		credentialsErr = node.CheckCredentials(settings)
	}
	result.Policy, policyErr = checkPolicy(ctx, settings)
	if errors.Is(policyErr, node.ErrNoBundle) {
		settings.Warnings, policyErr = append(settings.Warnings, policyErr), nil
	}
	if settings.ShadowPolicyDir != "" {
		shadow := *settings
		shadow.PolicyDir, shadow.Bundle = settings.ShadowPolicyDir, config.Bundle{}
		if result.Shadow, shadowErr = checkPolicy(ctx, &shadow); shadowErr != nil {
			shadowErr = errors.Join(errors.New("the shadow policy does not load:"), shadowErr)
		}
	}
	return errors.Join(credentialsErr, policyErr, shadowErr)
}

func checkPolicy(ctx context.Context, settings *config.Config) (*policySummary, error) {
	revision, err := node.LoadPolicy(ctx, settings)
	if err == nil {
		err = node.CheckRoutes(settings, revision)
	}
	if err != nil {
		return nil, err
	}
	summary := &policySummary{Revision: revision.ID(), GrantLines: revision.Stats().GrantLines}
	if summary.CasesPassed, err = requireCases(settings, revision, settings.PolicyDir); err != nil {
		return nil, err
	}
	for _, test := range revision.Tests() {
		if test.Skipped {
			summary.TestsSkipped++
		} else {
			summary.TestsPassed++
		}
	}
	return summary, nil
}

// problems takes joined errors apart.
func problems(faults ...error) []problem {
	found := []problem{}
	for _, fault := range faults {
		switch fault := fault.(type) { //nolint:errorlint // unwrapping further would drop what the wrappers say
		case nil:
		case *source.Error:
			found = append(found, problem{fault.Position.File, fault.Position.Line, fault.Err.Error()})
		case interface{ Unwrap() []error }:
			found = append(found, problems(fault.Unwrap()...)...)
		default:
			found = append(found, problem{Message: fault.Error()})
		}
	}
	return found
}

func (r *checkResult) print(call *invocation) {
	ok, count := call.stdout.Paint(output.Good, "ok"), output.Count
	call.stdout.Printf("%s  %s: %s, %s, %s, %s, %s\n", ok, output.Safe(call.configPath),
		count(r.Users, "user"), count(r.Admins, "admin user"), count(r.Plans, "plan"), count(r.Tenants, "tenant"), count(r.Keys, "key"))
	if r.Policy != nil {
		call.stdout.Printf("%s  policy %s\n", ok, r.Policy)
	}
	if r.Shadow != nil {
		call.stdout.Printf("%s  shadow policy %s\n", ok, r.Shadow)
	}
}

func (p *policySummary) String() string {
	text := fmt.Sprintf("%s: %s, %s passed", p.Revision, output.Count(p.GrantLines, "grant line"), output.Count(p.TestsPassed, "test"))
	if p.CasesPassed > 0 {
		text += fmt.Sprintf(", %s passed", output.Count(p.CasesPassed, "case"))
	}
	if p.TestsSkipped > 0 {
		text += fmt.Sprintf(", %d skipped", p.TestsSkipped)
	}
	return text
}
