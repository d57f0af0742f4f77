package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	decisionsTotal = prometheus.NewDesc("mqgate_decisions_total",
		"Decided requests, by the line of the policy that decided.", []string{"surface", "class", "outcome", "rule"}, nil)
	requestDuration = prometheus.NewDesc("mqgate_request_duration_seconds",
		"Time from a request's header to its reply, the broker's time included.", []string{"surface", "class"}, nil)
)

var latencyBounds = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute,
}

// maxSeriesPerClass bounds what edits of the policy pile up, since each can move
// a rule to another line. Later rules are counted together as "other".
const maxSeriesPerClass = 128

type labels struct{ surface, class, outcome, rule string }

// series counts one kind of decision. Its buckets together are its count.
type series struct {
	labels
	buckets [len(latencyBounds) + 1]atomic.Uint64
	micros  atomic.Int64
}

func (s *series) observe(latency time.Duration) {
	bucket := 0
	for bucket < len(latencyBounds) && latency > latencyBounds[bucket] {
		bucket++
	}
	s.buckets[bucket].Add(1)
	s.micros.Add(latency.Round(time.Microsecond).Microseconds())
}

// decisions does the job of a CounterVec and a HistogramVec without their lock
// and their hashing of every label at each request.
type decisions struct {
	byClass atomic.Pointer[map[string][]*series] // copied on write
	adding  sync.Mutex
}

func newDecisions() *decisions {
	d := new(decisions)
	d.byClass.Store(&map[string][]*series{})
	return d
}

func (d *decisions) series(l labels) *series {
	if s := d.find(&l); s != nil {
		return s
	}
	d.adding.Lock()
	defer d.adding.Unlock()
	s := d.find(&l)
	if s == nil {
		s = &series{labels: l}
		next := maps.Clone(*d.byClass.Load())
		next[l.class] = append(slices.Clip(next[l.class]), s)
		d.byClass.Store(&next)
	}
	return s
}

// find changes the rule to "other" if there is no room for a new one.
func (d *decisions) find(l *labels) *series {
	all := (*d.byClass.Load())[l.class]
	for _, s := range all {
		if s.rule == l.rule && s.outcome == l.outcome && s.surface == l.surface {
			return s
		}
	}
	if len(all) < maxSeriesPerClass || l.rule == "other" {
		return nil
	}
	l.rule = "other"
	return d.find(l)
}

func (*decisions) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- decisionsTotal
	descriptions <- requestDuration
}

func (d *decisions) Collect(metrics chan<- prometheus.Metric) {
	type histogram struct {
		count   uint64
		seconds float64
		upTo    map[float64]uint64
	}
	histograms := map[labels]*histogram{}
	for _, all := range *d.byClass.Load() {
		for _, s := range all {
			of := labels{surface: s.surface, class: s.class}
			if histograms[of] == nil {
				histograms[of] = &histogram{upTo: map[float64]uint64{}}
			}
			h, count := histograms[of], uint64(0)
			for i := range s.buckets {
				if count += s.buckets[i].Load(); i < len(latencyBounds) {
					h.upTo[latencyBounds[i].Seconds()] += count
				}
			}
			h.count += count
			h.seconds += float64(s.micros.Load()) / 1e6
			metrics <- prometheus.MustNewConstMetric(decisionsTotal, prometheus.CounterValue, float64(count), s.surface, s.class, s.outcome,
				strings.ToValidUTF8(s.rule, "?")) // it holds a file's name
		}
	}
	for of, h := range histograms {
		metrics <- prometheus.MustNewConstHistogram(requestDuration, h.count, h.seconds, h.upTo, of.surface, of.class)
	}
}
