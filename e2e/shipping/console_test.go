//go:build real

package shipping

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func TestTheConsoleShowsEveryNode(t *testing.T) {
	f := newFleet(t, "")
	node, other := f.start(), f.start()
	console := node.Admin.Basic(testgate.AdminName, testgate.AdminPassword)
	own, foreign := pop(node, 70), pop(other, 70)
	f.awaitShipped(foreign[69])
	link := func(pattern, page string) string {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(page); match != nil {
			return html.UnescapeString(match[1])
		}
		return ""
	}

	const search = "/console/decisions?principal=" + principal
	var pages string
	for next := search; next != ""; {
		page := console.Get(next).Expect(200).Body
		pages, next = pages+page, link(`rel="next" href="([^"]+)"`, page)
	}
	for _, id := range append(own, foreign...) {
		if !strings.Contains(pages, id+`"`) {
			t.Fatalf("%s is on no page", id)
		}
	}
	console.Get("/console/decisions/"+foreign[0]).Expect(200, "acme-reader", "gateway.rego")
	console.Get("/console/policy").Expect(200)

	news := pop(other, 1)[0]
	f.awaitShipped(news)
	if tail := console.Get(link(`data-tail="([^"]+)"`, pages)).Expect(200, news).Body; strings.Contains(tail, "/"+foreign[69]) {
		t.Errorf("the tail repeats a decision:\n%s", tail)
	}

	other.Stop()
	stores.Postgres.Kill()
	defer node.Kill()
	defer func() { testgate.Check(t, stores.Postgres.Restart()) }()
	console.Get(search).Expect(200, own[69], "Part of the log cannot be read")
}
