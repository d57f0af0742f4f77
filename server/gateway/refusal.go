package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway/limits"
)

// The refusals that the gateway gives or treats specially.
const (
	routeBlocked    = "route_blocked"
	unauthorized    = "unauthorized"
	forbidden       = "forbidden"
	quotaExceeded   = "quota_exceeded"
	rateLimited     = "rate_limited"
	badGateway      = "bad_gateway"
	upstreamTimeout = "upstream_timeout"
)

type refusalForm struct {
	status  int
	message string
}

var refusalForms = map[string]refusalForm{
	routeBlocked:           {fasthttp.StatusNotFound, ""},
	unauthorized:           {fasthttp.StatusUnauthorized, "a valid API key or token is required"},
	forbidden:              {fasthttp.StatusForbidden, "this credential may not do that"},
	"feature_gated":        {fasthttp.StatusForbidden, "the plan does not include this feature"},
	"push_blocked":         {fasthttp.StatusForbidden, "storing messages is blocked for this tenant"},
	"cluster_suspended":    {fasthttp.StatusForbidden, "the tenant is suspended"},
	quotaExceeded:          {fasthttp.StatusForbidden, "a quota is used up"},
	rateLimited:            {fasthttp.StatusTooManyRequests, "too many requests"},
	server.BadRequest:      {fasthttp.StatusBadRequest, "the request is malformed"},
	server.PayloadTooLarge: {fasthttp.StatusRequestEntityTooLarge, "the request is too large"},
	badGateway:             {fasthttp.StatusBadGateway, "the broker gave no usable answer"},
	upstreamTimeout:        {fasthttp.StatusGatewayTimeout, "the broker did not answer in time"},
	engine.Unavailable:     {fasthttp.StatusServiceUnavailable, "the request cannot be served now"},
	engine.PolicyError:     {fasthttp.StatusForbidden, "the policy could not decide"},
}

// Refusal is the body of a refusal.
type Refusal struct {
	Error string `json:"error,omitempty"`
	Code  string `json:"code"`
}

// RefusalFor gives the status and body for a refusal's name. One that a team's
// own policy has made up is a 403.
func RefusalFor(refusal string) (status int, body Refusal) {
	form, known := refusalForms[refusal]
	if !known {
		form = refusalForms[forbidden]
	}
	return form.status, Refusal{Error: form.message, Code: cmp.Or(refusal, forbidden)}
}

func (h *handler) Refuse(refusal string) {
	switch c := h.call; {
	case c.Ruling.Rejection != nil && c.Ruling.Rejection.Refusal == refusal:
		h.reject(c.Ruling.Rejection)
	case refusal == unauthorized && errors.Is(c.LoginError, authn.ErrBusy):
		h.reject(&engine.Rejection{Refusal: engine.Unavailable, RetryAfter: time.Second})
	default:
		h.refuse(refusal)
	}
}

func (h *handler) refuse(refusal string) { h.reject(&engine.Rejection{Refusal: refusal}) }

// reject replaces whatever the response holds.
func (h *handler) reject(rejection *engine.Rejection) {
	response := &h.call.HTTP.Response
	closing := response.ConnectionClose()
	if response.Reset(); closing {
		response.SetConnectionClose()
	}
	status, body := RefusalFor(rejection.Refusal)
	body.Error = cmp.Or(rejection.Message, body.Error)
	h.reply(status, body)
	if status == fasthttp.StatusUnauthorized {
		response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	}
	if wait := rejection.RetryAfter; wait > 0 {
		response.Header.Set(fasthttp.HeaderRetryAfter, strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10))
	}
}

func (h *handler) reply(status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // Replies are structs of strings.
	}
	response := &h.call.HTTP.Response
	response.SetStatusCode(status)
	response.Header.SetContentType("application/json")
	response.SetBody(body)
}

// rejection tells the client which limit it has met.
func (g *Gateway) rejection(refusal limits.Refusal, plan *identity.Plan) error {
	r := &engine.Rejection{Limit: string(refusal.Limit), RetryAfter: refusal.RetryAfter}
	if refusal.Err != nil {
		return &engine.Rejection{Refusal: g.failures.note(refusal.Err), Message: "the tenant's queues and partitions cannot be counted now"}
	}
	switch refusal.Limit {
	case limits.RequestRate:
		r.Refusal, r.Message = rateLimited, fmt.Sprintf("the plan allows %v requests a second", plan.Requests.PerSecond)
	case limits.MessageRate:
		r.Refusal, r.Message = rateLimited, fmt.Sprintf("the plan allows %v messages a second", plan.Messages.PerSecond)
	case limits.ParkedPops:
		r.Refusal, r.Message = rateLimited, fmt.Sprintf("the plan allows %d waiting pops", plan.MaxParkedPops)
	case limits.CellParkedPops:
		r.Refusal, r.Message = rateLimited, "too many pops are waiting"
	case limits.MonthlyMessages:
		r.Refusal, r.Message = quotaExceeded, fmt.Sprintf("the plan allows %d messages a month", plan.MonthlyMessages)
	case limits.Queues:
		r.Refusal, r.Message = quotaExceeded, fmt.Sprintf("the plan allows %d queues", plan.MaxQueues)
	case limits.Partitions:
		r.Refusal, r.Message = quotaExceeded, fmt.Sprintf("the plan allows %d partitions in a queue", plan.MaxPartitionsPerQueue)
	case limits.PayloadBytes:
		r.Refusal, r.Message = server.PayloadTooLarge, fmt.Sprintf("the plan allows payloads of %d bytes", plan.MaxPayloadBytes)
	case limits.BatchItems:
		r.Refusal, r.Message = server.PayloadTooLarge, fmt.Sprintf("the plan allows %d items in a request", limits.LargestBatch(plan))
	}
	return r
}
