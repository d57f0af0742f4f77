package forwardauth

import (
	"cmp"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/gateway"
)

// TenantHeader has the UUID that the proxy must give the broker.
const TenantHeader = "X-Queen-Tenant"

// Gateway returns the endpoint for a proxy in front of Queen MQ. running gives
// the node's gateway, whose limits it shares, or nil if that is not enabled.
func Gateway(logins *authn.Gateway, running func() *gateway.Gateway) admin.NewEndpoint {
	s := &gatewaySurface{logins: logins, running: running}
	s.routes.build = func(revision *engine.Revision) (*server.Routes, error) { return routesOf(running())(revision) }
	return newEndpoint(s)
}

type gatewaySurface struct {
	logins  *authn.Gateway
	running func() *gateway.Gateway
	routes  perRevision[*server.Routes]
}

func (s *gatewaySurface) name(e *errand) error {
	if s.running() == nil {
		return &engine.Rejection{Refusal: engine.Unavailable, Message: "this needs gateway.enable = true, for the tenants' limits and logouts"}
	}
	routes, err := s.routes.get(e.call.State.Revision)
	if err != nil {
		return err
	}
	if e.describePath(gateway.Name(routes, e.call.HTTP, e.Method, e.Path, e.query), e.Path) == nil {
		return nil
	}
	return e.describePath(gateway.Name(routes, e.call.HTTP, e.Method, "", ""), "") // No path is an unlisted one.
}

func (s *gatewaySurface) authenticate(e *errand) (*identity.Principal, error) {
	return s.logins.Authenticate(e.call.Authorization(), e.call.State.Directory, e.ClientIP, e.Time)
}

func (*gatewaySurface) describe(e *errand) error {
	// Proxies written in Go may turn one into an ampersand, and so make a parameter that was never decided.
	if e.Route.Takes(engine.FromQuery) && strings.Contains(e.query, ";") {
		return badRequest("a semicolon in the query must be escaped")
	}
	if err := gateway.DescribeQuery(&e.Question, e.query); err != nil {
		return err
	}
	e.Effects = gateway.PossibleEffects(e.Route)
	e.askEvery(e.Route.Objects, "")
	return nil
}

func (s *gatewaySurface) admit(e *errand) error {
	if gateway.AnswersItself(e.Route) {
		return unserved("only the gateway's own listener answers this route")
	}
	return s.running().AdmitUnseen(&e.Question, e.Time)
}

// permit leaves out the broker's token: any enforcer with one tenant's key could read it.
func (*gatewaySurface) permit(e *errand) {
	header := &e.call.HTTP.Response.Header
	header.SetBytesV(upstream.RequestIDHeader, e.call.DecisionID())
	if tenant := e.Principal.Tenant; tenant != nil {
		header.Set(TenantHeader, tenant.ID)
	}
}

func (*gatewaySurface) refusal(e *errand, refusal, message string) (int, any) {
	status, body := gateway.RefusalFor(refusal)
	if body.Error = cmp.Or(message, body.Error); status == fasthttp.StatusUnauthorized {
		e.call.HTTP.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	}
	return status, body
}
