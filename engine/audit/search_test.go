package audit

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/engine/input"
)

func TestASearchInStepsFindsWhatOneReadingDoes(t *testing.T) {
	console := NewPart(Route{input.Admin, input.Route{Class: "console", Method: "GET", Pattern: "/console"}})
	dir := inRuns(t, 4, func(log *Log, run int) {
		for i := range 30 {
			entry := pop(keyCaller("acme", []string{"a", "b", "c", "a"}[run]), "q", []*Part[Verdict]{allowed, allowed, forbidden}[i%3])
			if i%4 == 0 {
				entry.Route = console
			}
			_, err := log.Append(entry)
			check(t, err)
		}
	})
	reader, all := NewReader(dir), idsOf(records(t, dir, Filter{}))
	rapid.Check(t, func(t *rapid.T) {
		search := Search{
			Filter: Filter{
				Principal: rapid.SampledFrom([]string{"", "key:a", "key:none"}).Draw(t, "principal"),
				Result:    rapid.SampledFrom([]Result{"", Allowed, Refused}).Draw(t, "result"),
				After:     rapid.OneOf(rapid.Just(ID{}), rapid.SampledFrom(all)).Draw(t, "after"),
				Through:   rapid.OneOf(rapid.Just(ID{}), rapid.SampledFrom(all)).Draw(t, "through"),
			},
			WithoutViews: rapid.Bool().Draw(t, "without views"),
			Limit:        rapid.IntRange(1, 50).Draw(t, "limit"),
			Budget:       rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "budget"),
			Count:        true,
		}
		want := slices.DeleteFunc(records(t, dir, search.Filter), func(r *Record) bool {
			return search.WithoutViews && r.Route.Value.Class == "console" && !r.Refused()
		})
		slices.Reverse(want)
		var got []*Record
		for more := true; more; {
			found, err := reader.Search(t.Context(), search)
			check(t, err)
			check(t, found.Damage)
			if a := found.Activity; a != nil && found.StoppedAt.IsZero() && a.Allowed+a.Refused != len(want) {
				t.Fatalf("counted %d and %d, want %d in all", a.Allowed, a.Refused, len(want))
			}
			if search.Budget > 0 && !found.StoppedAt.IsZero() {
				t.Fatalf("stopped with time to spare")
			}
			got, search.Through, search.Count, more = append(got, found.Records...), found.Next, false, !found.Next.IsZero()
		}
		if !slices.Equal(idsOf(got), idsOf(want)) {
			t.Fatalf("got %v, want %v", idsOf(got), idsOf(want))
		}
	})

	found, err := reader.Search(t.Context(), Search{Filter: Filter{Principal: "key:b"}, Limit: 5})
	if check(t, err); len(found.Records) > 0 || found.StoppedAt.IsZero() || found.Next.IsZero() {
		t.Errorf("without a budget it read past the first segment: %+v", found)
	}
}
