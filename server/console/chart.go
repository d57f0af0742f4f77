package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// timeline is a stretch of time in equal steps.
type timeline struct {
	start time.Time
	step  time.Duration
	steps int
}

const day = 24 * time.Hour

// newTimeline covers from to to in round steps.
func newTimeline(from, to time.Time) timeline {
	const maxSteps = 100
	span := to.Sub(from)
	step := (span / maxSteps).Truncate(day) + day
	for _, minutes := range []int{720, 360, 180, 120, 60, 30, 15, 10, 5, 2, 1} {
		if round := time.Duration(minutes) * time.Minute; span/round < maxSteps {
			step = round
		}
	}
	start := from.Truncate(step)
	return timeline{start, step, max(1, int((to.Sub(start)-1)/step)+1)}
}

func (t timeline) at(step int) time.Time { return t.start.Add(time.Duration(step) * t.step).UTC() }

func (t timeline) stepOf(moment time.Time) int {
	return min(max(int(moment.Sub(t.start)/t.step), 0), t.steps-1)
}

func (t timeline) label(step int) string {
	switch {
	case t.step >= day:
		return t.at(step).Format("Jan 2")
	case time.Duration(t.steps)*t.step > 2*day:
		return t.at(step).Format("Jan 2 15:04")
	}
	return t.at(step).Format("15:04")
}

// hasTick picks a few steps that start at round times, and leave room for a label.
func (t timeline) hasTick(step int) bool {
	const most = 7
	every := t.steps/most + 1
	for _, round := range []time.Duration{7 * day, 2 * day, day, 6 * time.Hour, 3 * time.Hour, time.Hour, 30 * time.Minute, 10 * time.Minute, 5 * time.Minute} {
		if steps := int(round / t.step); round%t.step == 0 && steps*most > t.steps {
			every = steps
		}
	}
	return t.at(step).Unix()/int64(t.step.Seconds())%int64(every) == 0 && (t.steps-step)*10 >= t.steps
}

// series is a value for each step. Its Class picks the colour.
type series struct {
	Name, Class string
	values      []float64
}

func (t timeline) series(name, class string) series {
	return series{name, class, make([]float64, t.steps)}
}

// chart is stacked bars. Its places are percentages, so that it fills any
// width while its text keeps one size.
type chart struct {
	Title  string
	Series []series
	Bars   []bar
	// Levels are on the axis of values, and Ticks on that of time.
	Levels, Ticks []mark
	Limit         *mark
	// Unread is the width of the part at the left that was not counted.
	Unread percent
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

type bar struct {
	// X and Width are those of its step, of which the parts fill Inner from Left on.
	X, Width, Left, Inner percent
	Parts                 []part
	Title, Link           string
}

type part struct {
	Y, Height percent
	Class     string
}

type mark struct {
	At    percent
	Label string
}

// newChart draws a limit if it is not 0, and not so far off that it would flatten the bars.
func newChart(title string, t timeline, limit float64, stack ...series) *chart {
	c, totals := &chart{Title: title, Series: stack}, make([]float64, t.steps)
	for _, s := range stack {
		for i, value := range s.values {
			totals[i] += value
		}
	}
	highest := slices.Max(totals)
	showLimit := limit > 0 && limit <= 20*highest
	if showLimit {
		highest = max(highest, limit)
	}
	top := roundUp(highest)
	if showLimit {
		c.Limit = &mark{percent(100 - 100*limit/top), "limit " + compact(limit)}
	}
	c.Levels = []mark{{0, compact(top)}, {50, compact(top / 2)}, {100, "0"}}
	for i := range t.steps {
		c.Bars = append(c.Bars, newBar(t, i, top, stack))
		if t.hasTick(i) {
			c.Ticks = append(c.Ticks, mark{c.Bars[i].X, t.label(i)})
		}
	}
	return c
}

func newBar(t timeline, step int, top float64, stack []series) bar {
	const gap, thinnest = 0.22, 1.2 // One refusal among a million requests must still show.
	width := 100 / percent(t.steps)
	b := bar{X: percent(step) * width, Width: width, Inner: width * (1 - gap)}
	b.Left = b.X + width*gap/2
	y, values := percent(100), []string{}
	for _, s := range stack {
		if value := s.values[step]; value > 0 {
			height := min(y, max(percent(100*value/top), thinnest))
			y -= height
			b.Parts, values = append(b.Parts, part{y, height, s.Class}), append(values, compact(value)+" "+s.Name)
		}
	}
	b.Title = t.at(step).Format("Jan 2 15:04 UTC: ") + strings.Join(values, ", ")
	return b
}

// roundUp returns the next round value whose half is round too.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 2
	}
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 2, 3, 4, 6, 8} {
		if value <= factor*unit {
			return factor * unit
		}
	}
	return 10 * unit
}

// gauge is how much of a limit is used.
type gauge struct {
	Width percent
	// Level is ok, high or full.
	Level string
	Label string
}

func newGauge(used, limit int64) gauge {
	share := 1.0
	if limit > 0 {
		share = float64(used) / float64(limit)
	}
	g := gauge{Width: percent(100 * min(share, 1)), Level: "ok", Label: fmt.Sprintf("%.0f%%", math.Floor(100*share))}
	switch {
	case share >= 1:
		g.Level = "full"
	case share >= 0.8:
		g.Level = "high"
	}
	return g
}
