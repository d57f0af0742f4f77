package gateway

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
)

// Name returns the row of the route table that a request is, given its raw path
// and query. There always is one. ctx is only scratch space.
//
// A path that some server could read as another is named as unlisted, and so
// is a fragment: the broker would drop it, with any parameter in it.
func Name(routes *server.Routes, ctx *fasthttp.RequestCtx, method, path, query string) *engine.Route {
	if wellFormed(path) && strings.IndexByte(query, '#') < 0 {
		if route := routes.Match(ctx, method, path); route != nil {
			return route
		}
		if route := catchAll(routes, method, path); route != nil {
			return route
		}
	}
	return routes.CatchAll(endpointUnlisted)
}

func wellFormed(path string) bool {
	if path == "/" {
		return true
	}
	if path == "" || path[0] != '/' || path[len(path)-1] == '/' {
		return false
	}
	plain := true // nothing in it needs a closer look
	for i := 1; i < len(path); i++ {
		switch c := path[i]; {
		case c == '#', c == '/' && path[i-1] == '/':
			return false
		case c == '%', c < ' ', c > '~', c == '.' && path[i-1] == '/':
			plain = false
		}
	}
	if plain {
		return true
	}
	decoded, err := url.PathUnescape(path)
	if err != nil || !utf8.ValidString(decoded) || strings.ContainsFunc(decoded, unicode.IsControl) {
		return false
	}
	for segment := range strings.SplitSeq(decoded, "/") {
		if segment == "." || segment == ".." {
			return false
		}
	}
	return true
}

// catchAll finds the row for a path that no listed route has. It gives nil for
// a listed path under another method or spelling.
func catchAll(routes *server.Routes, method, path string) *engine.Route {
	spelled, ok := plainSpelling(path)
	if !ok || len(routes.Methods(path)) > 0 || len(routes.Methods(spelled)) > 0 {
		return nil
	}
	if method == fasthttp.MethodHead {
		method = fasthttp.MethodGet
	}
	for _, route := range routes.CatchAlls {
		prefix, open := strings.CutSuffix(strings.ToLower(route.Pattern), "*")
		if (route.Method == "*" || route.Method == method) && (spelled == prefix || open && strings.HasPrefix(spelled, prefix)) {
			return route
		}
	}
	return nil
}

// plainSpelling undoes escapes, letter case and ";parameters". It fails for a
// path whose segments are not beyond doubt.
func plainSpelling(path string) (spelled string, ok bool) {
	if path == "/" {
		return path, true
	}
	segments := strings.Split(path, "/")
	for i := 1; i < len(segments); i++ {
		decoded, err := url.PathUnescape(segments[i])
		name, _, _ := strings.Cut(decoded, ";")
		if err != nil || strings.ContainsAny(decoded, `/\%`) || name == "" || name == "." || name == ".." {
			return "", false
		}
		segments[i] = strings.ToLower(name)
	}
	return strings.Join(segments, "/"), true
}
