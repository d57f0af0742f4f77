package analysis

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/engine/audit"
)

// FlipGroup is the flips that the same lines of the candidate cause.
type FlipGroup struct {
	Effect Effect `json:"effect"`
	Count  int    `json:"count"`
	Grounds
	Principals Tally      `json:"principals"`
	Routes     Tally      `json:"routes"`
	Objects    Tally      `json:"objects"`
	Examples   []audit.ID `json:"examples"`
}

// Tally counts values. Once a replay has seen very many, it takes no new ones.
type Tally struct {
	counts map[string]*int
}

// Top returns the values, the commonest first.
func (t Tally) Top() []audit.Count {
	top := make([]audit.Count, 0, len(t.counts))
	for value, count := range t.counts {
		top = append(top, audit.Count{Value: value, Count: *count})
	}
	slices.SortFunc(top, func(a, b audit.Count) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Value, b.Value)) })
	return top
}

// MarshalJSON writes [Tally.Top].
func (t Tally) MarshalJSON() ([]byte, error) { return json.Marshal(t.Top()) }

const (
	maxExamples = 3
	// Past maxTallied values in all, a tally grows only to fewTallied.
	maxTallied, fewTallied = 200_000, 3
)

type flipGroups struct {
	// byKey has at most a few entries for each line of the candidate.
	byKey   map[flipKey]*FlipGroup
	tallied int
}

type flipKey struct {
	effect      Effect
	first, last string
}

func (g *flipGroups) add(record *audit.Record, s shift) {
	key := flipKey{effect: s.effect}
	if lines := s.verdict.Lines; len(lines) > 0 {
		key.first, key.last = lines[0], lines[len(lines)-1]
	}
	group := g.byKey[key]
	if group == nil {
		if group = (&FlipGroup{Effect: s.effect}); g.byKey == nil {
			g.byKey = map[flipKey]*FlipGroup{}
		}
		g.byKey[key] = group
	}
	group.Count++
	group.add(s.verdict.Reasons, s.verdict.Lines)
	if len(group.Examples) < maxExamples {
		group.Examples = append(group.Examples, record.ID)
	}
	route := &record.Route.Value
	g.count(&group.Principals, record.Caller.Value.Name())
	g.count(&group.Routes, string(route.Surface)+" "+route.Method+" "+route.Pattern)
	g.count(&group.Objects, s.object)
}

func (g *flipGroups) count(t *Tally, value string) {
	switch count := t.counts[value]; {
	case count != nil:
		*count++
	case value != "" && (g.tallied < maxTallied || len(t.counts) < fewTallied):
		if g.tallied++; t.counts == nil {
			t.counts = map[string]*int{}
		}
		t.counts[strings.Clone(value)] = new(1)
	}
}

// sorted puts what is newly allowed first, and then the largest groups.
func (g *flipGroups) sorted() []*FlipGroup {
	order := []Effect{NowAllowed, RowsAllowed, NowRefused, RowsRefused}
	groups := []*FlipGroup{}
	for _, group := range g.byKey {
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b *FlipGroup) int {
		return cmp.Or(slices.Index(order, a.Effect)-slices.Index(order, b.Effect), b.Count-a.Count, a.Examples[0].Compare(b.Examples[0]))
	})
	return groups
}
