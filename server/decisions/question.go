// Package decisions answers other programs' questions, in the forms of OPA's
// REST API and of OpenID AuthZEN. Each question is judged as an [engine.Errand].
//
// A question only names who wants to do what. All that the policy may know about
// the principal and the route comes from the configuration and the route tables.
package decisions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/internal/prefetch"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/gateway"
)

// question is what either form asks. Its strings point into the request's body.
type question struct {
	principal
	circumstances
	action identity.Action
	resource
}

type principal struct {
	kind identity.Kind
	name string
}

type circumstances struct {
	surface              input.Surface
	route                input.Route
	effects              input.Effects
	clientIP, routingKey string
}

type resource struct {
	object
	vhost, tenant string
}

type object struct {
	kind input.Kind
	name string
}

func invalid(format string, args ...any) error {
	return &engine.Rejection{Refusal: server.BadRequest, Message: fmt.Sprintf(format, args...)}
}

// pose puts the question as the engine takes it. The error is an [engine.Rejection].
func (a *question) pose(q *engine.Question, state *engine.State, now time.Time) (err error) {
	surface, err := a.chooseSurface()
	if err != nil {
		return err
	}
	// The key is seldom in the processor's cache. It arrives while the rest is checked.
	key := a.findKey(surface, state.Directory)
	prefetch.Of(key)
	if err := a.checkObject(); err != nil {
		return err
	}
	if q.Route, err = a.findRoute(surface, state.Revision); err != nil {
		return err
	}
	if err := a.checkPlace(q.Route); err != nil {
		return err
	}
	if q.ClientIP = server.ParseAddress(a.clientIP); a.clientIP != "" && !q.ClientIP.IsValid() {
		return invalid("client_ip %q is not an address", a.clientIP)
	}
	q.Vhost, q.RoutingKey, q.Effects = a.vhost, a.routingKey, a.effects
	if surface == input.Gateway && q.Effects == 0 {
		q.Effects = gateway.BodyEffects(q.Route)
	}
	a.nameObjects(q)
	q.Principal = identity.Anonymous
	if key != nil {
		prefetch.Of(key.Tenant)
	}
	if state.Exposed(q) {
		a.identify(q, key, state.Directory, now)
	}
	return nil
}

func (a *question) chooseSurface() (input.Surface, error) {
	var usual input.Surface
	switch a.principal.kind {
	case identity.KindKey:
		usual = input.Gateway
	case identity.KindUser:
		usual = input.Wire
	case identity.KindOpen, identity.KindAnonymous:
		usual = input.Management
	case identity.KindToken:
		return "", invalid("what a token may do is in its claims, so its name is not enough: use forward auth")
	default:
		return "", invalid("the kind of principal is %q: want user, key, open or anonymous", a.principal.kind)
	}
	if a.principal.name == "" && usual != input.Management {
		return "", invalid("the principal has no name")
	}
	if surface := cmp.Or(a.surface, usual); surface == input.Gateway || surface == input.Management || surface == input.Wire {
		return surface, nil
	}
	return "", invalid("surface %q: want gateway, management or wire", a.surface)
}

func (a *question) hasObject() bool { return a.action != "" || a.object != object{} }

func (a *question) checkObject() error {
	switch {
	case !a.hasObject():
	case !slices.Contains(identity.Actions, a.action):
		return invalid("action %q: want read, write or configure", a.action)
	case a.object.kind != input.Queue && a.object.kind != input.Exchange:
		return invalid("the kind of resource is %q: want queue or exchange", a.object.kind)
	case a.object.name == "":
		return invalid("the resource has no name; the default exchange is %s", topology.DefaultExchangeAlias)
	}
	return nil
}

// checkPlace insists on a vhost wherever leaving it out would pass by the rules and grants about it.
func (a *question) checkPlace(route *engine.Route) error {
	switch onGateway := route.Surface == input.Gateway; {
	case onGateway && a.vhost != "":
		return invalid("the gateway has tenants, not vhosts")
	case !onGateway && a.tenant != "":
		return invalid("the surface %s has vhosts, not tenants", route.Surface)
	case !onGateway && a.vhost == "" && (a.hasObject() || route.Surface == input.Wire || slices.Contains(route.Segments(), "{vhost}")):
		return invalid("the question needs a vhost")
	}
	return nil
}

// nameObjects asks about every name where the route does, and where it takes one that is not given.
func (a *question) nameObjects(q *engine.Question) {
	if q.Objects = q.Objects[:0]; a.hasObject() {
		q.Objects = append(q.Objects, engine.Object{Action: a.action, Kind: a.object.kind, Name: a.object.name})
	}
	for _, rule := range q.Route.Objects {
		if rule.From == engine.FromEvery || !a.hasObject() && rule.From != engine.FromRows {
			q.Objects = append(q.Objects, engine.Object{Action: rule.Action, Kind: rule.Kind, Every: true})
		}
	}
}

func (a *question) findKey(surface input.Surface, directory *identity.Directory) *identity.Key {
	if a.principal.kind != identity.KindKey || surface != input.Gateway {
		return nil
	}
	return directory.KeyNamed(a.principal.name)
}

// identify leaves anonymous whoever could not log in to the surface.
func (a *question) identify(q *engine.Question, key *identity.Key, directory *identity.Directory, now time.Time) {
	switch kind, surface := a.principal.kind, q.Route.Surface; {
	case kind == identity.KindOpen && surface == input.Management && directory.ManagementLogin == identity.LoginOpen:
		q.Principal = identity.Open
	case kind == identity.KindUser && surface != input.Gateway:
		if user := directory.User(a.principal.name); user != nil {
			q.Principal = &user.Principal
		}
	case key == nil:
	case key.ExpiredAt(now), a.tenant != "" && (key.Tenant == nil || key.Tenant.Name != a.tenant):
		q.Claimed = key.String()
	default:
		q.Principal = &key.Principal
	}
}
