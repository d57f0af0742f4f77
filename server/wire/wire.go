// Package wire answers RabbitMQ's HTTP auth backend, so that AMQP clients are
// held to the same users, Rego and grants as callers of the management API.
//
// The broker logs in to the admin listener as an enforcer, and its question is
// judged as an [engine.Errand] for the client. RabbitMQ remembers what it was
// told, so a [Revoker] closes the connections whose answers no longer hold.
package wire

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
	"github.com/mqgate/mqgate/server/authn"
)

// subject is what a question is about, and the last segment of its path.
type subject string

const (
	aboutUser     subject = "user"
	aboutVhost    subject = "vhost"
	aboutResource subject = "resource"
	aboutTopic    subject = "topic"
)

// route returns the subject's row of the wire's route table.
func (s subject) route(state *engine.State) (*engine.Route, error) {
	pattern := "/v1/rabbitmq/" + string(s)
	if route := state.Revision.Route(input.Wire, input.Route{Method: fasthttp.MethodPost, Pattern: pattern}); route != nil {
		return route, nil
	}
	return nil, &engine.Rejection{Refusal: engine.Unavailable, Message: "routes/wire has no row for POST " + pattern}
}

// A form holds a few names of 255 bytes and a password, which may be a token.
const maxFormBytes = 64 << 10

// Endpoint returns the admin listener's endpoint for the four questions.
func Endpoint(logins *authn.Logins, revoker *Revoker) admin.NewEndpoint {
	return func(call *server.Call) admin.Endpoint {
		e := &endpoint{call: call, asker: asker{call: call, logins: logins, revoker: revoker}}
		e.asker.Asker = &e.asker
		return e
	}
}

type endpoint struct {
	call  *server.Call
	asker asker
}

func (e *endpoint) Describe() error {
	e.call.Errand = &e.asker.Errand
	return nil
}

// Serve answers in one bare word, as RabbitMQ needs it. A login gets no tags:
// with one, the user could read the broker's own, unfiltered management API.
func (e *endpoint) Serve() {
	e.call.HTTP.SetContentType("text/plain")
	if e.asker.Ruling.Allow {
		e.call.HTTP.SetBodyString("allow")
	} else {
		e.call.HTTP.SetBodyString("deny")
	}
}

func (e *endpoint) Done() {
	e.asker.Reset()
	e.asker.form.Reset()
	e.asker.user, e.asker.answer = nil, answer{}
}

// asker reads the broker's form into the errand.
type asker struct {
	engine.Errand
	call    *server.Call
	logins  *authn.Logins
	revoker *Revoker

	form fasthttp.Args
	// user is nil for an unknown name and after a failed login.
	user   *identity.User
	answer answer
}

func (a *asker) field(name string) string { return string(a.form.Peek(name)) }

func (a *asker) Ask() error {
	body, err := a.call.Body(maxFormBytes)
	if err != nil {
		return err
	}
	a.form.ParseBytes(body)
	segments, state := a.call.Route.Segments(), a.call.State
	if a.answer, err = a.readAnswer(subject(segments[len(segments)-1])); err != nil {
		return err
	}
	if a.user = state.Directory.User(a.field("username")); a.answer.About == aboutUser {
		a.logIn()
	} else {
		a.Vhost = a.field("vhost")
	}
	if a.Principal = identity.Anonymous; a.user != nil {
		a.Principal = &a.user.Principal
	}
	if err := a.answer.describe(&a.Question, state); err != nil {
		return err
	}
	return a.locate()
}

func (a *asker) readAnswer(about subject) (answer, error) {
	asked := answer{About: about}
	switch {
	case !a.form.Has("username"):
		return asked, badForm("username is missing")
	case about == aboutUser:
		return asked, nil
	case a.field("vhost") == "":
		return asked, badForm("vhost is missing")
	case about == aboutVhost:
		return asked, nil
	}
	asked.Action, asked.Kind, asked.Name = identity.Action(a.field("permission")), input.Kind(a.field("resource")), a.field("name")
	if about == aboutTopic {
		asked.Kind, asked.RoutingKey = input.Exchange, a.field("routing_key")
	}
	switch {
	case !slices.Contains(identity.Actions, asked.Action):
		return asked, badForm("permission: want read, write or configure")
	case asked.Kind != input.Queue && asked.Kind != input.Exchange:
		return asked, badForm("resource: want queue or exchange")
	case !a.form.Has("name"):
		return asked, badForm("name is missing")
	case asked.Kind == input.Exchange:
		asked.Name = cmp.Or(asked.Name, topology.DefaultExchangeAlias)
	}
	return asked, nil
}

func badForm(message string) error {
	return &engine.Rejection{Refusal: server.BadRequest, Message: message}
}

func (a *asker) logIn() {
	_, err := a.logins.CheckPassword(a.form.Peek("username"), a.form.Peek("password"), a.call.State.Directory, netip.Addr{}, a.Time)
	if err == nil {
		return
	}
	if a.user = nil; authn.Tried(err) != nil {
		a.Claimed = authn.Tried(err).String()
	}
}

// locate finds the client's address. RabbitMQ gives it only when a connection
// opens, and does not say which connection a later question is from. So that
// question must be allowed from every address that the user has in the vhost.
func (a *asker) locate() error {
	if a.answer.About == aboutVhost {
		a.ClientIP = server.ParseAddress(a.field("ip"))
	}
	if a.user == nil || a.answer.Kind == "" {
		return nil
	}
	state := a.call.State
	if !state.Revision.ReadsAddress(input.Wire) {
		a.ClientIP = a.revoker.memory.soleAddress(a.visit())
		return nil
	}
	addresses, err := a.revoker.addresses(a.visit())
	for _, a.ClientIP = range addresses {
		if !state.Decide(&a.Question).Allow {
			break
		}
	}
	return err
}

func (a *asker) visit() visit { return visit{a.user.Name, a.Vhost} }

func (*asker) Describe() error { return nil }

// Admit remembers what the broker is about to be told.
func (a *asker) Admit() error {
	if a.user == nil {
		return nil // Only a policy that lets in anybody comes here.
	}
	return a.revoker.remember(a.call.State, a.user, a.Vhost, a.ClientIP, a.answer)
}
