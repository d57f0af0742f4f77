package management

import (
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

// Target is what a request line comes to.
type Target struct {
	// Route is a catch-all row if no other matches.
	Route *engine.Route
	// Path is in the one spelling that routes are matched against.
	Path string
	// Methods are those that the path takes. An unknown path has none.
	Methods []string
}

// Resolve names a request as RabbitMQ does: it follows . and .., ignores one
// trailing slash, and takes an empty exchange name for the default exchange. It
// fails only for a bad escape. scratch is as for [server.Routes.Match].
func Resolve(scratch *fasthttp.RequestCtx, routes *server.Routes, method, rawPath string) (Target, error) {
	segments, err := splitPath(rawPath)
	if err != nil {
		return Target{}, err
	}
	target := Target{Route: routes.CatchAll(unknownPath), Path: joinPath(segments)}
	methods := routes.Methods(target.Path)
	if len(methods) == 0 || slices.Contains(segments, "") && !onlyExchangesAreEmpty(routes.Match(scratch, methods[0], target.Path), segments) {
		return target, nil
	}
	if method == fasthttp.MethodHead {
		method = fasthttp.MethodGet
	}
	switch target.Methods = methods; {
	case slices.Contains(methods, method):
		target.Route = routes.Match(scratch, method, target.Path)
	case method == fasthttp.MethodOptions:
		target.Route = routes.CatchAll(options)
	default:
		target.Route = routes.CatchAll(wrongMethod)
	}
	return target, nil
}

func splitPath(rawPath string) ([]string, error) {
	rest, rooted := strings.CutPrefix(rawPath, "/")
	if !rooted {
		return nil, nil
	}
	segments := make([]string, 0, 8)
	for raw := range strings.SplitSeq(strings.TrimSuffix(rest, "/"), "/") {
		switch segment, err := url.PathUnescape(raw); {
		case err != nil:
			return nil, err
		case segment == "..":
			segments = segments[:max(len(segments)-1, 0)]
		case segment != ".":
			segments = append(segments, segment)
		}
	}
	return segments, nil
}

func joinPath(segments []string) string {
	var path strings.Builder
	path.Grow(96)
	for _, segment := range segments {
		path.WriteByte('/')
		path.WriteString(url.PathEscape(policyName(segment)))
	}
	if path.Len() == 0 {
		return "/"
	}
	return path.String()
}

func onlyExchangesAreEmpty(route *engine.Route, segments []string) bool {
	for i, segment := range segments {
		namesExchange := func(rule engine.ObjectRule) bool {
			return rule.Kind == input.Exchange && route.Segments()[i] == "{"+rule.Param+"}"
		}
		if segment == "" && !slices.ContainsFunc(route.Objects, namesExchange) {
			return false
		}
	}
	return true
}

// allowHeader lists a path's methods in RabbitMQ's order.
func allowHeader(methods []string) string {
	var header strings.Builder
	header.Grow(40)
	for _, method := range [...]string{fasthttp.MethodGet, fasthttp.MethodPut, fasthttp.MethodPost, fasthttp.MethodPatch, fasthttp.MethodDelete} {
		if !slices.Contains(methods, method) {
			continue
		}
		if method == fasthttp.MethodGet {
			header.WriteString("HEAD, ")
		}
		header.WriteString(method)
		header.WriteString(", ")
	}
	header.WriteString(fasthttp.MethodOptions)
	return header.String()
}

// policyName is an exchange's name as paths and the policy have it.
func policyName(exchange string) string {
	if exchange == topology.DefaultExchange {
		return topology.DefaultExchangeAlias
	}
	return exchange
}

// brokerName undoes policyName.
func brokerName(exchange string) string {
	if exchange == topology.DefaultExchangeAlias {
		return topology.DefaultExchange
	}
	return exchange
}
