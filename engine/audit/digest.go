package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"
)

const (
	indexFolder = "index"
	// digestFormat is apart from the log's format: an index of another one is just made again.
	digestFormat = 1
	// maxCauses is how many of the commonest causes of refusal a digest keeps.
	maxCauses    = 256
	minuteLayout = "2006-01-02T15:04"
)

// digest is what a reader wants to know of a segment without opening it. Those
// of closed segments are stored as the index. Verification checks them, since a
// false one could hide records from a search.
type digest struct {
	Format int `json:"format"`
	// Earliest and Latest are times as lines spell them.
	Earliest string       `json:"earliest"`
	Latest   string       `json:"latest"`
	Types    map[Type]int `json:"types"`
	Minutes  []Period     `json:"minutes"`
	Causes   []Cause      `json:"causes"`
	Live     []Live       `json:"live"`
	Archived []Archived   `json:"archived"`
}

// digester makes a digest from lines. An allowed decision costs it a few comparisons.
type digester struct {
	digest
	earliest, latest []byte
	decisions        int
	minutes          map[string]*Period
	minuteText       []byte
	minute           *Period
	causes           map[Cause]int
	decoder          Decoder
	record           Record
	unsigned         claims
}

func newDigester() *digester {
	return &digester{
		digest:  digest{Format: digestFormat, Types: map[Type]int{}},
		minutes: map[string]*Period{}, causes: map[Cause]int{}, decoder: Decoder{limit: fewParts},
	}
}

func (d *digester) add(line []byte) {
	stamp, fields := splitLine(line)
	if stamp == nil {
		return
	}
	switch order := bytes.Compare(stamp, d.latest); {
	case d.earliest == nil:
		d.earliest, d.latest = bytes.Clone(stamp), bytes.Clone(stamp)
	case order > 0:
		copy(d.latest, stamp)
	case order < 0 && bytes.Compare(stamp, d.earliest) < 0:
		copy(d.earliest, stamp)
	}
	if plainlyAllowed(fields) {
		d.decisions++
		d.minuteOf(stamp).Allowed++
		if isConsoleView(fields) {
			d.minute.Views++
		}
		return
	}
	kind := typeOf(line)
	if d.Types[kind]++; kind == TypeCheckpoint {
		d.unsigned.settle(line, &d.digest)
	}
	if kind != TypeCheckpoint && kind != TypeOutcome && kind != TypeShadow && d.decoder.Decode(string(line), &d.record) == nil {
		d.addRecord(stamp, &d.record)
	}
}

func (d *digester) addRecord(stamp []byte, r *Record) {
	switch {
	case r.Type == TypeDecision:
		d.minuteOf(stamp).Refused++
		d.causes[Cause{Principal: r.Caller.Value.Name(), Class: r.Route.Value.Class, Why: r.Why()}]++
	case r.Summary != nil:
		d.minuteOf(stamp).Refused += r.Summary.Count
		cause := Cause{Principal: r.Summary.Principal}
		if len(r.Summary.Refusals) == 1 {
			cause.Why = r.Summary.Refusals[0].Value
		}
		d.causes[cause] += r.Summary.Count
	default:
		d.unsigned.add(r)
	}
}

func (d *digester) minuteOf(stamp []byte) *Period {
	if text := stamp[:len(minuteLayout)]; !bytes.Equal(text, d.minuteText) {
		d.minuteText = append(d.minuteText[:0], text...)
		if d.minute = d.minutes[string(text)]; d.minute == nil {
			start, _ := time.Parse(minuteLayout, string(text)) // damage is for verification to report
			d.minute = &Period{Start: start}
			d.minutes[string(text)] = d.minute
		}
	}
	return d.minute
}

func (d *digester) finish() *digest {
	result := d.digest
	result.Earliest, result.Latest = string(d.earliest), string(d.latest)
	result.Types[TypeDecision] += d.decisions
	for _, minute := range d.minutes {
		result.Minutes = append(result.Minutes, *minute)
	}
	slices.SortFunc(result.Minutes, func(a, b Period) int { return a.Start.Compare(b.Start) })
	result.Causes = commonestCauses(d.causes)
	return &result
}

func commonestCauses(counts map[Cause]int) []Cause {
	causes := make([]Cause, 0, len(counts))
	for cause, count := range counts {
		cause.Count = count
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Why, b.Why))
	})
	return slices.Clone(causes[:min(len(causes), maxCauses)])
}

func (d *digest) encode() []byte {
	content, _ := json.Marshal(d) // holds only times that were parsed, numbers and text
	return content
}

func (f folder) indexPath(id segmentID) string {
	return filepath.Join(string(f), indexName(id))
}

func indexName(id segmentID) string { return indexFolder + "/" + id.String() + ".json" }

// readIndex returns nil if the segment has no index that this release can use.
func readIndex(from store, id segmentID) (d *digest, content []byte) {
	content, err := readFile(from, indexName(id))
	if err != nil || json.Unmarshal(content, &d) != nil || d == nil || d.Format != digestFormat {
		return nil, nil
	}
	return d, content
}

// rulesOut reports whether the index shows that nothing in the segment matches.
func (r *Reader) rulesOut(id segmentID, m *matcher) bool {
	d := r.indexed(id)
	switch {
	case d == nil:
		return false
	case d.Latest < string(m.since), m.until != nil && d.Earliest >= string(m.until):
		return true
	case m.needsRefusal() && len(d.Causes) == 0:
		return true
	}
	return !slices.ContainsFunc(m.Types, func(t Type) bool { return d.Types[t] > 0 })
}
