package grants

import (
	"slices"
	"strings"
	"unique"
)

// subjectLines are one subject's lines, by their scope.
type subjectLines struct {
	byScope map[string]*bucket
	// patterns are the keys of byScope that have a star.
	patterns []string
}

// bucket is the lines of one subject and scope.
type bucket struct {
	lines []*Line
	// A large bucket finds a name's lines by the longer literal end of their objects.
	byPrefix, bySuffix affixIndex
}

// Up to this many lines are quicker to scan than to look up.
const smallBucket = 8

func indexLines(lines []*Line) map[string]*subjectLines {
	bySubject := map[string]*subjectLines{}
	patterns := map[[3]string]pattern{}
	var large []*bucket
	for _, line := range lines {
		shape := [3]string(line.rule[2:])
		var known bool
		if line.pattern, known = patterns[shape]; !known {
			line.pattern = newPattern(line, len(patterns))
			patterns[shape] = line.pattern
		}

		own := bySubject[line.subject()]
		if own == nil {
			own = &subjectLines{byScope: map[string]*bucket{}}
			bySubject[line.subject()] = own
		}
		b := own.bucket(line.scope())
		if b.lines = append(b.lines, line); len(b.lines) == smallBucket+1 {
			large = append(large, b)
		}
	}
	for _, b := range large {
		b.index()
	}
	return bySubject
}

func newPattern(line *Line, shape int) pattern {
	p := pattern{shape: int32(shape), onlyEnds: strings.Count(line.object(), "*") == 1}
	p.prefix, p.suffix = ends(line.object())
	if line.action() != "*" {
		p.only = unique.Make(line.action()).Value()
	}
	return p
}

func (s *subjectLines) bucket(scope string) *bucket {
	b := s.byScope[scope]
	if b == nil {
		b = &bucket{}
		s.byScope[scope] = b
		if strings.Contains(scope, "*") {
			s.patterns = append(s.patterns, scope)
		}
	}
	return b
}

func (s *subjectLines) addTo(holding *Holding) {
	if b := s.byScope[holding.scope]; b != nil && !strings.Contains(holding.scope, "*") {
		holding.add(b)
	}
	for _, pattern := range s.patterns {
		if wildcard(holding.scope, pattern) {
			holding.add(s.byScope[pattern])
		}
	}
}

func (b *bucket) index() {
	for _, line := range b.lines {
		// The kind, which all names share, tells nothing.
		if len(nameOf(line.prefix)) >= len(line.suffix) || line.prefix == line.object() {
			b.byPrefix.add(line.prefix, line)
		} else {
			b.bySuffix.add(line.suffix, line)
		}
	}
}

// appendCandidates adds the lines of a large bucket that can match a request.
func (b *bucket) appendCandidates(found []*Line, object, action string) []*Line {
	for _, length := range b.byPrefix.lengths {
		if length <= len(object) {
			found = appendCandidates(found, b.byPrefix.lines[object[:length]], object, action)
		}
	}
	for _, length := range b.bySuffix.lengths {
		if length <= len(object) {
			found = appendCandidates(found, b.bySuffix.lines[object[len(object)-length:]], object, action)
		}
	}
	return found
}

func appendCandidates(found, lines []*Line, object, action string) []*Line {
	for _, line := range lines {
		if line.covers(action) && strings.HasPrefix(object, line.prefix) && strings.HasSuffix(object, line.suffix) {
			found = append(found, line)
		}
	}
	return found
}

func (l *Line) covers(action string) bool { return l.only == "" || l.only == action }

type affixIndex struct {
	lines   map[string][]*Line
	lengths []int
}

func (x *affixIndex) add(affix string, line *Line) {
	if x.lines == nil {
		x.lines = map[string][]*Line{}
	}
	x.lines[affix] = append(x.lines[affix], line)
	if !slices.Contains(x.lengths, len(affix)) {
		x.lengths = append(x.lengths, len(affix))
	}
}
