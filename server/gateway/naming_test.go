package gateway

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
	"github.com/mqgate/mqgate/server"
)

// compile loads the built-in policy, with one edit to the gateway's route table.
func compile(tb testing.TB, old, edited string) []*engine.Route {
	tb.Helper()
	files, err := engine.ReadFiles("")
	if err != nil {
		tb.Fatal(err)
	}
	const table = "routes/gateway/data.yaml"
	files[table] = strings.Replace(files[table], old, edited, 1)
	revision, err := engine.Compile(files, engine.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return revision.Routes(input.Gateway)
}

type namer struct {
	table  []*engine.Route
	routes *server.Routes
}

func newNamer(tb testing.TB) namer {
	tb.Helper()
	table := compile(tb, "", "")
	routes, err := server.NewRoutes(table)
	if err != nil {
		tb.Fatal(err)
	}
	return namer{table, routes}
}

const (
	blocked   = "blocked"
	dashboard = "/*"
)

// name gives the pattern of a request's route, or blocked.
func (n namer) name(method, target string) string {
	path, query, _ := strings.Cut(target, "?")
	route := Name(n.routes, new(fasthttp.RequestCtx), method, path, query)
	if route.Class == blocked {
		return blocked
	}
	return route.Pattern
}

var namingCases = map[string]string{
	"GET /":                                    dashboard,
	"HEAD /assets/app.1.js?v=2":                dashboard,
	"GET /.well-known/x":                       dashboard,
	"GET /apiary":                              dashboard,
	"GET /metrics.html":                        dashboard,
	"GET /api/v1/pop/queue/a%2Fb%2Bc":          "/api/v1/pop/queue/{queue}",
	"GET /api/v1/pop/queue/a;b?x=/../":         "/api/v1/pop/queue/{queue}",
	"GET /api/v1/pop/queue/partition":          "/api/v1/pop/queue/{queue}",
	"GET /api/v1/consumer-groups/lagging":      "/api/v1/consumer-groups/lagging",
	"GET /api/v1/consumer-groups/lagging2":     "/api/v1/consumer-groups/{group}",
	"DELETE /api/v1/consumer-groups/lagging":   "/api/v1/consumer-groups/{group}",
	"GET /api/v1/traces/names/x":               "/api/v1/traces/{partitionId}/{transactionId}",
	"GET /api/v1/traces/by-name/x":             "/api/v1/traces/by-name/{traceName}",
	"POST /api/v1/system/maintenance":          "/api/v1/system/maintenance",
	"DELETE /api/v1/system/maintenance":        blocked,
	"POST /":                                   blocked,
	"HEAD /api/v1/pop/queue/a":                 blocked,
	"HEAD /metrics/prometheus":                 blocked,
	"GET /api/v1/push":                         blocked,
	"POST /api/v1/push/":                       blocked,
	"POST //api/v1/push":                       blocked,
	"POST /api/v1/%70ush":                      blocked,
	"GET /api/v1/pop/queue/a/more":             blocked,
	"GET /api/v1/pop/queue//partition/p":       blocked,
	"GET /api/v1/pop/queue/%2e%2E":             blocked,
	"GET /api/v1/pop/queue/..%2F..%2Fsystem":   blocked,
	"GET /api/v1/pop/queue/a%":                 blocked,
	"GET /api/v1/pop/queue/a%00":               blocked,
	"GET /api/v1/pop/queue/a%FF":               blocked,
	"GET /api/v1/pop/queue/a#b":                blocked,
	"GET /api/v1/dlq?x=#&queue=mine":           blocked,
	"GET /API/v1/status":                       blocked,
	"GET /%61pi/v1/status":                     blocked,
	"GET /%2561pi/v1/status":                   blocked,
	"GET /api;x/v1/status":                     blocked,
	"GET /api%2Fv1/status":                     blocked,
	`GET /api\v1\status`:                       blocked,
	"GET /x/..;/metrics":                       blocked,
	"GET /Metrics;x":                           blocked,
	"GET /metrics/Prometheus":                  blocked,
	"GET /internalx":                           blocked,
	"GET /streams":                             blocked,
	"GET /Auth/me":                             blocked,
	"GET http://broker/api/v1/resources/tasks": blocked,
	"OPTIONS *":                                blocked,
}

func TestNaming(t *testing.T) {
	n := newNamer(t)
	for request, want := range namingCases {
		method, target, _ := strings.Cut(request, " ")
		if got := n.name(method, target); got != want {
			t.Errorf("%s is %s, want %s", request, got, want)
		}
	}
}

var (
	malformed = regexp.MustCompile(`^$|^[^/]|//|./$`)
	dangerous = regexp.MustCompile(`\p{Cc}|/\.\.?(/|$)`)
	doubtful  = regexp.MustCompile(`\\|%|/\.{0,2};`)
	reserved  = regexp.MustCompile(`^/(internal|(api|streams)(/|$)|auth/|(metrics|metrics/prometheus|status|health)$)`)
	matrix    = regexp.MustCompile(`;[^/]*`)
)

// plainName names a request the slow way, without the router or the catch-all rows.
func (n namer) plainName(method, target string) string {
	path, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(path)
	if err != nil || strings.Contains(target, "#") || malformed.MatchString(path) || dangerous.MatchString(decoded) || !utf8.ValidString(decoded) {
		return blocked
	}

	var best *engine.Route
	fits := func(pattern, segment string) bool { return pattern == segment || pattern[0] == '{' }
	for _, route := range n.table {
		if !route.IsCatchAll() && route.Method == method && slices.EqualFunc(route.Segments(), strings.Split(path, "/")[1:], fits) &&
			(best == nil || route.Pattern < best.Pattern) { // A word sorts before a brace.
			best = route
		}
	}
	switch {
	case best != nil && best.Class != blocked:
		return best.Pattern
	case method != "GET" && method != "HEAD", strings.Count(decoded, "/") != strings.Count(path, "/"), doubtful.MatchString(decoded),
		reserved.MatchString(strings.ToLower(matrix.ReplaceAllString(decoded, ""))):
		return blocked
	}
	return dashboard
}

func FuzzNaming(f *testing.F) {
	for request := range namingCases {
		method, target, _ := strings.Cut(request, " ")
		f.Add(method, target)
	}
	n := newNamer(f)
	f.Fuzz(func(t *testing.T, method, target string) {
		if got, want := n.name(method, target), n.plainName(method, target); got != want {
			t.Fatalf("%q %q is %s, want %s", method, target, got, want)
		}
	})
}

// Near misses of the table's own paths are what a byte-wise fuzzer is slow to find.
func TestNamingOfPathsNearTheTable(t *testing.T) {
	n := newNamer(t)
	words := []string{"", ".", "..", "%2e", "a%2Fb", "x;y", "é", "%", "{queue}", "lagging", "lag", "names", "by-name", "by-names", "queues", "seek"}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			route := rapid.SampledFrom(n.table).Draw(t, "route")
			segments := slices.Clone(route.Segments())
			for range rapid.IntRange(0, 2).Draw(t, "edits") {
				i := rapid.IntRange(0, len(segments)-1).Draw(t, "at")
				word, old := rapid.SampledFrom(words).Draw(t, "word"), segments[i]
				segments[i] = rapid.SampledFrom([]string{word, old + word, old + "/" + word, strings.ToUpper(old), old[:len(old)/2]}).Draw(t, "segment")
			}
			method := rapid.SampledFrom([]string{route.Method, "GET", "HEAD", "POST", "DELETE"}).Draw(t, "method")
			target := "/" + strings.Join(segments, "/")
			if got, want := n.name(method, target), n.plainName(method, target); got != want {
				t.Fatalf("%s %s is %s, want %s", method, target, got, want)
			}
		}
	})
}

func TestTableThatCannotBeEnforcedIsRefused(t *testing.T) {
	for _, edit := range []struct{ old, edited, want string }{
		{"endpoint: push,", "endpoint: shove,", `data.yaml:3: the gateway has no endpoint "shove"`},
		{"endpoint: push,", "", "need an endpoint that scans one"},
		{"endpoint: push,", "endpoint: push, partial: true,", "cannot be partial"},
		{"endpoint: group_list,", "", "need an endpoint that filters a list"},
		{"endpoint: me", "endpoint: pop", "needs {queue}"},
		{", endpoint: unlisted", "", "the endpoint unlisted"},
	} {
		if _, err := Served(compile(t, edit.old, edit.edited)); err == nil || !strings.Contains(err.Error(), edit.want) {
			t.Errorf("%q for %q: got %v, want %q", edit.edited, edit.old, err, edit.want)
		}
	}
}
