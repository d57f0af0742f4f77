package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/node"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
)

type policyReplayCommand struct {
	Dir string `arg:"" help:"The candidate: a whole policy folder."`

	Since    pastTime `placeholder:"TIME" help:"From this time on: 2h, 7d, 2027-01-31 (UTC) or 2027-01-31T09:00:00+01:00."`
	Until    pastTime `placeholder:"TIME" help:"Before this time."`
	Against  string   `placeholder:"DIR" xor:"baseline" help:"Compare with the policy in this folder, not the configured one."`
	Recorded bool     `xor:"baseline" help:"Compare with the answers that were given, under whichever revision."`
	Each     bool     `help:"Print every flip as a line of JSON, and no summary."`
	limitFlag
	jsonFlag
}

func (*policyReplayCommand) Help() string {
	return `Decides each request in the audit log again, with the users, keys, names, address and time of its day, and reports those that the candidate answers differently: allowed, refused, or with other rows.

A record from an older revision is decided under the configured policy as well, and that answer counts, so that earlier changes are not blamed on the candidate. A request that a limit turned away counts as allowed. The exit code is 1 if anything flips.

Example:

    mqgate policy replay candidate --since 7d`
}

func (c *policyReplayCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	options, err := c.options(call, settings)
	if err != nil {
		return err
	}
	archive, err := openArchive(ctx, settings)
	if err != nil {
		return err
	}
	progress := call.stderr.Progress("Records replayed")
	options.Progress = progress.Update
	replay, err := archive.Replay(ctx, options)
	progress.Done()
	switch {
	case err != nil:
		return err
	case replay.Records == 0:
		call.warn("the audit log has no decision to replay")
	case replay.Older > 0 && replay.Candidate == replay.Baseline:
		call.warn("the candidate is the policy that it is compared with; --recorded compares it with the answers that were given")
	}
	if c.JSON && !c.Each {
		if err := call.stdout.JSON(replay); err != nil {
			return err
		}
	} else if !c.Each {
		c.print(call.stdout, replay)
	}
	return findingIf(replay.Flipped > 0)
}

func (c *policyReplayCommand) options(call *invocation, settings *config.Config) (options analysis.ReplayOptions, err error) {
	options = analysis.ReplayOptions{Listeners: node.Listeners(settings), Filter: audit.Filter{Since: time.Time(c.Since), Until: time.Time(c.Until)}}
	if until := options.Filter.Until; !until.IsZero() && !options.Filter.Since.Before(until) {
		return options, errors.New("--since must be before --until; a date stands for its start")
	}
	if options.Candidate, err = compileFolder(settings, c.Dir); err == nil && !c.Recorded {
		options.Baseline, err = compileFolder(settings, c.Against)
	}
	if c.Each {
		options.Each = func(record *audit.Record, flip analysis.Flip) error {
			return call.stdout.JSONLine(struct {
				ID        audit.ID  `json:"id"`
				Time      time.Time `json:"time"`
				Principal string    `json:"principal"`
				Method    string    `json:"method"`
				Path      string    `json:"path"`
				analysis.Flip
			}{record.ID, record.Time, record.Caller.Value.Name(), record.Method, record.Path, flip})
		}
	}
	return options, err
}

var flipTitles = map[analysis.Effect]struct {
	style      output.Style
	verb, what string
}{
	analysis.NowAllowed:  {output.Good, "+ ALLOWED", ""},
	analysis.RowsAllowed: {output.Good, "+ MORE ROWS", "in "},
	analysis.NowRefused:  {output.Bad, "- REFUSED", ""},
	analysis.RowsRefused: {output.Bad, "- FEWER ROWS", "in "},
}

func (c *policyReplayCommand) print(out *output.Stream, replay *analysis.Replay) {
	out.Printf("%s\n", out.Paint(output.Strong, fmt.Sprintf("%d of %s would flip.", replay.Flipped, output.Count(replay.Records, "recorded decision"))))
	d := newDetails(out)
	for _, group := range replay.Groups {
		title := flipTitles[group.Effect]
		out.Printf("\n%s %s%s\n", out.Paint(title.style, title.verb), title.what, output.Count(group.Count, "request"))
		d.add("because", group.Grounds.String())
		d.add("who", c.tally(group.Principals))
		d.add("what", c.tally(group.Objects))
		d.add("routes", c.tally(group.Routes))
		var ids []string
		for _, id := range group.Examples {
			ids = append(ids, id.String())
		}
		d.add("such as", c.some(ids))
		d.end()
	}
	if c.Recorded {
		out.Printf("\nCompared %s with the answers that were given.\n", replay.Candidate)
	} else {
		out.Printf("\nCompared %s with %s.\n", replay.Candidate, replay.Baseline)
	}
	if replay.Older > 0 {
		out.Printf("%s from other revisions went through both.\n", output.Count(replay.Older, "record"))
	}
	printNotes(out, "Not covered", replay.Gaps)
}

func (c *policyReplayCommand) tally(tally analysis.Tally) string {
	var texts []string
	for _, count := range tally.Top() {
		texts = append(texts, fmt.Sprintf("%s (%d)", count.Value, count.Count))
	}
	return c.some(texts)
}
