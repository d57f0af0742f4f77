package audit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mqgate/mqgate/engine/input"
)

// Result is how a request fared.
type Result string

// The results. A request that a limit turned away is refused as well as limited.
const (
	Allowed Result = "allowed"
	Refused Result = "refused"
	Limited Result = "limited"
)

// Result is the narrowest word for how the request fared.
func (e *Entry) Result() Result {
	switch {
	case e.Limit != "":
		return Limited
	case e.Verdict.Value.Allow:
		return Allowed
	default:
		return Refused
	}
}

// Filter selects the records that meet all its conditions. The zero Filter
// selects every decision.
type Filter struct {
	// Types are the types wanted. None means decisions.
	Types []Type
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	// After and Through bound the place in the log, as (After, Through].
	After, Through ID
	// From and To are After and Through for the logs of a [Fleet]. A [Reader] ignores them.
	From, To Place
	// ID selects a record, and the outcomes and shadow verdicts that belong to it.
	ID ID

	// These hold for decisions, and where they can for summaries; they rule out
	// other types. In the first four, * stands for any run of characters.
	// Principal is as in "user:alice" and Object as in "queue:orders".
	Principal, Tenant, Vhost, Object string
	Surface                          input.Surface
	Class                            input.Class
	Result                           Result
}

// matcher is a filter made ready for one goroutine.
type matcher struct {
	Filter
	since, until                     []byte
	principal, tenant, vhost, object pattern
	// needle is text that every match holds, and pivot its rarest byte.
	needle []byte
	pivot  int
}

func newMatcher(f Filter) *matcher {
	if len(f.Types) == 0 {
		f.Types = []Type{TypeDecision}
	}
	m := &matcher{Filter: f, since: stampOf(f.Since), until: stampOf(f.Until), pivot: -1}
	m.principal, m.tenant, m.vhost, m.object = newPattern(f.Principal), newPattern(f.Tenant), newPattern(f.Vhost), newPattern(f.Object)
	// A line has an object's kind and name apart.
	_, name, _ := strings.Cut(f.Object, ":")
	name = newPattern(name).longest()
	needle := cmp.Or(f.ID.String(), m.principal.longest(), name, m.tenant.longest(), m.vhost.longest(), string(f.Class), string(f.Surface))
	// Notes and decisions spell some characters differently, so only plain ones will do.
	m.needle = []byte(pattern(strings.FieldsFunc(needle, func(r rune) bool { return r > '~' || !plain[r] || strings.ContainsRune("<>&", r) })).longest())
	return m
}

// stampOf rounds up to a record's precision, which keeps both bounds exact.
func stampOf(t time.Time) []byte {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Add(time.Millisecond-1).AppendFormat(nil, timeLayout)
}

func (m *matcher) asksAboutRequest() bool {
	return m.Principal != "" || m.Tenant != "" || m.Vhost != "" || m.Object != "" || m.Surface != "" || m.Class != "" || m.Result != ""
}

// needsRefusal reports whether no allowed request can match. An allowed import
// can hold refused objects.
func (m *matcher) needsRefusal() bool {
	return m.Result == Limited || m.Result == Refused && m.Object == ""
}

// needsRecord reports whether a candidate has yet to pass matches.
func (m *matcher) needsRecord() bool {
	return m.asksAboutRequest() || !m.ID.IsZero() || !m.After.IsZero() || !m.Through.IsZero()
}

// candidates calls visit for the lines that may match, found without decoding.
func (m *matcher) candidates(lines []byte, visit func(line []byte)) {
	// An object that stands for every name matches without holding the name.
	search := len(m.needle) > 0 && (m.Object == "" || index(lines, []byte(keyEvery), len(`,"ever`)) < 0)
	if search && m.pivot < 0 {
		m.pivot = rarest(m.needle, lines)
	}
	for len(lines) > 0 {
		if search {
			hit := index(lines, m.needle, m.pivot)
			if hit < 0 {
				return
			}
			lines = lines[bytes.LastIndexByte(lines[:hit], '\n')+1:]
		}
		end := bytes.IndexByte(lines, '\n')
		if m.admits(lines[:end]) {
			visit(lines[:end])
		}
		lines = lines[end+1:]
	}
}

func (m *matcher) admits(line []byte) bool {
	stamp, fields := splitLine(line)
	switch {
	case stamp == nil:
		return true // for the decoder to report
	case bytes.Compare(stamp, m.since) < 0, m.until != nil && bytes.Compare(stamp, m.until) >= 0:
		return false
	case m.Result == Allowed && !plainlyAllowed(fields), m.needsRefusal() && plainlyAllowed(fields):
		return false
	default:
		return slices.Contains(m.Types, typeOf(line))
	}
}

// matches judges a candidate.
func (m *matcher) matches(r *Record) bool {
	switch {
	case r.ID.Compare(m.After) <= 0, !m.Through.IsZero() && r.ID.Compare(m.Through) > 0:
		return false
	case !m.ID.IsZero() && r.ID != m.ID && r.Of != m.ID:
		return false
	case !m.asksAboutRequest():
		return true
	case r.Type == TypeDecision:
		return m.matchesRequest(&r.Entry)
	default:
		return r.Type == TypeSummary && m.principal.matches(r.Summary.Principal) && m.tenant.matches(r.Summary.Tenant) &&
			m.Vhost == "" && m.Object == "" && m.Surface == "" && m.Class == "" && m.Result != Limited
	}
}

func (m *matcher) matchesRequest(e *Entry) bool {
	caller, route := &e.Caller.Value, &e.Route.Value
	switch {
	case m.Result == Limited && e.Limit == "", m.Surface != "" && m.Surface != route.Surface, m.Class != "" && m.Class != route.Class:
		return false
	case !m.tenant.matches(caller.Tenant.Name), m.principal != nil && !m.principal.matches(caller.Name()):
		return false
	case m.object == nil && m.vhost.matches(e.Vhost):
		return true
	}
	return slices.ContainsFunc(e.Objects, func(o Object) bool {
		return m.vhost.matches(cmp.Or(o.Vhost, e.Vhost)) && (m.object == nil || m.matchesObject(&o, o.Refused || e.Refused()))
	})
}

func (m *matcher) matchesObject(o *Object, refused bool) bool {
	if o.Kind == "" || m.Result != "" && refused == (m.Result == Allowed) {
		return false
	}
	if o.Every {
		// It matches if any name of its kind could.
		kind, start := string(o.Kind)+":", m.object[0]
		return strings.HasPrefix(start, kind) || len(m.object) > 1 && strings.HasPrefix(kind, start)
	}
	return m.object.matches(string(o.Kind) + ":" + o.Name)
}

// pattern is the literal pieces between stars. The nil pattern matches all.
type pattern []string

func newPattern(text string) pattern {
	if text == "" {
		return nil
	}
	return strings.Split(text, "*")
}

func (p pattern) matches(text string) bool {
	if len(p) <= 1 {
		return p == nil || p[0] == text
	}
	text, ok := strings.CutPrefix(text, p[0])
	for _, piece := range p[1 : len(p)-1] {
		if ok {
			_, text, ok = strings.Cut(text, piece)
		}
	}
	return ok && strings.HasSuffix(text, p[len(p)-1])
}

func (p pattern) longest() (longest string) {
	for _, piece := range p {
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return longest
}

// index is bytes.Index, led by the needle's byte at pivot. In lines that are
// much alike, a rare byte is found many times faster than a first byte.
func index(text, needle []byte, pivot int) int {
	for start := 0; start+len(needle) <= len(text); start++ {
		i := bytes.IndexByte(text[start+pivot:], needle[pivot])
		if i < 0 {
			break
		}
		if start += i; bytes.HasPrefix(text[start:], needle) {
			return start
		}
	}
	return -1
}

func rarest(needle, sample []byte) (pivot int) {
	least := len(sample) + 1
	for i := range needle {
		if count := bytes.Count(sample, needle[i:i+1]); count < least {
			pivot, least = i, count
		}
	}
	return pivot
}
