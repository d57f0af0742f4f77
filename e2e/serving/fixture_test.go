package serving

import (
	"fmt"
	"testing"

	"github.com/mqgate/mqgate/internal/standin"
	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	acmeKey  = "qk_acme0123456789abcdefghijklmnopqrstuvwxyzABC"
	otherKey = "qk_other123456789abcdefghijklmnopqrstuvwxyzABC"
	secret   = "a shared secret of more than 32 bytes"

	ownPolicy = "policy_dir = 'policies'\n"

	management = `
[management]
enable = true
`
	users = `
[[users]]
name = "root"
password = "root-password"
tags = ["administrator"]
[[users]]
name = "bob"
password = "bob-password"
tags = ["management"]
permissions = [{ vhost = "v", configure = ".*", write = ".*", read = ".*" }]
`
	pop      = "/api/v1/pop/queue/jobs"
	push     = "/api/v1/push"
	pushBody = `{"items":[{"queue":"jobs","payload":1}]}`
)

// gateway starts a broker, and returns the settings of a gateway in front of it
// with the tenants acme and other.
func gateway(t *testing.T) (*standin.Broker, string) {
	t.Helper()
	broker := testgate.StartQueen(t)
	config := fmt.Sprintf("\n[gateway]\nenable = true\nupstream = %q\nupstream_token = 'upstream-secret'\n[plans.pro]\n", broker.URL)
	for i, tenant := range [][2]string{{"acme", acmeKey}, {"other", otherKey}} {
		config += fmt.Sprintf(`
[[tenants]]
name = %[1]q
id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f1%[2]d"
plan = "pro"
[[keys]]
name = "%[1]s-key"
tenant = %[1]q
sha256 = %[3]q
scopes = ["produce", "consume", "read"]
`, tenant[0], i, testgate.KeyHash(tenant[1]))
	}
	return broker, config
}

func tokenSection(listener, keys string) string {
	return fmt.Sprintf("\n[%s.token]\nissuer = 'idp'\naudience = %q\n%s\n", listener, listener, keys)
}

func claimsFor(listener string) testgate.Claims {
	return testgate.Claims{"iss": "idp", "aud": listener, "sub": "sam", "tenant": "acme", "role": "admin", "tags": []string{"monitoring"}}
}

func root(gate *testgate.Gate) testgate.Client { return gate.Management.Basic("root", "root-password") }
func bob(gate *testgate.Gate) testgate.Client  { return gate.Management.Basic("bob", "bob-password") }

// declare makes the vhost v with these queues.
func declare(gate *testgate.Gate, queues ...string) {
	list := ""
	for _, queue := range queues {
		list += fmt.Sprintf(`,{"vhost":"v","name":%q,"durable":true}`, queue)
	}
	root(gate).Post("/api/definitions", `{"vhosts":[{"name":"v"}],"queues":[`+list[1:]+`]}`).Expect(204)
}

// awaitStatus waits for the server to notice a change of its files by itself.
func awaitStatus(t *testing.T, client testgate.Client, target string, status int) {
	t.Helper()
	testgate.Eventually(t, fmt.Sprintf("%s gives %d", target, status), func() bool { return client.Get(target).Status == status })
}

// request is a raw one of the tenant acme, up to the end of its last header.
func request(method, target string) string {
	return method + " " + target + " HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer " + acmeKey + "\r\n"
}
