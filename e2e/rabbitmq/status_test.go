//go:build real

package rabbitmq_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
	"github.com/mqgate/mqgate/internal/testrabbit"
)

func TestHealthAndClientTotalsAreTheBrokers(t *testing.T) {
	// The proxy stands in for a memory alarm, which would stall the tests that follow.
	forward := httputil.NewSingleHostReverseProxy(testgate.Must(url.Parse(rabbit.ManagementURL()))(t))
	alarmed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/health/checks/alarms" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(alarmed.Close)
	g := prepareReal(t, root)
	g.sections = strings.Replace(g.sections, rabbit.ManagementURL(), alarmed.URL, 1)
	g.writeUsers(root)
	g.Start()
	g.awaitReady()
	g.as("root").Get("/api/health/checks/alarms").Expect(503, `"status":"failed"`)
	g.as("root").Get("/api/health/checks/virtual-hosts").Expect(200, `"status":"ok"`)

	conn := testgate.Must(dial(t, "127.0.0.1", testrabbit.Username, testrabbit.Password, "prod"))(t)
	for range 3 {
		testgate.Must(conn.Channel())(t)
	}
	g.await("/api/overview", `"connections":1,"channels":3`)
}
