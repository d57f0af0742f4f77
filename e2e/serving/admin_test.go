// Package serving tests the listeners, logins, reloads and metrics of the real binary.
package serving

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestAdminListener(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, `
		[[admin.users]]
		name = "prometheus"
		password = "scraping-password"
		tags = ["monitoring"]
		[[admin.users]]
		name = "nginx"
		password = "asking-password"
		tags = ["enforcer"]
		[[users]]
		name = "broker-admin"
		password = "broker-password"
		tags = ["administrator", "monitoring"]`)

	before := len(gate.Records())
	for _, path := range []string{"/healthz", "/readyz"} {
		gate.Admin.Get(path).Expect(200, "ok")
		gate.Admin.Basic("nobody", "wrong").Do(http.MethodHead, path, "").Expect(200)
	}
	for _, record := range gate.Records()[before:] {
		if record.Path != "" {
			t.Errorf("a health check was recorded: %s", record.JSON)
		}
	}

	if got := gate.Admin.Get("/metrics").Expect(401).Header.Get("WWW-Authenticate"); !strings.HasPrefix(got, "Basic ") {
		t.Errorf("WWW-Authenticate is %q", got)
	}
	gate.Admin.Basic("prometheus", "wrong").Get("/metrics").Expect(401, "unauthorized")
	gate.Admin.Basic("broker-admin", "broker-password").Get("/metrics").Expect(401)
	gate.Admin.Basic("nginx", "asking-password").Get("/metrics").Expect(403, "forbidden")
	gate.Admin.Get("/nowhere").Expect(404, "not_found")
	if got := gate.Admin.Post("/metrics", "{}").Expect(405).Header.Get("Allow"); got != "GET, HEAD" {
		t.Errorf("Allow is %q", got)
	}
	scrape := gate.Admin.Basic("prometheus", "scraping-password").Get("/metrics").Expect(200, "mqgate_ready 1")
	if record := gate.Record(scrape); !record.Allow || record.Principal != "admin:prometheus" {
		t.Errorf("the scrape's record is %s", record.JSON)
	}
	if !gate.Reload() {
		t.Error("an unchanged configuration did not reload")
	}
	gate.Restart()
	gate.Record(scrape)
}
