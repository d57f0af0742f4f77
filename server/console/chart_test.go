package console

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAChartCoversItsTimeAndStaysInItsFrame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := time.Unix(rapid.Int64Range(0, 2e9).Draw(t, "from"), 0)
		to := from.Add(time.Duration(rapid.Int64Range(1, 1e9).Draw(t, "seconds")) * time.Second)
		line := newTimeline(from, to)
		if line.start.After(from) || line.at(line.steps).Before(to) || line.steps > 101 {
			t.Fatalf("%+v does not fit", line)
		}
		stack := []series{line.series("a", "a"), line.series("b", "b")}
		for _, s := range stack {
			s.values[line.stepOf(to)] = float64(rapid.IntRange(0, 1e9).Draw(t, "value"))
		}
		for _, b := range newChart("", line, 0, stack...).Bars {
			for _, p := range b.Parts {
				if p.Y < 0 || p.Y+p.Height > 100.001 {
					t.Fatalf("%+v is outside", p)
				}
			}
		}
	})
}

func TestADiffNumbersItsLinesAsTheNewFileDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n"}), 0, 40)
		before, after := lines.Draw(t, "before"), lines.Draw(t, "after")
		diffs, err := diffFiles(map[string]string{"f": strings.Join(before, "")}, map[string]string{"f": strings.Join(after, "")}, 1)
		if err != nil {
			t.Fatal(err)
		}
		for _, diff := range diffs {
			if diff.Added-diff.Removed != len(after)-len(before) {
				t.Fatalf("+%d -%d", diff.Added, diff.Removed)
			}
			for _, line := range diff.Lines {
				if line.Number > 0 && line.Tokens[0].Text+"\n" != after[line.Number-1] {
					t.Fatalf("line %d is shown as %v", line.Number, line.Tokens)
				}
			}
		}
	})
}
