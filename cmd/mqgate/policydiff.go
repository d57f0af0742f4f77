package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/analysis"
	"github.com/mqgate/mqgate/engine/audit"
)

type policyDiffCommand struct {
	Dir string `arg:"" help:"The candidate: a whole policy folder."`

	Against string   `placeholder:"DIR" help:"Compare with the policy in this folder, not the configured one."`
	Since   pastTime `default:"7d" placeholder:"TIME" help:"Also try the objects that requests have named since then (default: ${default})."`
	At      pastTime `placeholder:"TIME" help:"The clock, for rules that read it (default: now)."`
	addressFlag
	limitFlag
	JSON     bool `name:"json" xor:"format" help:"Print the result as JSON."`
	Markdown bool `xor:"format" help:"Print Markdown for a pull request."`
}

func (*policyDiffCommand) Help() string {
	return `Asks both policies about every configured principal, route and known object. Known are the objects of the embedded broker or of the latest archived lists, those that recent requests named, and those that either policy spells out. It needs no server and no secret. The exit code is 1 if anything changes.

Example:

    mqgate policy diff candidate --markdown`
}

func (c *policyDiffCommand) Run(ctx context.Context, call *invocation) error {
	settings, err := config.Inspect(call.configPath)
	if err != nil {
		return err
	}
	after, err := openPolicy(settings, c.Dir)
	if err != nil {
		return err
	}
	before, err := openPolicy(settings, c.Against)
	if err != nil {
		return err
	}
	known, err := readKnown(ctx, call, settings, &audit.Filter{Since: time.Time(c.Since)})
	if err != nil {
		return err
	}
	progress := call.stderr.Progress("Comparing")
	diff, err := analysis.Diff(ctx, before, after, known, analysis.Circumstances{Time: time.Time(c.At), ClientIP: c.IP}, progress.Update)
	if progress.Done(); err != nil {
		return err
	}
	switch {
	case c.JSON:
		err = call.stdout.JSON(struct {
			Differs bool `json:"differs"`
			*analysis.Difference
		}{diff.Any(), diff})
	case c.Markdown:
		c.printMarkdown(call.stdout, diff)
	default:
		c.print(call.stdout, diff)
	}
	if err != nil {
		return err
	}
	return findingIf(diff.Any())
}

func diffFinding(diff *analysis.Difference) string {
	if !diff.Any() {
		return "Nothing changes."
	}
	who := map[bool]map[string]bool{true: {}, false: {}}
	for _, change := range diff.Changes {
		for _, name := range change.Principals {
			who[change.Gain][name] = true
		}
	}
	finding := fmt.Sprintf("Access is gained by %s and lost by %d.", output.Count(len(who[true]), "principal"), len(who[false]))
	if len(diff.Routes) > 0 {
		finding += fmt.Sprintf(" The route tables differ in %s.", output.Count(len(diff.Routes), "row"))
	}
	return finding
}

func diffCoverage(diff *analysis.Difference) string {
	return fmt.Sprintf("Compared %s with %s for %s, %s and %s.", diff.After, diff.Before,
		output.Count(diff.Covered.Principals, "principal"), output.Count(diff.Covered.Routes, "route"), output.Count(diff.Covered.Objects, "known object"))
}

// changeTitle says what is gained or lost, in the program's own words.
func changeTitle(change *analysis.Change) string {
	var actions []string
	routes := 0
	for _, way := range change.Ways {
		if routes += len(way.Routes); !slices.Contains(actions, string(way.Action)) {
			actions = append(actions, string(way.Action))
		}
	}
	if count := change.Objects.Len(); count > 0 {
		return strings.Join(actions, ", ") + " on " + output.Count(count, string(change.Objects.Kind))
	}
	return output.Count(routes, "route")
}

func (c *policyDiffCommand) print(out *output.Stream, diff *analysis.Difference) {
	out.Printf("%s\n", out.Paint(output.Strong, diffFinding(diff)))
	d := newDetails(out)
	for _, change := range diff.Changes {
		verb := out.Paint(output.Bad, "- LOSE")
		if change.Gain {
			verb = out.Paint(output.Good, "+ GAIN")
		}
		out.Printf("\n%s %s\n", verb, changeTitle(change))
		d.add("who", c.some(change.Principals))
		d.add("what", someOf(change.Objects.First(c.of(change.Objects.Len())), change.Objects.Len()))
		d.add("in", c.some(change.Scopes))
		var ways []string
		for _, way := range change.Ways {
			ways = append(ways, c.describeWay(way))
		}
		d.add("through", ways...)
		d.add("now", change.Grounds.String())
		d.end()
	}
	for _, route := range diff.Routes {
		out.Printf("\n%s %s\n", out.Paint(output.Caution, "~ ROUTE"), output.Safe(string(route.Surface)+" "+route.Route))
		d.add("was", orAbsent(route.Before))
		d.add("now", orAbsent(route.After))
		d.end()
	}
	out.Printf("\n%s\n", diffCoverage(diff))
	printNotes(out, "Not covered", diff.Gaps)
}

func orAbsent(row string) string {
	if row == "" {
		return "not in the table"
	}
	return row
}
