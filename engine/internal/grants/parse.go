package grants

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mqgate/mqgate/domain/source"
)

// File is the name of the grants file in a policy folder.
const File = "grants.csv"

const maxReportedFaults = 20

// Line is a `p` line.
type Line struct {
	Number int
	pattern
	// rule is the subject, scope, object, action and effect, as Casbin takes them.
	rule [5]string
}

// pattern is what the index reads of a line. Lines that differ only in subject
// and scope have the same one, strings included.
type pattern struct {
	// prefix and suffix are the literal ends of the object.
	prefix, suffix string
	// only is the action, or "" for any.
	only  string
	shape int32
	// onlyEnds is whether the object is its ends with one star between.
	onlyEnds bool
}

func (l *Line) subject() string { return l.rule[0] }
func (l *Line) scope() string   { return l.rule[1] }
func (l *Line) object() string  { return l.rule[2] }
func (l *Line) action() string  { return l.rule[3] }
func (l *Line) denies() bool    { return l.rule[4] == "deny" }

// link is a `g` line.
type link struct {
	number       int
	member, role string
}

type parser struct {
	buffer *bufio.Reader
	lines  []*Line
	links  []link
	faults []error
}

// parse reads a grants file as people and spreadsheets save it. A line that it
// cannot be sure of is an error, since it may be a deny.
func parse(text string) *parser {
	p := &parser{buffer: bufio.NewReader(nil)}
	number := 0
	for row := range strings.Lines(text) {
		number++
		if err := p.parseRow(strings.TrimSpace(row), number); err != nil {
			p.fault(number, err)
		}
	}
	return p
}

func (p *parser) fault(number int, err error) {
	if len(p.faults) < maxReportedFaults {
		p.faults = append(p.faults, source.Position{File: File, Line: number}.Errorf("%w", err))
	}
}

func (p *parser) parseRow(row string, number int) error {
	if row == "" || strings.HasPrefix(strings.TrimPrefix(row, `"`), "#") {
		return nil
	}
	heading := len(p.lines)+len(p.links) == 0 && isHeading(row)
	cells, err := split(row, p.buffer)
	switch {
	case err == nil && len(cells) > 0 && strings.EqualFold(cells[0], "g"):
		return p.addLink(cells[1:], number)
	case heading:
		return nil
	case err != nil || len(cells) == 0:
		return err
	case strings.EqualFold(cells[0], "p"):
		return p.addLine(cells[1:], number)
	}
	return fmt.Errorf("the line starts with %q: want p, g or #", cells[0])
}

func (p *parser) addLine(cells []string, number int) error {
	if len(cells) != 5 {
		return fmt.Errorf(`p has %d values: want subject, scope, object, action, effect (quote a name with a comma: "queue:a,b")`, len(cells))
	}
	line := &Line{Number: number, rule: [5]string{
		normalise(cells[0]), normalise(cells[1]), normalise(cells[2]), strings.ToLower(cells[3]), strings.ToLower(cells[4]),
	}}
	switch {
	case slices.ContainsFunc(cells, func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsControl) }):
		return errors.New("the line has a control character")
	case slices.ContainsFunc(line.rule[1:3], func(cell string) bool { return strings.HasPrefix(nameOf(cell), " ") }):
		return errors.New("remove the space after the colon, or write * for it if the name starts with one")
	case !canStartWith(line.scope(), "vhost:", "tenant:") || line.scope() == "vhost:" || line.scope() == "tenant:":
		return fmt.Errorf("scope %q: want vhost:NAME, tenant:NAME or *", cells[1])
	case !canStartWith(line.object(), "queue:", "exchange:"):
		return fmt.Errorf("object %q: want queue:NAME, exchange:NAME or *", cells[2])
	case !slices.Contains([]string{"read", "write", "configure", "*"}, line.action()):
		return fmt.Errorf("action %q: want read, write, configure or *", cells[3])
	case line.rule[4] != "allow" && !line.denies():
		return fmt.Errorf("effect %q: want allow or deny", cells[4])
	}
	p.lines = append(p.lines, line)
	return nil
}

func (p *parser) addLink(cells []string, number int) error {
	if len(cells) != 2 || cells[0] == "" {
		return fmt.Errorf("g has %d values: want subject, role", len(cells))
	}
	// Such a role is not the one that the `p` lines name, so their denies would miss the subject.
	if prefix, name, _ := strings.Cut(cells[1], ":"); prefix != strings.TrimSpace(prefix) || name != strings.TrimSpace(name) {
		return fmt.Errorf("role %q: remove the space around the name", cells[1])
	}
	if cells[1] != "*" && strings.Contains(cells[1], "*") {
		return fmt.Errorf("role %q: a role is not a pattern; give each a line", cells[1])
	}
	p.links = append(p.links, link{number, normalise(cells[0]), normalise(cells[1])})
	return nil
}

// nameOf returns what follows the kind in "queue:orders".
func nameOf(cell string) string {
	_, name, _ := strings.Cut(cell, ":")
	return name
}

func canStartWith(pattern string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		_, can := example(pattern, prefix)
		return can
	})
}

var (
	subjectPrefixes = []string{"user", "key", "token", "tag", "group", "role"}
	knownPrefixes   = append([]string{"vhost", "tenant", "queue", "exchange"}, subjectPrefixes...)
)

// normalise puts the words of the format into lower case. Names keep theirs.
func normalise(cell string) string {
	prefix, name, found := strings.Cut(cell, ":")
	switch lower := strings.ToLower(prefix); {
	case lower == prefix:
		return cell
	case found && slices.Contains(knownPrefixes, lower):
		return lower + ":" + name
	case !found && lower == "member":
		return lower
	}
	return cell
}

// checkSubjects faults the subjects that nobody can hold. Beside the usual
// ones, those are held that a `g` line gives or that the Rego mentions.
func (p *parser) checkSubjects(inRego func(word string) bool) {
	roles := make(map[string]bool, len(p.links))
	for _, link := range p.links {
		roles[link.role] = true
	}
	check := func(subject string, number int) {
		prefix, name, _ := strings.Cut(subject, ":")
		switch {
		case subject == "*" || subject == "member" || subject == "open" || roles[subject]:
		case strings.Contains(subject, "*"):
			p.fault(number, fmt.Errorf("subject %q: a subject is not a pattern; use * alone, a tag or a role", subject))
		case name != strings.TrimSpace(name):
			p.fault(number, fmt.Errorf("subject %q: remove the space around the name", subject))
		case name != "" && slices.Contains(subjectPrefixes, prefix):
		case prefix == "" || subject == Self || slices.Contains(subjectPrefixes, prefix) || !inRego(prefix):
			p.fault(number, fmt.Errorf("subject %q: want *, member, or user:, key:, token:, tag:, group: or role: and a name", subject))
		}
	}
	for _, line := range p.lines {
		check(line.subject(), line.Number)
	}
	for _, link := range p.links {
		check(link.member, link.number)
	}
}
