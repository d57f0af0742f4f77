package analysis

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
)

// Grounds is why a policy answers as it does.
type Grounds struct {
	Reasons []string `json:"reasons"`
	// Lines are the deciding rules and grants, as "file:line".
	Lines []string `json:"lines"`
}

// A group of many decisions keeps this many reasons, and as many lines.
const maxGrounds = 8

func (g *Grounds) add(reasons, lines []string) {
	g.Reasons, g.Lines = addDistinct(g.Reasons, maxGrounds, reasons...), addDistinct(g.Lines, maxGrounds, lines...)
}

func groundsOf(verdict *audit.Verdict) Grounds {
	return Grounds{append([]string{}, verdict.Reasons...), append([]string{}, verdict.Lines...)}
}

// addDistinct never returns nil, so that JSON has a list.
func addDistinct(list []string, limit int, more ...string) []string {
	if list == nil {
		list = []string{}
	}
	for _, item := range more {
		if len(list) < limit && !slices.Contains(list, item) {
			list = append(list, strings.Clone(item))
		}
	}
	return list
}

// Quote is a line of a policy.
type Quote struct {
	// At is "file:line".
	At   string `json:"at"`
	Text string `json:"text"`
}

// Quotes looks up "file:line" positions in a policy's files.
func Quotes(files engine.Files, positions []string) []Quote {
	quotes := make([]Quote, len(positions))
	for i, at := range positions {
		quotes[i].At = at
		colon := strings.LastIndexByte(at, ':')
		number, _ := strconv.Atoi(at[colon+1:])
		for line := range strings.Lines(files[at[:max(colon, 0)]]) {
			if number--; number == 0 {
				quotes[i].Text = strings.TrimSpace(line)
				break
			}
		}
	}
	return quotes
}

// String gives the reasons, and the lines in brackets.
func (g Grounds) String() string {
	if len(g.Lines) == 0 {
		return strings.Join(g.Reasons, "; ")
	}
	return strings.Join(g.Reasons, "; ") + " (" + strings.Join(g.Lines, ", ") + ")"
}
