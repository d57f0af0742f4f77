package decisions

import (
	"slices"
	"strings"

	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/gateway/scan"
)

// The bounds of a request.
const (
	maxQuestionBytes = 64 << 10
	maxBatchBytes    = 4 << 20
	maxBatchLength   = 10_000
	maxTextBytes     = 1024
)

// reader reads the JSON of either form.
type reader struct {
	scan.Reader
	// lenient passes over unknown fields, which are otherwise an error.
	lenient bool
}

// members walks the known fields of one object. A null counts as absent.
type members struct {
	reader *reader
	what   string
	known  []string
	seen   uint32
	// name is the field whose value the caller must now read or skip.
	name string
}

func (r *reader) members(what string, known []string) members {
	r.Object(what)
	return members{reader: r, what: what, known: known}
}

func (m *members) next() bool {
	var key []byte
	for r := m.reader; r.Member(&key); {
		switch i := slices.Index(m.known, server.Borrow(key)); {
		case i < 0 && r.lenient:
			r.Skip()
		case i < 0:
			r.Failf("%s has no field %.64q: want one of %s", m.what, key, strings.Join(m.known, ", "))
		case m.seen&(1<<i) != 0:
			r.Failf("%s has the field %q twice", m.what, key)
		default:
			if m.seen, m.name = m.seen|1<<i, m.known[i]; !r.Null() {
				return true
			}
		}
	}
	return false
}

func (r *reader) text(what string) string {
	text := r.Text(what)
	if len(text) > maxTextBytes {
		r.Failf("%s is longer than %d bytes", what, maxTextBytes)
	}
	return server.Borrow(text)
}

// element moves on in a batch of which count items are read.
func (r *reader) element(what string, count int) bool {
	more := r.Element()
	if more && count == maxBatchLength {
		r.Failf("%s has more than %d items", what, maxBatchLength)
		return false
	}
	return more
}

var routeFields = []string{"class", "method", "pattern", "feature"}

// circumstance reads a field that OPA's input and AuthZEN's context share.
func (r *reader) circumstance(field string, c *circumstances) {
	switch field {
	case "surface":
		c.surface = input.Surface(r.text(field))
	case "client_ip":
		c.clientIP = r.text(field)
	case "routing_key":
		c.routingKey = r.text(field)
	case "effects":
		for r.Array(field); r.Element(); {
			effect, err := input.ParseEffects([]string{r.text("an effect")})
			if c.effects |= effect; err != nil {
				r.Failf("%v", err)
			}
		}
	case "route":
		r.route(&c.route)
	}
}

func (r *reader) route(route *input.Route) {
	for m := r.members("route", routeFields); m.next(); {
		switch m.name {
		case "class":
			route.Class = input.Class(r.text("route.class"))
		case "method":
			route.Method = r.text("route.method")
		case "pattern":
			route.Pattern = r.text("route.pattern")
		case "feature":
			route.Feature = r.text("route.feature")
		}
	}
}

// finish returns the first fault as an [engine.Rejection].
func (r *reader) finish() error {
	if err := r.Finish(); err != nil {
		return invalid("%v", err)
	}
	return nil
}
