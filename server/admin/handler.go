package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

type handler struct {
	options *Options
	call    *server.Call
	made    map[string]Endpoint
	// endpoint is the request's, and nil for a catch-all.
	endpoint Endpoint
}

func (h *handler) Route() bool {
	c := h.call
	c.HTTP.Response.Header.SetCanonical([]byte(fasthttp.HeaderCacheControl), []byte("no-store"))
	c.HTTP.Response.Header.SetCanonical([]byte(fasthttp.HeaderXContentTypeOptions), []byte("nosniff"))
	if (c.Method == fasthttp.MethodGet || c.Method == fasthttp.MethodHead) && h.answerHealth() {
		return false
	}
	if c.SetRoute(Name(c.Routes, c.HTTP, c.Method, c.Path), c.Path) != nil && c.SetRoute(c.Routes.CatchAll(unknownPath), c.Path) != nil {
		h.Refuse("not_found")
		return false
	}
	if route := c.Route; !route.IsCatchAll() {
		if h.endpoint = h.made[route.Endpoint]; h.endpoint == nil {
			h.endpoint = h.options.Endpoints[route.Endpoint](c)
			h.made[route.Endpoint] = h.endpoint
		}
	}
	return true
}

// Name returns the row of the route table that a request is. scratch is as for [server.Routes.Match].
func Name(routes *server.Routes, scratch *fasthttp.RequestCtx, method, path string) *engine.Route {
	if method == fasthttp.MethodHead {
		method = fasthttp.MethodGet
	}
	if path == "/console/" {
		path = "/console" // No pattern ends in a slash.
	}
	if route := routes.Match(scratch, method, path); route != nil {
		return route
	}
	if path == healthPath || path == readinessPath || len(routes.Methods(path)) > 0 {
		return routes.CatchAll(wrongMethod)
	}
	return routes.CatchAll(unknownPath)
}

const (
	healthPath    = "/healthz"
	readinessPath = "/readyz"
)

func (h *handler) answerHealth() bool {
	c := h.call
	if c.Path != healthPath && c.Path != readinessPath {
		return false
	}
	c.HTTP.SetContentType("application/json")
	if c.Path == healthPath || h.options.Ready() {
		c.HTTP.SetBodyString(`{"status":"ok"}`)
	} else {
		c.HTTP.SetStatusCode(fasthttp.StatusServiceUnavailable)
		c.HTTP.SetBodyString(`{"status":"not_ready"}`)
	}
	return true
}

// methods lists those that the request's path takes.
func (h *handler) methods() []string {
	methods := h.call.Routes.Methods(h.call.Path)
	if h.call.Path == healthPath || h.call.Path == readinessPath {
		methods = []string{fasthttp.MethodGet}
	}
	if slices.Contains(methods, fasthttp.MethodGet) {
		methods = append(methods, fasthttp.MethodHead)
	}
	return methods
}

func (h *handler) Authenticate() (*identity.Principal, error) {
	c := h.call
	authorization := c.Authorization()
	if proxied, ok := h.endpoint.(Proxied); ok {
		authorization = proxied.Authorization()
	}
	return h.options.Login.Authenticate(authorization, c.State.Directory, c.ClientIP, c.Time)
}

func (h *handler) Describe() error {
	if h.endpoint == nil {
		return nil
	}
	return h.endpoint.Describe()
}

func (*handler) Admit() error { return nil }

func (h *handler) Serve() {
	if h.endpoint == nil {
		h.Refuse("not_found")
		return
	}
	h.endpoint.Serve()
}

func (h *handler) ServesUnrecorded() bool {
	independent, ok := h.endpoint.(server.LogIndependent)
	return ok && independent.ServesUnrecorded()
}

func (h *handler) Done() {
	if h.endpoint != nil {
		h.endpoint.Done()
		h.endpoint = nil
	}
}

var refusalStatus = map[string]int{
	server.BadRequest:      fasthttp.StatusBadRequest,
	"unauthorized":         fasthttp.StatusUnauthorized,
	"forbidden":            fasthttp.StatusForbidden,
	"not_found":            fasthttp.StatusNotFound,
	"method_not_allowed":   fasthttp.StatusMethodNotAllowed,
	server.PayloadTooLarge: fasthttp.StatusRequestEntityTooLarge,
	engine.Unavailable:     fasthttp.StatusServiceUnavailable,
}

// Status is that of a refusal. One that a team's own policy has made up is a 403.
func Status(refusal string) int { return cmp.Or(refusalStatus[refusal], fasthttp.StatusForbidden) }

func (h *handler) Refuse(refusal string) {
	c, header := h.call, &h.call.HTTP.Response.Header
	if refusal == "unauthorized" && errors.Is(c.LoginError, authn.ErrBusy) {
		refusal = engine.Unavailable
		header.Set(fasthttp.HeaderRetryAfter, "1")
	}
	status, known := refusalStatus[refusal]
	if !known {
		refusal, status = "forbidden", fasthttp.StatusForbidden
	}
	reason := fasthttp.StatusMessage(status)
	switch rejection := c.Ruling.Rejection; {
	case rejection != nil && rejection.Refusal == refusal:
		reason = rejection.Message
		if rejection.RetryAfter > 0 {
			header.Set(fasthttp.HeaderRetryAfter, strconv.Itoa(int(math.Ceil(rejection.RetryAfter.Seconds()))))
		}
	case status == fasthttp.StatusUnauthorized:
		header.Set(fasthttp.HeaderWWWAuthenticate, `Basic realm="mqgate admin", charset="UTF-8"`)
	case status == fasthttp.StatusMethodNotAllowed:
		header.Set(fasthttp.HeaderAllow, strings.Join(h.methods(), ", "))
	}
	if dialect, ok := h.endpoint.(Dialect); ok {
		dialect.WriteError(status, refusal, reason)
		return
	}
	WriteError(c.HTTP, status, refusal, reason)
}

// WriteError answers in the form that every error of the admin listener has.
func WriteError(ctx *fasthttp.RequestCtx, status int, code, reason string) {
	body, _ := json.Marshal(struct { // strings always marshal
		Error  string `json:"error"`
		Reason string `json:"reason"`
	}{code, reason})
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.SetBody(body)
}
