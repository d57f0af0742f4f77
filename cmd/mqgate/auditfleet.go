package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/audit"
)

// readAudit takes inspected settings, so that only a command which gets as far
// as a fleet's log needs the password of its database.
func readAudit(ctx context.Context, settings *config.Config) (logs *audit.Fleet, err error) {
	if settings.Cluster.Enabled() {
		if settings, err = config.InspectData(settings.Path); err != nil {
			return nil, err
		}
	}
	return node.ReadAudit(ctx, settings)
}

// open returns the logs that the flag stands for, and whether they are a fleet's.
func (f auditDirFlag) open(ctx context.Context, call *invocation) (logs *audit.Fleet, shared bool, err error) {
	if f.Dir != "" {
		return audit.NewFleet(audit.NewReader(f.Dir), nil), false, nil
	}
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return nil, false, err
	}
	logs, err = readAudit(ctx, settings)
	return logs, settings.Cluster.Enabled(), err
}

func (c *auditVerifyCommand) verifyFleet(ctx context.Context, call *invocation, logs *audit.Fleet, own audit.Options) error {
	options := audit.VerifyOptions{Heads: c.Head}
	hostKeys, err := c.trustedKeys(own) // A host that is no node has none of its own.
	if len(c.PublicKey) > 0 {
		if options.Keys = hostKeys; err != nil {
			return err
		}
	}
	progress := call.stderr.Progress("Verifying")
	options.Progress = progress.Update
	report, err := logs.Verify(ctx, options, hostKeys)
	progress.Done()
	if err != nil {
		return err
	}
	problems := slices.Clone(report.Problems)
	for _, log := range report.Logs {
		for _, problem := range log.Problems {
			problem.File = filepath.Join(cmp.Or(log.Folder, log.Name), problem.File)
			problems = append(problems, problem)
		}
	}
	if c.JSON {
		err = call.stdout.JSON(struct {
			Whole bool `json:"whole"`
			*audit.FleetReport
		}{len(problems) == 0, report})
	} else {
		printProblems(call.stdout, "", problems)
		err = c.printLogs(call.stdout, report.Logs)
	}
	if err == nil && len(problems) > 0 {
		return errFinding
	}
	return err
}

func (c *auditVerifyCommand) printLogs(out *output.Stream, logs []audit.LogReport) error {
	table := out.Table()
	for _, log := range logs {
		title := log.Name + " in PostgreSQL"
		if log.Folder != "" {
			// Its head may not be shipped yet, and so would fail the next verification.
			title, log.Head = log.Folder+" on this host", audit.Head{}
		}
		table.StyledRow(output.Cell{Text: "Log", Style: output.Strong}, output.Cell{Text: title, Style: output.Strong})
		addFindings(table, log.Report)
	}
	c.addCaveats(table)
	return table.Flush()
}
