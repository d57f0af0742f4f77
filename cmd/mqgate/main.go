// Command mqgate is an authorization gateway for message brokers.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
)

// commandLine has a line for each command. A command is a struct of flags, in a
// file of its own, with the methods Run(*invocation) error and Help() string.
// Run may take a context.Context as well; it is not cancelled by signals.
type commandLine struct {
	Config  string           `short:"c" default:"mqgate.toml" env:"MQGATE_CONFIG" placeholder:"FILE" help:"The configuration file (default: ${default})."`
	Version kong.VersionFlag `help:"Print the version."`

	Init        initCommand        `cmd:"" help:"Write a configuration and a policy folder to start from."`
	Serve       serveCommand       `cmd:"" help:"Run the listeners."`
	Check       checkCommand       `cmd:"" help:"Validate the configuration and the policy, and run the policy's tests."`
	Routes      routesCommand      `cmd:"" help:"Print the route tables that are enforced."`
	Explain     explainCommand     `cmd:"" help:"Print a decision with the Rego and grant lines behind it."`
	WhoCan      whoCanCommand      `cmd:"" help:"Name every principal that can act on an object, and why."`
	Policy      policyCommand      `cmd:"" help:"Test, compare, replay and sign policies."`
	User        userCommand        `cmd:"" help:"Edit the users."`
	ImportUsers importUsersCommand `cmd:"" help:"Add the users and permissions of a RabbitMQ export."`
	Tenant      tenantCommand      `cmd:"" help:"Edit the tenants."`
	Key         keyCommand         `cmd:"" help:"Edit the API keys."`

	Audit auditCommand `cmd:"" help:"Search the audit log, and prove it whole."`
	Usage usageCommand `cmd:"" help:"Print the tenants' metered usage."`

	MoveToFleet moveToFleetCommand `cmd:"" help:"Move a single node's data into a fleet."`

	RunDraft runDraftCommand `cmd:"" hidden:"" help:"Try a draft of the console's playground."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands in a shell."`
	Complete   completeCommand   `cmd:"" hidden:"" help:"Print what can follow the words of a command line."`
}

// invocation is what every command runs with.
type invocation struct {
	configPath string
	stdin      io.Reader
	// stdout is for the result, stderr for remarks and progress.
	stdout, stderr *output.Stream
}

// jsonFlag is embedded in each command that prints a result.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print the result as JSON."`
}

const (
	exitSuccess = 0
	exitFinding = 1
	exitFailure = 2
)

// errFinding ends a command that ran well and found something: a refusal, a
// difference, tampering. By itself it prints nothing; wrapped, it prints like
// any error. Every other error is one of usage or configuration.
var errFinding = errors.New("check failed")

const description = `An authorization gateway for message brokers: RabbitMQ's management API and Queen MQ, behind Rego and Casbin, with every decision on record.

Start with "mqgate init DIR". The exit code is 0 for success, 1 for a finding (refused, differs, tampered) and 2 for an error of usage or configuration.`

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	call := &invocation{stdin: os.Stdin, stdout: output.NewStream(os.Stdout), stderr: output.NewStream(os.Stderr)}
	var line commandLine
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := newParser(&line).Parse(args)
	if err != nil {
		call.stderr.Printf("mqgate: %s\nRun \"%s --help\" for usage.\n", output.SafeLines(err.Error()), commandOf(err))
		return exitFailure
	}
	call.configPath = line.Config
	if err = command.Run(call); err == nil {
		err = call.stdout.Err()
	}
	if err == nil {
		return exitSuccess
	}
	if err.Error() != errFinding.Error() {
		call.stderr.Printf("mqgate: %s\n", strings.ReplaceAll(output.SafeLines(err.Error()), "\n", "\n        "))
	}
	if errors.Is(err, errFinding) {
		return exitFinding
	}
	return exitFailure
}

func newParser(line *commandLine) *kong.Kong {
	return kong.Must(line,
		kong.Name("mqgate"),
		kong.Description(description),
		kong.Vars{"version": "mqgate " + buildVersion()},
		kong.BindTo(context.Background(), (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
}

// commandOf names the command that was being parsed when parsing failed.
func commandOf(err error) string {
	if failed, ok := errors.AsType[*kong.ParseError](err); ok && failed.Context != nil && failed.Context.Selected() != nil {
		return failed.Context.Selected().FullPath()
	}
	return "mqgate"
}
