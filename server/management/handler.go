package management

import (
	"errors"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
)

type handler struct {
	surface *Surface
	call    *server.Call
	request
}

// request is what a handler forgets when it is done.
type request struct {
	endpoint endpoint
	// snapshot is the one that the request is both decided on and answered from.
	snapshot *topology.Snapshot
	// encoded has the rows of the list that was asked about last.
	encoded [][]byte
	// orphaned marks a list of the bindings of an object that does not exist.
	orphaned bool
	declared topology.Objects
	upload   *upload
	outcome  audit.Outcome
}

func (h *handler) Route() bool {
	call := h.call
	var err error
	if h.snapshot, err = h.surface.options.Broker.Snapshot(topology.Vhosts); err != nil {
		h.fail(notReady)
		return false
	}
	target, err := Resolve(call.HTTP, call.Routes, call.Method, call.Path)
	if err == nil {
		err = call.SetRoute(target.Route, target.Path)
	}
	if err != nil {
		h.fail(malformed)
		return false
	}
	if len(target.Methods) > 0 {
		call.HTTP.Response.Header.Set(fasthttp.HeaderAllow, allowHeader(target.Methods))
	}
	h.endpoint = endpoints[target.Route.Endpoint]
	return true
}

func (h *handler) Authenticate() (*identity.Principal, error) {
	call := h.call
	return h.surface.options.Logins.Authenticate(call.Authorization(), call.State.Directory, call.ClientIP, call.Time)
}

func (h *handler) Describe() error {
	header := &h.call.HTTP.Request.Header
	if err := CheckSite(h.call.Route, header, header.Host()); err != nil || h.endpoint.describe == nil {
		return err
	}
	if !h.deepen() {
		return &engine.Rejection{Refusal: engine.Unavailable, Message: notReady.Reason}
	}
	return h.endpoint.describe(h)
}

// deepen takes the snapshot that the endpoint reads. That may put the broker to
// work, so it waits until the caller has logged in and may use the route.
func (h *handler) deepen() (ready bool) {
	if h.endpoint.reads <= topology.Vhosts {
		return true
	}
	snapshot, err := h.surface.options.Broker.Snapshot(h.endpoint.reads)
	if err == nil {
		h.snapshot = snapshot
	}
	return err == nil
}

// CheckSite rejects a change that is [server.CrossSite].
func CheckSite(route *engine.Route, header *fasthttp.RequestHeader, host []byte) error {
	if endpoints[route.Endpoint].changes && server.CrossSite(header, host) {
		return &engine.Rejection{Refusal: crossSite, Message: "a page of another site may not change the broker"}
	}
	return nil
}

func (h *handler) Admit() error { return CheckNames(&h.call.Question) }

// RabbitMQ drops line breaks from the names in a change, and would then act on
// another object than the one that the policy was asked about.
func hasLineBreak(object engine.Object) bool { return strings.ContainsAny(object.Name, "\r\n") }

var errLineBreak = errors.New("a name may not hold a line break")

func (h *handler) Serve() {
	if h.endpoint.describe != nil || h.deepen() {
		h.endpoint.serve(h)
	} else {
		h.fail(notReady)
	}
	if !h.endpoint.changes {
		return
	}
	// The change is made, so the client is told of it even if the log is not.
	h.outcome.Status = h.call.HTTP.Response.StatusCode()
	if err := h.call.RecordOutcome(h.outcome); err != nil {
		h.surface.options.Log.Error("cannot record the outcome of a change", "decision", string(h.call.DecisionID()), "error", err)
	}
}

func (h *handler) Done() { h.request = request{} }

// param returns a parameter of the path that a broker may keep.
func (h *handler) param(name string) string { return strings.Clone(h.call.Param(name)) }

// exchangeParam is param for a parameter that names an exchange.
func (h *handler) exchangeParam(name string) string { return brokerName(h.param(name)) }

func (h *handler) query(name string) string { return string(h.call.HTTP.QueryArgs().Peek(name)) }

// found answers for something that is missing as for something that is hidden.
func (h *handler) found(exists bool) bool {
	if !exists {
		h.Refuse(objectNotFound)
	}
	return exists
}

// vhostFound is found for the vhost of the path, if it has one.
func (h *handler) vhostFound() bool {
	return h.found(h.call.Vhost == "" || h.snapshot.Vhost(h.call.Vhost) != nil)
}
