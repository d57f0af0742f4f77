package management

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

// The refusals that the code names too.
const (
	objectNotFound   = "object_not_found"
	methodNotAllowed = "method_not_allowed"
	unauthorized     = "unauthorized"
	accessRefused    = "access_refused"
	crossSite        = "cross_site"
	unsupportedMedia = "unsupported_media_type"
)

// failure is an error as RabbitMQ sends it. One without an Error has no body.
type failure struct {
	Status int    `json:"-"`
	Error  string `json:"error"`
	Reason string `json:"reason"`
}

// The two spellings of "authorised" are RabbitMQ's.
var refusals = map[string]failure{
	objectNotFound:        {fasthttp.StatusNotFound, "Object Not Found", "Not Found"},
	"vhost_not_visible":   {fasthttp.StatusNotFound, "not_found", "Not Found"},
	methodNotAllowed:      {Status: fasthttp.StatusMethodNotAllowed},
	unauthorized:          {fasthttp.StatusUnauthorized, "not_authorized", "Not_Authorized"},
	"not_management_user": {fasthttp.StatusUnauthorized, "not_authorised", "Not management user"},
	"not_administrator":   {fasthttp.StatusUnauthorized, "not_authorised", "Not administrator user"},
	accessRefused:         {fasthttp.StatusUnauthorized, "not_authorised", "Access refused."},

	crossSite:              {Status: fasthttp.StatusForbidden, Error: "forbidden"},
	unsupportedMedia:       {Status: fasthttp.StatusUnsupportedMediaType, Error: unsupportedMedia},
	server.BadRequest:      {Status: fasthttp.StatusBadRequest, Error: server.BadRequest},
	server.PayloadTooLarge: {Status: fasthttp.StatusRequestEntityTooLarge, Error: server.PayloadTooLarge},
	engine.Unavailable:     unavailable("the request cannot be recorded"),
}

var (
	notReady  = unavailable("broker not ready")
	malformed = failure{Status: fasthttp.StatusBadRequest}
)

func unavailable(reason string) failure {
	return failure{fasthttp.StatusServiceUnavailable, engine.Unavailable, reason}
}

func badRequest(reason string) failure {
	return failure{fasthttp.StatusBadRequest, server.BadRequest, reason}
}

func (h *handler) Refuse(refusal string) {
	call := h.call
	reply := replyTo(refusal, !h.endpoint.changes && len(call.Objects) > 0)
	if rejection := call.Ruling.Rejection; rejection != nil && rejection.Refusal == refusal && call.Ruling.Unrecorded == nil {
		reply.Reason = rejection.Message
		if rejection.RetryAfter > 0 {
			call.HTTP.Response.Header.Set(fasthttp.HeaderRetryAfter, strconv.Itoa(int(rejection.RetryAfter.Seconds())))
		}
	}
	if refusal == unauthorized {
		reply = h.failedLogin(reply)
	}
	h.fail(reply)
}

func replyTo(refusal string, readsObjects bool) failure {
	if refusal == engine.PolicyError && readsObjects {
		refusal = objectNotFound // as the row would be left out of a list
	}
	if reply, known := refusals[refusal]; known {
		return reply
	}
	return refusals[accessRefused]
}

func (h *handler) failedLogin(otherwise failure) failure {
	header := &h.call.HTTP.Response.Header
	switch err := h.call.LoginError; {
	case errors.Is(err, authn.ErrMissing):
		header.Set(fasthttp.HeaderWWWAuthenticate, `Basic realm="RabbitMQ Management"`)
		return failure{Status: fasthttp.StatusUnauthorized}
	case errors.Is(err, authn.ErrMalformed) && !strings.HasPrefix(strings.ToLower(string(h.call.Authorization())), "bearer "):
		// RabbitMQ can read a bearer token, and turns that down like a wrong password.
		header.Del(fasthttp.HeaderAllow)
		return malformed
	case errors.Is(err, authn.ErrBusy):
		header.Set(fasthttp.HeaderRetryAfter, "1")
		return unavailable(authn.ErrBusy.Error())
	default:
		return otherwise
	}
}

func (h *handler) fail(reply failure) {
	if reply.Error == "" {
		h.call.HTTP.SetStatusCode(reply.Status)
		return
	}
	h.send(reply.Status, encode(reply))
}

// reply answers a read with one object, narrowed to the columns that were asked for.
func (h *handler) reply(object []byte) {
	h.answer(h.columns().keep(object))
}

// answer sends the result of a read.
func (h *handler) answer(body []byte) {
	if !acceptsJSON(server.Borrow(h.call.HTTP.Request.Header.Peek(fasthttp.HeaderAccept))) {
		h.fail(failure{Status: fasthttp.StatusNotAcceptable})
		return
	}
	h.send(fasthttp.StatusOK, body)
}

// buffer returns the space that the connection's last reply took, for building this one.
func (h *handler) buffer() []byte { return h.call.HTTP.Response.SwapBody(nil)[:0] }

// send takes over body.
func (h *handler) send(status int, body []byte) {
	response := &h.call.HTTP.Response
	response.SetStatusCode(status)
	response.Header.SetContentType("application/json")
	response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	response.SwapBody(body)
}

func acceptsJSON(accept string) bool {
	for offer := range strings.SplitSeq(accept, ",") {
		mediaType, _, _ := strings.Cut(offer, ";")
		switch strings.ToLower(strings.TrimSpace(mediaType)) {
		case "", "*/*", "application/*", "application/json":
			return true
		}
	}
	return false
}

// encode is for this package's own types, which always have an encoding.
func encode(value any) []byte {
	encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return encoded
}
