package forwardauth

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/management"
)

// Management returns the endpoint for a proxy in front of RabbitMQ's own
// management API. extended is the API level, as for the listener.
func Management(logins *authn.Management, extended bool) admin.NewEndpoint {
	s := &managementSurface{logins: logins}
	s.routes.build = routesOf(management.New(management.Options{Extended: extended}))
	s.vhosts.build = func(revision *engine.Revision) ([]string, error) {
		vhosts := revision.VhostExamples()
		if vhosts == nil || len(vhosts) > maxVhostExamples {
			return nil, unserved("the reply could hold rows of a vhost that is hidden: ask for one vhost")
		}
		return vhosts, nil
	}
	return newEndpoint(s)
}

// maxVhostExamples bounds the work and the record of a list across all vhosts.
const maxVhostExamples = 1000

type managementSurface struct {
	logins *authn.Management
	routes perRevision[*server.Routes]
	vhosts perRevision[[]string]
}

func (s *managementSurface) name(e *errand) error {
	routes, err := s.routes.get(e.call.State.Revision)
	if err != nil {
		return err
	}
	target, err := management.Resolve(e.call.HTTP, routes, e.Method, e.Path)
	if err != nil || strings.Contains(e.Path, "#") || e.describePath(target.Route, target.Path) != nil {
		return badRequest("the path is badly escaped")
	}
	return nil
}

func (s *managementSurface) authenticate(e *errand) (*identity.Principal, error) {
	return s.logins.Authenticate(e.call.Authorization(), e.call.State.Directory, cmp.Or(e.ClientIP, e.call.ClientIP), e.Time)
}

func (s *managementSurface) describe(e *errand) error {
	if management.AnswersItself(&e.Question) || e.Route.Partial {
		return unserved("only mqgate's own listener answers this route")
	}
	header := &e.call.HTTP.Request.Header
	if err := management.CheckSite(e.Route, header, header.Peek(fasthttp.HeaderXForwardedHost)); err != nil {
		return err
	}
	if management.TakesRoutingKey(e.Route) && e.call.State.Revision.ReadsRoutingKey(e.Route.Surface) {
		return unserved("a rule reads the routing key, and only mqgate's own listener sees that of a binding")
	}
	rules := slices.Concat(management.Rules(e.Route), management.Unfiltered(e.Route))
	if e.Vhost != "" || len(rules) == 0 {
		e.askEvery(rules, "")
		return nil
	}
	examples, err := s.vhosts.get(e.call.State.Revision)
	for _, vhost := range slices.Concat(examples, e.Principal.Vhosts()) {
		if vhost != "" && err == nil {
			e.askEvery(rules, vhost)
		}
	}
	return err
}

func (*managementSurface) admit(e *errand) error { return management.CheckNames(&e.Question) }

func (*managementSurface) permit(*errand) {}

func (*managementSurface) refusal(e *errand, refusal, message string) (int, any) {
	status, code, reason := management.RefusalFor(&e.Question, refusal)
	if refusal == needsListener {
		status, code = fasthttp.StatusForbidden, refusal
	}
	if status == fasthttp.StatusUnauthorized && errors.Is(e.loginError, authn.ErrMissing) {
		e.call.HTTP.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, `Basic realm="RabbitMQ Management"`)
	}
	return status, struct {
		Error  string `json:"error"`
		Reason string `json:"reason"`
	}{cmp.Or(code, refusal), cmp.Or(message, reason)}
}
