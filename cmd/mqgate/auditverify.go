package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/audit"
)

type auditVerifyCommand struct {
	PublicKey []string     `sep:"none" placeholder:"FILE" help:"Trust the public keys in this PEM file, instead of those beside the signing key. Can be repeated."`
	Head      []audit.Head `placeholder:"ID:HASH" help:"A head kept elsewhere, which the log must still hold. Can be repeated."`
	auditDirFlag
	jsonFlag
}

func (*auditVerifyCommand) Help() string {
	return `Checks every record against the hash chain, every checkpoint's signature, and the archived policies, and exits 1 if anything is amiss. The server may be running. In a fleet it checks every node's log in PostgreSQL, and this host's folder.

Whoever can rewrite the log can often replace the keys beside it, and a log without its tail looks whole. So keep a copy of the public keys elsewhere, and a head: this command prints one, and the server's own log has one every ten seconds.

Example:

	mqgate audit verify --public-key auditor.pub --head "$(cat last-head)"`
}

func (c *auditVerifyCommand) Run(ctx context.Context, call *invocation) error {
	log, err := c.locate(call)
	if err != nil {
		return err
	}
	if logs, shared, err := c.open(ctx, call); err != nil {
		return err
	} else if shared {
		return c.verifyFleet(ctx, call, logs, log)
	}
	keys, err := c.trustedKeys(log)
	if err != nil {
		return err
	}
	progress := call.stderr.Progress("Verifying")
	report, err := audit.NewReader(log.Dir).Verify(ctx, audit.VerifyOptions{Keys: keys, Heads: c.Head, Progress: progress.Update})
	progress.Done()
	if err != nil {
		return err
	}
	whole := len(report.Problems) == 0
	if c.JSON {
		err = call.stdout.JSON(struct {
			Whole bool `json:"whole"`
			*audit.Report
		}{whole, report})
	} else {
		printProblems(call.stdout, log.Dir, report.Problems)
		err = c.printDetails(call.stdout, report)
	}
	if err == nil && !whole {
		return errFinding
	}
	return err
}

func (c *auditVerifyCommand) trustedKeys(log audit.Options) (keys []ed25519.PublicKey, err error) {
	if len(c.PublicKey) == 0 {
		if keys, err = audit.LocalPublicKeys(log.KeyPath()); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no public key at %s: name one with --public-key", audit.PublicKeyPath(log.KeyPath()))
		}
		return keys, err
	}
	for _, path := range c.PublicKey {
		more, err := audit.ReadPublicKeys(path)
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

func printProblems(out *output.Stream, dir string, problems []audit.Problem) {
	if len(problems) == 0 {
		out.Printf("%s\n\n", out.Paint(output.Good, "The audit log is whole."))
		return
	}
	out.Printf("%s\n\n", out.Paint(output.Bad, "The audit log is not what was written: "+output.Count(len(problems), "problem")+"."))
	for _, problem := range problems {
		place := source.Position{File: filepath.Join(dir, problem.File), Line: problem.Line}.String()
		if !problem.ID.IsZero() {
			place += " (record " + problem.ID.String() + ")"
		}
		out.Printf("%s\n  %s\n", out.Paint(output.Strong, place), output.Safe(problem.Message))
	}
	out.Printf("\n")
}

func (c *auditVerifyCommand) printDetails(out *output.Stream, report *audit.Report) error {
	table := out.Table()
	addFindings(table, report)
	c.addCaveats(table)
	return table.Flush()
}

func addCaution(table *output.Table, label, format string, args ...any) {
	table.StyledRow(output.Cell{Text: label, Style: output.Caution}, output.Cell{Text: fmt.Sprintf(format, args...)})
}

func addFindings(table *output.Table, report *audit.Report) {
	if !report.Head.ID.IsZero() {
		table.Row("Head", report.Head.String())
	}
	table.Row("Checked", fmt.Sprintf("%s (%s) in %s, and %s", output.Count(report.Records, "record"),
		output.Count(report.Decisions, "decision"), output.Count(report.Segments, "segment"), output.Count(report.Archived, "archived file")))
	for _, use := range report.Keys {
		table.Row("Key", fmt.Sprintf("%s signed %s to %s", use.Key, use.First, use.Last))
	}
	if !report.DeletedThrough.IsZero() {
		table.Row("Retention", "deleted the records through "+report.DeletedThrough.String())
	}
	for _, crash := range report.Recoveries {
		addCaution(table, "Crash", "%s before %s signed only at the next start; %s cut off",
			output.Count(crash.Unsigned, "record"), crash.ID, output.Count(int(crash.TornBytes), "unfinished byte"))
	}
	if report.Unsigned > 0 {
		addCaution(table, "Unproven", "%s after the head, chained but not signed yet", output.Count(report.Unsigned, "record"))
	}
	for _, head := range report.ExpiredHeads {
		addCaution(table, "Unproven", "the given head %s, whose record retention has deleted", head.ID)
	}
}

func (c *auditVerifyCommand) addCaveats(table *output.Table) {
	if len(c.Head) == 0 {
		addCaution(table, "Unproven", "that no tail was cut off: give an earlier head with --head")
	}
	if len(c.PublicKey) == 0 {
		addCaution(table, "Unproven", "that the keys are the true ones: give your own copy with --public-key")
	}
}
