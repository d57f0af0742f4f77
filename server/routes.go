package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
)

// Routes finds the row of a route table that a request is.
type Routes struct {
	// CatchAlls are the rows with a star, in the table's order. Match never
	// returns them: when they apply is the surface's to say.
	CatchAlls []*engine.Route

	router  *router.Router
	methods []string
}

// matchKey is where a router's handler leaves its route in the request's context.
type matchKey struct{}

// NewRoutes indexes the rows of a route table.
func NewRoutes(table []*engine.Route) (*Routes, error) {
	r := &Routes{router: router.New()}
	for _, route := range table {
		if route.IsCatchAll() {
			r.CatchAlls = append(r.CatchAlls, route)
		} else if err := r.add(route); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Routes) add(route *engine.Route) (err error) {
	defer func() {
		if conflict := recover(); conflict != nil {
			err = route.Position.Errorf("%s %s cannot be told from another route: %v", route.Method, route.Pattern, conflict)
		}
	}()
	// The router wants one name for a parameter wherever patterns share it.
	segments := slices.Clone(route.Segments())
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i] = "{p" + strconv.Itoa(i) + "}"
		}
	}
	r.router.Handle(route.Method, "/"+strings.Join(segments, "/"), func(ctx *fasthttp.RequestCtx) {
		ctx.SetUserValue(matchKey{}, route)
	})
	if !slices.Contains(r.methods, route.Method) {
		r.methods = append(r.methods, route.Method)
	}
	return nil
}

// Match returns the route of a method and a raw path, or nil. ctx is only
// scratch space. An empty segment matches a parameter; [Call.SetRoute] refuses it.
func (r *Routes) Match(ctx *fasthttp.RequestCtx, method, path string) *engine.Route {
	found, _ := r.router.Lookup(method, path, nil)
	if found == nil {
		return nil
	}
	found(ctx)
	return ctx.UserValue(matchKey{}).(*engine.Route)
}

// Methods returns the methods that have a route for a raw path.
func (r *Routes) Methods(path string) []string {
	var methods []string
	for _, method := range r.methods {
		if found, _ := r.router.Lookup(method, path, nil); found != nil {
			methods = append(methods, method)
		}
	}
	return methods
}

// CatchAll returns the catch-all row with that endpoint, or nil.
func (r *Routes) CatchAll(endpoint string) *engine.Route {
	if i := slices.IndexFunc(r.CatchAlls, func(route *engine.Route) bool { return route.Endpoint == endpoint }); i >= 0 {
		return r.CatchAlls[i]
	}
	return nil
}

// RequireCatchAlls is for [Surface.Routes]: it reports the first of the
// endpoints that no catch-all row of a table has.
func RequireCatchAlls(table []*engine.Route, endpoints ...string) error {
	for _, endpoint := range endpoints {
		if !slices.ContainsFunc(table, func(route *engine.Route) bool { return route.IsCatchAll() && route.Endpoint == endpoint }) {
			return fmt.Errorf("the table needs a catch-all row with the endpoint %s", endpoint)
		}
	}
	return nil
}
