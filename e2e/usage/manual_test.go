// Package usage_test follows the gateway's manual page, down to its usage reports.
package usage_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const tenantID = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"

func examples(t *testing.T, pattern string) [][]string {
	t.Helper()
	page := testgate.ProjectFile(t, "docs/gateway.md")
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1)
	if len(found) == 0 {
		t.Fatalf("the page has nothing like %s", pattern)
	}
	return found
}

func wantOutput(t *testing.T, gate *testgate.Gate, args string, code int, pattern string) {
	t.Helper()
	got := gate.Run(strings.Fields("usage " + args)...)
	if got.Code != code || !regexp.MustCompile(pattern).MatchString(got.Stdout+got.Stderr) {
		t.Errorf("usage %s: got %+v, want code %d and %s", args, got, code, pattern)
	}
}

func TestTheManualsGatewayIsMetered(t *testing.T) {
	broker := testgate.StartQueen(t)
	config := strings.Replace(examples(t, "(?s)```toml\n(.*?)```")[0][1], "http://127.0.0.1:6632", broker.URL, 1)
	gate := testgate.New(t, config)
	key := strings.TrimSpace(gate.Output(strings.Fields(examples(t, `KEY=\$\(mqgate (.*)\)`)[0][1])...))
	wantOutput(t, gate, "--json", 0, `^\[\]\n`)

	gate.Start()
	push, pop := examples(t, `--json '(.*)' http://[^/]+(\S+)`)[0], examples(t, `curl .*" 'http://[^/]+(.*)'`)[0]
	gate.Gateway.Bearer(key).Post(push[2], push[1]).Expect(201, "queued")
	gate.Gateway.Bearer(key).Get(pop[1]).Expect(200, `{"to":7}`)
	gate.Stop()

	for _, example := range examples(t, `(?m)^mqgate usage(.*)$`) {
		wantOutput(t, gate, example[1], 0, `acme.*produce\W+1\W+1\W+47\W`)
	}
	wantOutput(t, gate, "--class consume --csv", 0,
		`^period,tenant,tenant_id,class,requests,messages,bytes_in,bytes_out\n\S{10}T00:00:00Z,acme,`+tenantID+`,consume,1,1,0,\d+\n$`)
	wantOutput(t, gate, "--until 1h", 0, "^No usage matches")
	wantOutput(t, gate, "--tenant acne", 2, `no tenant is named "acne"`)
	wantOutput(t, gate, "--class push", 2, "want one of produce")
	wantOutput(t, gate, "--since 1h --until 2h", 2, "must be later")

	gate.Configure("")
	wantOutput(t, gate, "--json --tenant "+strings.ToUpper(tenantID), 0, `"tenant": "`+tenantID)
}
