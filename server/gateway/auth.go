package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/authn"
)

// serveAuth answers /auth/* here, since the broker's own stub calls everybody an operator.
func (h *handler) serveAuth() {
	switch response := &h.call.HTTP.Response; h.call.Route.Endpoint {
	case endpointLogin:
		response.SetStatusCode(fasthttp.StatusFound)
		response.Header.Set(fasthttp.HeaderLocation, "/")
	case endpointLogout:
		h.logout()
	default:
		h.reply(fasthttp.StatusOK, h.describeCaller())
		response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	}
}

type callerReply struct {
	Kind     identity.Kind   `json:"kind"`
	Name     string          `json:"name"`
	Role     string          `json:"role,omitempty"`
	Scopes   []string        `json:"scopes"`
	Tenant   string          `json:"tenant"`
	Plan     string          `json:"plan"`
	Features []string        `json:"features"`
	Status   identity.Status `json:"status"`
}

func (h *handler) describeCaller() callerReply {
	seen := h.call.State.Describe(h.call.Principal)
	return callerReply{
		Kind: seen.Principal.Kind, Name: seen.Principal.Name, Role: h.call.Principal.Role, Scopes: seen.Principal.Scopes,
		Tenant: seen.Tenant.Name, Plan: seen.Tenant.Plan, Features: seen.Tenant.Features, Status: seen.Tenant.Status,
	}
}

const revokeTimeout = 10 * time.Second

func (h *handler) logout() {
	c, options := h.call, &h.gateway.options
	fingerprint, expires, err := options.Logins.Token(c.Authorization(), c.Time)
	if errors.Is(err, authn.ErrNotToken) {
		h.reject(&engine.Rejection{Refusal: server.BadRequest, Message: "an API key is revoked in the configuration, not by logging out"})
		return
	} else if err != nil {
		h.refuse(unauthorized)
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	if err := options.Revocations.Revoke(ctx, fingerprint, expires, c.Time); err != nil {
		h.refuse(h.gateway.failures.note(err))
		return
	}
	h.reply(fasthttp.StatusOK, struct {
		OK bool `json:"ok"`
	}{true})
}
