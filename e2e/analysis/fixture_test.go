package analysis_test

import (
	"encoding/json"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

const password = "correct horse"

const office = `
[management]
enable = true
[[users]]
name = "root"
password = "correct horse"
tags = ["administrator"]
[[users]]
name = "alice"
password = "correct horse"
tags = ["management", "finance"]
permissions = [{ vhost = "prod", configure = "", write = "", read = ".*" }]
[[users]]
name = "bob"
password = "correct horse"
tags = ["management"]
permissions = [{ vhost = "prod", configure = "", write = "", read = ".*" }]
`

const (
	ownPolicy    = "policy_dir = \"policies\"\n"
	payrollQueue = "/api/queues/prod/payroll.eu"
	payrollRule  = `package mqgate.custom

deny contains "payroll is for the finance team" if {
	startswith(input.resource.name, "payroll.")
	not "finance" in input.principal.tags
}
`
)

// startOffice runs the shipped policy over two queues.
func startOffice(t *testing.T, files ...testgate.Files) *testgate.Gate {
	gate := testgate.Start(t, ownPolicy+office, append(files, testgate.Policy(t))...)
	as(gate, "root").Post("/api/definitions", `{"vhosts": [{"name": "prod"}],
		"queues": [{"vhost": "prod", "name": "orders", "durable": true}, {"vhost": "prod", "name": "payroll.eu", "durable": true}]}`).Expect(204)
	return gate
}

func as(gate *testgate.Gate, user string) testgate.Client {
	return gate.Management.Basic(user, password)
}

// run wants an exit code of a command, and returns what it printed.
func run(t *testing.T, gate *testgate.Gate, code int, args ...string) string {
	t.Helper()
	result := gate.Run(args...)
	if result.Code != code {
		t.Fatalf("%q exits %d, want %d\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

func exitCode(finding bool) int {
	if finding {
		return 1
	}
	return 0
}
