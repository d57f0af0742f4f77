package audit

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

var errDamaged = errors.New("not a record of the audit log")

// How many parts of a kind a decoder remembers: one for each key of a large
// installation, or fewer where several decoders work side by side.
const (
	manyParts = 1 << 17
	fewParts  = 1 << 14
)

// Decoder reads stored lines. The zero value is ready; it is not for concurrent use.
//
// Decisions that say the same of a [Part] mostly get the same pointer to it, so
// the pointer can key a cache. Parts never change.
type Decoder struct {
	limit    int
	verdicts parts[Verdict]
	bases    parts[Basis]
	routes   parts[routeAndMethod]
	callers  parts[Caller]

	secondText string
	second     time.Time
}

// Decode reads a line, given without its newline, into r. It reuses r's Objects and Lists.
func (d *Decoder) Decode(line string, r *Record) error {
	objects, lists := r.Objects[:0], r.Lists[:0]
	*r = Record{Line: line}
	c := &cursor{rest: line}
	c.expect(keyID)
	id, err := ParseID(c.take(strings.IndexByte(c.rest, '"')))
	c.expect(`"` + keyTime)
	r.ID, r.Time = id, d.time(c)
	if err != nil || c.failed {
		return errDamaged
	}
	if strings.HasPrefix(c.rest, keyType) {
		r.Note, err = parseNote([]byte(line))
		return err
	}
	r.Type, r.Objects, r.Lists = TypeDecision, objects, lists
	d.readParts(c, &r.Entry)
	readRequest(c, &r.Entry)
	if !c.skip(keyChain) || len(c.rest) != suffixLen-len(keyChain) || !isHex(c.take(2*tagBytes)) || c.rest != `"}` {
		return errDamaged
	}
	return nil
}

func isHex(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return true
}

func (d *Decoder) time(c *cursor) time.Time {
	if text := c.take(len(secondLayout)); text != d.secondText {
		second, err := time.Parse(secondLayout, text)
		if err != nil {
			c.fail()
			return second
		}
		d.secondText, d.second = text, second
	}
	c.expect(".")
	var ms int32
	for _, r := range c.take(3) {
		if r < '0' || r > '9' {
			c.fail()
		}
		ms = ms*10 + r - '0'
	}
	c.expect(`Z"`)
	return d.second.Add(time.Duration(ms) * time.Millisecond)
}

func (d *Decoder) readParts(c *cursor, e *Entry) {
	limit := cmp.Or(d.limit, manyParts)
	e.Limit = c.text(keyLimit)
	e.Verdict = d.verdicts.read(c, keyRevision, limit, readVerdict)
	e.Basis = d.bases.read(c, keySurface, limit, readBasis)
	route := d.routes.read(c, keyPrincipal, limit, readRoute)
	e.Route, e.Method = route.Value.route, route.Value.method
	e.Caller = d.callers.read(c, keyPath, limit, readCaller)
}

// parts remembers parts by their text.
type parts[T any] struct {
	known map[string]*Part[T]
	last  *Part[T]
}

// read takes the part that ends where the next key starts.
func (p *parts[T]) read(c *cursor, next string, limit int, parse func(*cursor) T) *Part[T] {
	if p.last != nil && strings.HasPrefix(c.rest, p.last.fields) && strings.HasPrefix(c.rest[len(p.last.fields):], next) {
		c.take(len(p.last.fields))
		return p.last
	}
	fields := c.before(next)
	part := p.known[fields]
	if part == nil {
		own := cursor{rest: strings.Clone(fields)}
		part = &Part[T]{fields: own.rest}
		if part.Value = parse(&own); own.failed || own.rest != "" || fields == "" {
			c.fail()
			return part
		}
		if p.known == nil || len(p.known) >= limit {
			p.known = map[string]*Part[T]{}
		}
		p.known[part.fields] = part
	}
	p.last = part
	return part
}

func readVerdict(c *cursor) Verdict {
	return Verdict{Allow: c.flag(keyAllow), Refusal: c.text(keyRefusal), Reasons: c.texts(keyReasons), Lines: c.texts(keyLines)}
}

func readBasis(c *cursor) Basis {
	return Basis{Revision: c.text(keyRevision), Directory: c.text(keyDirectory), OperatorEnabled: c.flag(keyOperator)}
}

// routeAndMethod are read together, since a line has one method where the two agree.
type routeAndMethod struct {
	route  *Part[Route]
	method string
}

func readRoute(c *cursor) routeAndMethod {
	route := Route{Surface: input.Surface(c.text(keySurface))}
	route.Class, route.Pattern, route.Feature = input.Class(c.text(keyClass)), c.text(keyPattern), c.text(keyFeature)
	differs := strings.HasPrefix(c.rest, keyRouteMethod)
	route.Method = c.text(keyRouteMethod)
	method := c.text(keyMethod)
	if !differs {
		route.Method = method
	}
	return routeAndMethod{NewPart(route), method}
}

func readCaller(c *cursor) Caller {
	kind, name, _ := strings.Cut(c.text(keyPrincipal), ":")
	return Caller{
		input.Principal{
			Kind: identity.Kind(kind), Name: name,
			Tags: c.texts(keyTags), Scopes: c.texts(keyScopes), Groups: c.texts(keyGroups), Vhosts: c.texts(keyVhosts),
			Scoped: c.flag(keyScoped),
		},
		input.Tenant{Name: c.text(keyTenant), Plan: c.text(keyPlan), Features: c.texts(keyFeatures), Status: identity.Status(c.text(keyStatus))},
	}
}

func readRequest(c *cursor, e *Entry) {
	e.Path, e.Vhost, e.RoutingKey = c.text(keyPath), c.text(keyVhost), c.text(keyRoutingKey)
	var err error
	if e.Effects, err = input.ParseEffects(c.texts(keyEffects)); err != nil {
		c.fail()
	}
	c.array(keyObjects, func() { e.Objects = append(e.Objects, readObject(c)) })
	c.array(keyLists, func() {
		c.expect(keyOf)
		e.Lists = append(e.Lists, List{Of: c.quoted(), Shown: c.number(keyShown), Hidden: c.number(keyHidden), Names: c.text(keyNames)})
		c.expect("}")
	})
	if address := c.text(keyClientIP); address != "" {
		if e.ClientIP, err = netip.ParseAddr(address); err != nil {
			c.fail()
		}
	}
	e.Traceparent, e.Enforcer, e.Claimed = c.text(keyTraceparent), c.text(keyEnforcer), c.text(keyClaimed)
}

func readObject(c *cursor) Object {
	c.expect("{")
	c.opening = true
	object := Object{
		Action: identity.Action(c.text(keyAction)), Kind: input.Kind(c.text(keyKind)), Name: c.text(keyName), Vhost: c.text(keyVhost),
		RoutingKey: c.text(keyRoutingKey), Every: c.flag(keyEvery), Permitted: c.flag(keyPermitted), Refused: c.flag(keyRefused),
	}
	c.opening = false
	c.expect("}")
	return object
}
