package main

import (
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/output"
	"github.com/mqgate/mqgate/engine/analysis"
)

// limitFlag keeps long lists readable.
type limitFlag struct {
	Limit uint `short:"n" default:"8" placeholder:"N" help:"Print at most N names of each list, or all for 0 (default: ${default}). JSON has all."`
}

func (f limitFlag) of(total int) int {
	if f.Limit == 0 {
		return total
	}
	return int(min(f.Limit, uint(total)))
}

// some writes the first names of a list.
func (f limitFlag) some(names []string) string { return someOf(names[:f.of(len(names))], len(names)) }

func someOf(first []string, total int) string {
	text := strings.Join(first, ", ")
	if total > len(first) {
		text += fmt.Sprintf(" and %d more", total-len(first))
	}
	return text
}

// details prints labelled lines under a heading.
type details struct{ table *output.Table }

func newDetails(out *output.Stream) details { return details{out.Table()} }

// add prints one line for each text that is not empty, and the label once.
func (d details) add(label string, texts ...string) {
	for _, text := range texts {
		if text != "" {
			d.table.StyledRow(output.Cell{Text: fmt.Sprintf("  %-8s", label), Style: output.Faint}, output.Cell{Text: text})
			label = ""
		}
	}
}

// end leaves a write's error with the stream.
func (d details) end() { _ = d.table.Flush() }

func printQuotes(out *output.Stream, quotes []analysis.Quote) {
	table := out.Table()
	for _, quote := range quotes {
		table.StyledRow(output.Cell{Text: "  " + quote.At, Style: output.Strong}, output.Cell{Text: strings.ReplaceAll(quote.Text, "\t", " ")})
	}
	_ = table.Flush() // the stream keeps the error
}

func printNotes(out *output.Stream, heading string, notes []string) {
	if len(notes) > 0 {
		out.Printf("\n%s\n", out.Paint(output.Caution, heading))
	}
	for _, note := range notes {
		out.Printf("  %s\n", output.Safe(note))
	}
}

// describeWay names a way's first routes.
func (f limitFlag) describeWay(way analysis.Way) string {
	const fewRoutes = 2
	shown := way.Routes
	if f.Limit != 0 && way.Action != "" {
		shown = shown[:min(len(shown), fewRoutes)]
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s", way.Surface, way.Action)) + ": " + someOf(shown[:f.of(len(shown))], len(way.Routes))
}
