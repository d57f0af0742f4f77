package main

import (
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/analysis"
)

// maxMarkdownBytes leaves room in the 65,536 characters of a comment on GitHub.
const maxMarkdownBytes = 55_000

// code makes text a code span, in which Markdown knows no markup, link or mention.
func code(text string) string {
	text, fence := output.Safe(text), "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || strings.TrimSpace(text) != text || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

func codes(first []string, total int) string {
	spans := make([]string, len(first))
	for i, text := range first {
		spans[i] = code(text)
	}
	return someOf(spans, total)
}

func (c *policyDiffCommand) printMarkdown(out *output.Stream, diff *analysis.Difference) {
	out.Printf("### Policy diff\n\n**%s**\n", diffFinding(diff))
	var sections []string
	for _, route := range diff.Routes {
		sections = append(sections, fmt.Sprintf("\n#### Route %s\n\n- **Was:** %s\n- **Now:** %s\n",
			code(string(route.Surface)+" "+route.Route), code(orAbsent(route.Before)), code(orAbsent(route.After))))
	}
	for _, change := range diff.Changes {
		sections = append(sections, c.changeInMarkdown(change))
	}
	room := maxMarkdownBytes
	for i, section := range sections {
		if room -= len(section); room < 0 && c.Limit != 0 {
			out.Printf("\n**%s left out.** `mqgate policy diff` prints all.\n", output.Count(len(sections)-i, "more change"))
			break
		}
		out.Printf("%s", section)
	}
	out.Printf("\n%s\n\nNot covered:\n\n", diffCoverage(diff))
	for _, gap := range diff.Gaps {
		out.Printf("- %s\n", strings.ReplaceAll(output.Safe(gap), "*", `\*`))
	}
}

func (c *policyDiffCommand) changeInMarkdown(change *analysis.Change) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n#### %s %s\n\n", map[bool]string{true: "Gain", false: "Lose"}[change.Gain], changeTitle(change))
	line := func(label string, first []string, total int) {
		if total > 0 {
			fmt.Fprintf(&text, "- **%s:** %s\n", label, codes(first[:c.of(len(first))], total))
		}
	}
	line("Who", change.Principals, len(change.Principals))
	line("What", change.Objects.First(c.of(change.Objects.Len())), change.Objects.Len())
	line("In", change.Scopes, len(change.Scopes))
	for _, way := range change.Ways {
		line("Through", []string{c.describeWay(way)}, 1)
	}
	line("Now", []string{change.Grounds.String()}, 1)
	return text.String()
}
