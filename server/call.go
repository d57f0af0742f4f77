package server

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unsafe"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
)

// Call is one request on its way through the pipeline. Its strings point into
// the request's buffers: clone any that must outlive the request.
type Call struct {
	HTTP   *fasthttp.RequestCtx
	State  *engine.State
	Routes *Routes
	// Question has the request's method and raw path from the start. SetRoute
	// and the handler's Describe complete it.
	engine.Question
	// Query is the raw query, without the question mark.
	Query      string
	LoginError error
	// Ruling is set before Serve or Refuse.
	Ruling engine.Ruling

	pipeline *Pipeline
	handler  Handler
	// segments are those of the path, with the route's parameters decoded.
	segments   []string
	decisionID []byte
	body
}

// Borrow returns bytes as a string without copying them. It is valid only as
// long as they stay the same.
func Borrow(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) //nolint:gosec // The callers keep to the above.
}

func (c *Call) readRequestLine() {
	header := &c.HTTP.Request.Header
	c.Method = Borrow(header.Method())
	c.Path, c.Query, _ = strings.Cut(Borrow(header.RequestURI()), "?")
}

func (c *Call) reset() {
	c.Reset()
	clear(c.segments)
	c.HTTP, c.State, c.Routes, c.Query, c.LoginError = nil, nil, nil, "", nil
	c.Ruling, c.segments, c.decisionID = engine.Ruling{}, c.segments[:0], c.decisionID[:0]
}

// ErrBadParameter is the error of a path with a bad escape, or an empty parameter.
var ErrBadParameter = errors.New("a parameter of the path is empty or badly escaped")

// SetRoute names the request. path is the raw path that matched the route. Each
// parameter is decoded once; {vhost} becomes the question's vhost, and the
// route's objects from the path, and those for every name, are added to it.
// After an error the call has no route.
func (c *Call) SetRoute(route *engine.Route, path string) (err error) {
	c.Route = route
	c.segments, err = DescribePath(&c.Question, path, c.segments[:0])
	if err != nil {
		c.Route = nil
	}
	return err
}

// DescribePath fills in what a raw path tells about a question whose route it
// matched, and appends the path's segments, with the parameters decoded.
func DescribePath(q *engine.Question, path string, segments []string) ([]string, error) {
	q.Vhost, q.Objects = "", q.Objects[:0]
	if q.Route.HasParams() {
		path = strings.TrimPrefix(path, "/")
		for _, pattern := range q.Route.Segments() {
			var segment string
			if segment, path, _ = strings.Cut(path, "/"); pattern[0] == '{' {
				var err error
				if segment, err = url.PathUnescape(segment); err != nil || segment == "" {
					return segments, ErrBadParameter
				}
			}
			segments = append(segments, segment)
		}
		q.Vhost = Param(q.Route, segments, "vhost")
	}
	for _, rule := range q.Route.Objects {
		switch rule.From {
		case engine.FromPath:
			q.Objects = append(q.Objects, engine.Object{Action: rule.Action, Kind: rule.Kind, Name: Param(q.Route, segments, rule.Param)})
		case engine.FromEvery:
			q.Objects = append(q.Objects, engine.Object{Action: rule.Action, Kind: rule.Kind, Every: true})
		default: // The handler's Describe adds these.
		}
	}
	return segments, nil
}

// Param returns a decoded parameter of the path, or "" if the route has none of that name.
func (c *Call) Param(name string) string { return Param(c.Route, c.segments, name) }

// Param picks a parameter from the segments that [DescribePath] returned, or is "".
func Param(route *engine.Route, segments []string, name string) string {
	i := slices.IndexFunc(route.Segments(), func(pattern string) bool {
		return len(pattern) == len(name)+2 && pattern[0] == '{' && pattern[1:len(pattern)-1] == name
	})
	if i < 0 {
		return ""
	}
	return segments[i]
}

// Authorization returns the request's Authorization header.
func (c *Call) Authorization() []byte {
	return c.HTTP.Request.Header.PeekCanonical(authorizationHeader)
}

var authorizationHeader = []byte(fasthttp.HeaderAuthorization)

// DecisionID returns the id of the request's record, once it has one.
func (c *Call) DecisionID() []byte { return c.decisionID }

// Sees reports whether the caller may act on an object that only the broker's
// reply names. It serves to filter that reply, which [Call.RecordOutcome] then records.
func (c *Call) Sees(object engine.Object) bool {
	return c.State.DecideObject(&c.Question, &object).Allow
}

// RecordOutcome adds what the broker made of the request to the audit log.
func (c *Call) RecordOutcome(outcome audit.Outcome) error {
	return c.pipeline.options.Gate.RecordOutcome(c.State, &c.Question, c.Ruling.ID, outcome)
}
