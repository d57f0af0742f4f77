// Package forwardauth answers nginx's auth_request and the forward auth of
// Traefik and Caddy. The proxy logs in as an enforcer, and the request that it
// holds is judged as an [engine.Errand] with the end user's own credential.
//
// The body of that request and the broker's reply are never seen. So whatever
// names they might hold are asked about as every name.
package forwardauth

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/authn"
)

const (
	// LoginHeader has the proxy's own credential, since Authorization is the end user's.
	LoginHeader = "X-Mqgate-Authorization"
	// RefusalHeader repeats the body of a refusal for nginx, which reads only headers.
	RefusalHeader = "X-Mqgate-Refusal"

	methodHeader = "X-Forwarded-Method"
	targetHeader = "X-Forwarded-Uri"
)

// needsListener is the refusal of what only mqgate's own listener can serve.
const needsListener = "needs_listener"

func unserved(why string) error { return &engine.Rejection{Refusal: needsListener, Message: why} }

func badRequest(message string) error {
	return &engine.Rejection{Refusal: server.BadRequest, Message: message}
}

// surface is what differs between the gateway and the management API.
type surface interface {
	// name sets the errand's route, and what the path tells.
	name(e *errand) error
	authenticate(e *errand) (*identity.Principal, error)
	describe(e *errand) error
	admit(e *errand) error
	// permit adds the headers that the broker must get.
	permit(e *errand)
	// refusal is the listener's own, with the challenge for a 401.
	refusal(e *errand, refusal, message string) (status int, body any)
}

func newEndpoint(s surface) admin.NewEndpoint {
	return func(call *server.Call) admin.Endpoint {
		e := &endpoint{errand{call: call, surface: s}}
		e.errand.Asker = &e.errand
		return e
	}
}

type endpoint struct{ errand errand }

func (e *endpoint) Authorization() []byte { return e.errand.call.HTTP.Request.Header.Peek(LoginHeader) }

func (e *endpoint) Describe() error {
	e.errand.call.Errand = &e.errand.Errand
	return nil
}

func (e *endpoint) Serve() {
	if e.errand.Ruling.Allow {
		e.errand.surface.permit(&e.errand)
	} else {
		e.errand.refuse()
	}
}

// WriteError answers for a fault of the call itself. The proxy may pass that on,
// so it must not prompt the end user for an admin's password.
func (e *endpoint) WriteError(status int, code, reason string) {
	ctx := e.errand.call.HTTP
	if status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden {
		ctx.Response.Header.Del(fasthttp.HeaderWWWAuthenticate)
		reason = "the proxy must log in with " + LoginHeader + ", as an admin user with the tag enforcer"
	}
	admin.WriteError(ctx, status, code, reason)
	if status == fasthttp.StatusBadRequest {
		ctx.Response.Header.SetBytesV(RefusalHeader, ctx.Response.Body())
	}
}

func (e *endpoint) Done() {
	e.errand.Reset()
	clear(e.errand.segments)
	e.errand.query, e.errand.loginError = "", nil
}

// errand is the request that the proxy holds.
type errand struct {
	engine.Errand
	call    *server.Call
	surface surface

	query      string
	loginError error
	segments   []string
}

func (e *errand) Ask() (err error) {
	if e.Method, err = e.header(methodHeader); err != nil {
		return err
	}
	target, err := e.header(targetHeader)
	if err != nil {
		return err
	}
	e.Path, e.query, _ = strings.Cut(target, "?")
	e.ClientIP, e.Principal = e.call.ForwardedAddress(), identity.Anonymous
	if err := e.surface.name(e); err != nil || !e.call.State.Exposed(&e.Question) {
		return err
	}
	principal, err := e.surface.authenticate(e)
	if e.loginError = err; err == nil {
		e.Principal = principal
	} else if tried := authn.Tried(err); tried != nil {
		e.Claimed = tried.String()
	}
	return nil
}

// header refuses a second value, which would be the client's beside the proxy's.
func (e *errand) header(name string) (string, error) {
	values := e.call.HTTP.Request.Header.PeekAll(name)
	if len(values) != 1 || len(values[0]) == 0 {
		return "", badRequest("the proxy must send exactly one " + name)
	}
	return server.Borrow(values[0]), nil
}

func (e *errand) Describe() error { return e.surface.describe(e) }

func (e *errand) Admit() error { return e.surface.admit(e) }

func (e *errand) describePath(route *engine.Route, path string) (err error) {
	e.Route = route
	e.segments, err = server.DescribePath(&e.Question, path, e.segments[:0])
	return err
}

// askEvery asks about every name for the rules whose names stay unseen.
func (e *errand) askEvery(rules []engine.ObjectRule, vhost string) {
	asked := len(e.Objects)
	for _, rule := range rules {
		object := engine.Object{Action: rule.Action, Kind: rule.Kind, Vhost: vhost, Every: true}
		if rule.Kind == "" {
			object = engine.Object{Vhost: vhost}
		}
		if (rule.From == engine.FromBody || rule.From == engine.FromRows) && !slices.Contains(e.Objects[asked:], object) {
			e.Objects = append(e.Objects, object)
		}
	}
}

func (e *errand) refuse() {
	rejection := engine.Rejection{Refusal: e.Ruling.Refusal}
	if e.Ruling.Rejection != nil {
		rejection = *e.Ruling.Rejection
	} else if rejection.Refusal == "unauthorized" && errors.Is(e.loginError, authn.ErrBusy) {
		rejection = engine.Rejection{Refusal: engine.Unavailable, Message: authn.ErrBusy.Error(), RetryAfter: time.Second}
	}
	status, form := e.surface.refusal(e, rejection.Refusal, rejection.Message)
	body, _ := json.Marshal(form) // The forms are structs of strings.

	response := &e.call.HTTP.Response
	response.SetStatusCode(status)
	response.Header.SetContentType("application/json")
	response.Header.SetBytesV(RefusalHeader, body)
	if rejection.RetryAfter > 0 {
		response.Header.Set(fasthttp.HeaderRetryAfter, strconv.Itoa(int(math.Ceil(rejection.RetryAfter.Seconds()))))
	}
	response.SetBody(body)
}

// perRevision remembers what was worked out for the latest revision.
type perRevision[T any] struct {
	build  func(*engine.Revision) (T, error)
	latest atomic.Pointer[built[T]]
}

type built[T any] struct {
	revision *engine.Revision
	value    T
	err      error
}

func (p *perRevision[T]) get(revision *engine.Revision) (T, error) {
	b := p.latest.Load()
	if b == nil || b.revision != revision {
		b = &built[T]{revision: revision}
		b.value, b.err = p.build(revision)
		p.latest.Store(b)
	}
	return b.value, b.err
}

// routesOf indexes the rows that a surface serves.
func routesOf(s server.Surface) func(*engine.Revision) (*server.Routes, error) {
	return func(revision *engine.Revision) (*server.Routes, error) {
		served, err := s.Routes(revision.Routes(s.Name()))
		if err != nil {
			return nil, err
		}
		return server.NewRoutes(served)
	}
}
