package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/mqgate/mqgate/engine/input"
)

// Activity is the shape of the traffic. Refusals include those counted in summaries.
type Activity struct {
	Allowed, Refused int
	// Periods are in order. Those without a decision are left out.
	Periods []Period
	// Causes are the commonest refusals, first the most frequent. Each segment
	// contributes its own 256 commonest, so a rare one may be counted short.
	Causes []Cause
}

// Period counts the decisions of a stretch of time.
type Period struct {
	Start   time.Time `json:"start"`
	Allowed int       `json:"allowed"`
	Refused int       `json:"refused"`
	// Views are those of the allowed that opened a page of the console.
	Views int `json:"views,omitempty"`
}

// Cause counts refusals that are alike. Those from summaries have no class.
type Cause struct {
	Principal string      `json:"principal"`
	Class     input.Class `json:"class"`
	// Why is as in [Entry.Why].
	Why   string `json:"why"`
	Count int    `json:"count"`
}

// activitySum adds up digests, by the minute.
type activitySum struct {
	withoutViews bool
	periods      map[int64]Period
	causes       map[Cause]int
}

func newActivitySum() *activitySum {
	return &activitySum{periods: map[int64]Period{}, causes: map[Cause]int{}}
}

func (s *activitySum) add(d *digest) {
	for _, minute := range d.Minutes {
		if s.withoutViews {
			minute.Allowed, minute.Views = minute.Allowed-minute.Views, 0
		}
		if start := minute.Start; minute.Allowed+minute.Refused > 0 {
			sum := s.periods[start.Unix()]
			s.periods[start.Unix()] = Period{start, sum.Allowed + minute.Allowed, sum.Refused + minute.Refused, sum.Views + minute.Views}
		}
	}
	for _, cause := range d.Causes {
		s.causes[Cause{cause.Principal, cause.Class, cause.Why, 0}] += cause.Count
	}
}

func (s *activitySum) finish() *Activity {
	activity := &Activity{Causes: commonestCauses(s.causes)}
	activity.Periods = slices.SortedFunc(maps.Values(s.periods), func(a, b Period) int { return a.Start.Compare(b.Start) })
	for _, period := range activity.Periods {
		activity.Allowed += period.Allowed
		activity.Refused += period.Refused
	}
	return activity
}

// covering returns a segment's index if that counts exactly its matching decisions, or nil.
func (r *Reader) covering(id segmentID, m *matcher) *digest {
	if d := r.indexed(id); d != nil && !m.needsRecord() && d.Earliest >= string(m.since) && (m.until == nil || d.Latest < string(m.until)) {
		return d
	}
	return nil
}
