package audit

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"
)

// Search asks for the newest matches, for someone who is waiting: it reads on
// one core, and stops when its time is up.
type Search struct {
	Filter
	// WithoutViews leaves out the allowed requests for pages of the console.
	WithoutViews bool
	// Limit is the most records to return.
	Limit int
	// Count asks for the activity as well, by the minute.
	Count bool
	// Budget is the time after which no further segment is opened.
	Budget time.Duration
}

// Findings are the result of a [Search].
type Findings struct {
	// Records are the newest first.
	Records []*Record
	// Next is the Through of the search that goes on from here, or zero if nothing is left.
	Next ID
	// Activity is nil unless it was asked for.
	Activity *Activity
	// StoppedAt is how far back it had come when its time ran out, or zero if that sufficed.
	StoppedAt time.Time
	// Damage is about the lines and segments that had to be passed over.
	Damage error
}

// Search returns the newest matches that it finds within its budget.
func (r *Reader) Search(ctx context.Context, search Search) (*Findings, error) {
	segments, err := r.segmentsFor(search.Filter)
	if err != nil {
		return nil, err
	}
	s := newSearcher(r, search)
	deadline, reached := time.Now().Add(search.Budget), time.Time{}
	for _, id := range slices.Backward(segments) {
		if s.full() && !search.Count {
			break
		}
		if r.rulesOut(id, s.matcher) {
			continue
		}
		if d := r.covering(id, s.matcher); d != nil && s.full() && !s.cuts(id) {
			s.sum.add(d)
		} else if reached.IsZero() || time.Now().Before(deadline) {
			if start := s.read(ctx, id); !start.IsZero() {
				reached = start
			}
		} else {
			if s.found.StoppedAt = reached; !s.full() {
				s.found.Next = ID{id, math.MaxUint32}
			}
			break
		}
	}
	if search.Count {
		s.found.Activity = s.sum.finish()
	}
	return &s.found, ctx.Err()
}

type searcher struct {
	Search
	reader *Reader
	// matcher lacks the bounds of place, which are quicker to check without decoding.
	matcher *matcher
	sum     *activitySum
	found   Findings
	decoder Decoder
	record  Record
}

func newSearcher(r *Reader, search Search) *searcher {
	filter := search.Filter
	if filter.After, filter.Through = (ID{}), (ID{}); search.Count {
		filter.Types = []Type{TypeDecision, TypeSummary}
	}
	s := &searcher{Search: search, reader: r, matcher: newMatcher(filter), sum: newActivitySum(), decoder: Decoder{limit: fewParts}}
	s.sum.withoutViews = search.WithoutViews
	return s
}

func (s *searcher) full() bool { return !s.found.Next.IsZero() }

// cuts reports whether a bound of place lies within a segment.
func (s *searcher) cuts(id segmentID) bool {
	return id.number == s.After.segment.number || id.number == s.Through.segment.number
}

// read adds a segment's matches, and returns the time at which the segment starts.
func (s *searcher) read(ctx context.Context, id segmentID) (start time.Time) {
	// One more than is wanted tells where the next search goes on.
	newest, counts := lineRing{size: s.Limit + 1 - len(s.found.Records)}, newDigester()
	place := ID{segment: id}
	err := s.reader.scan(ctx, id, s.matcher, func(lines []byte) {
		if place.line == 0 {
			stamp, _ := splitLine(lines)
			start, _ = time.Parse(timeLayout, string(stamp)) // damage is for verification to report
		}
		wanted := s.inPlace(place, lines)
		place.line += uint32(bytes.Count(lines, []byte{'\n'}))
		s.matcher.candidates(wanted, func(line []byte) {
			if !s.matches(id, line) {
				return
			}
			if s.Count {
				counts.add(line)
			}
			if !s.full() && (!s.Count || typeOf(line) == TypeDecision) {
				newest.add(line)
			}
		})
	})
	s.noteDamage(err)
	s.sum.add(counts.finish())
	s.keep(id, newest.lines())
	return start
}

// inPlace cuts the lines that follow a place down to those within the bounds.
func (s *searcher) inPlace(before ID, lines []byte) []byte {
	if !s.cuts(before.segment) {
		return lines
	}
	place, from, to := before, 0, 0
	for line := range bytes.Lines(lines) {
		if place.line++; !s.Through.IsZero() && place.Compare(s.Through) > 0 {
			break
		}
		if to += len(line); place.Compare(s.After) <= 0 {
			from = to
		}
	}
	return lines[from:to]
}

func (s *searcher) matches(id segmentID, line []byte) bool {
	if _, fields := splitLine(line); s.WithoutViews && isConsoleView(fields) {
		return false
	}
	if !s.matcher.needsRecord() {
		return true
	}
	if s.decoder.Decode(string(line), &s.record) != nil {
		s.noteDamage(damagedLine(id, string(line)))
		return false
	}
	return s.matcher.matches(&s.record)
}

func (s *searcher) keep(id segmentID, lines [][]byte) {
	for _, line := range slices.Backward(lines) {
		switch record := new(Record); {
		case s.decoder.Decode(string(line), record) != nil:
			s.noteDamage(damagedLine(id, string(line)))
		case len(s.found.Records) < s.Limit:
			s.found.Records = append(s.found.Records, record)
		default:
			s.found.Next = record.ID
		}
	}
}

func (s *searcher) noteDamage(err error) {
	if s.found.Damage == nil {
		s.found.Damage = err
	}
}

// lineRing keeps copies of the last lines that it was given.
type lineRing struct {
	size, count int
	ring        [][]byte
}

func (r *lineRing) add(line []byte) {
	if r.count < r.size {
		r.ring = append(r.ring, nil)
	}
	r.ring[r.count%r.size] = append(r.ring[r.count%r.size][:0], line...)
	r.count++
}

// lines returns them oldest first.
func (r *lineRing) lines() [][]byte {
	return slices.Concat(r.ring[r.count%r.size:], r.ring[:r.count%r.size])
}

const consoleRoute = keySurface + `"admin"` + keyClass + `"console"`

// isConsoleView reports whether the fields are those of an allowed request to the console.
func isConsoleView(fields []byte) bool {
	if !plainlyAllowed(fields) {
		return false
	}
	// The key's "u" is mostly the first after that of "true".
	fields = fields[len(keyAllow+"true"):]
	route := index(fields, []byte(keySurface), len(`,"s`))
	return route >= 0 && bytes.HasPrefix(fields[route:], []byte(consoleRoute))
}
