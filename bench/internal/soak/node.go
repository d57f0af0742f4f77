package soak

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/internal/standin"
)

// Segments are small and timeouts short, so that a soak sees many of each.
const settings = `
policy_dir = "policies"
shadow_policy_dir = "shadow"
include = ["keys.toml"]
audit = { segment_bytes = 4_000_000 }
limits = { read_timeout = "5s", write_timeout = "5s", idle_timeout = "5s" }
management = { enable = true, listen = %q, broker = "embedded", api = "extended" }
gateway = { enable = true, listen = %q, upstream = %q }

[admin]
listen = %q
users = [{ name = "root", password = "only-for-the-soak", tags = ["auditor", "enforcer"] }]

[[users]]
name = "root"
password = "only-for-the-soak"
tags = ["administrator"]
permissions = [{ vhost = "/", configure = ".*", write = ".*", read = ".*" }]

[[users]]
name = "alice"
password = "only-for-the-soak"
tags = ["management"]
permissions = [{ vhost = "/", configure = '^app\.', write = '^app\.', read = '^app\.' }]

[plans.pro]
requests_per_second = 10_000
max_queues = 200
max_parked_pops = 1000

[[tenants]]
name = "acme"
id = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"
plan = "pro"
`

const rules = `package mqgate.custom

deny contains "edition %d" if startswith(input.resource.name, "payroll.")
`

var root, alice = login("root"), login("alice")

func login(name string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":only-for-the-soak"))
}

// node is a running mqgate with the stand-in for Queen behind it.
type node struct {
	management, gateway, admin string // addresses
	program, dir               string
	process                    *rig.Process
	broker                     *standin.Broker
	client                     *http.Client
	// generation is that of the API key to use. The one before it still holds.
	generation atomic.Int64
	requests   atomic.Int64
}

func startNode(r *rig.Rig) (*node, error) {
	policy, err := engine.ReadFiles("")
	if err != nil {
		return nil, err
	}
	n := &node{
		management: rig.FreeAddress(), gateway: rig.FreeAddress(), admin: rig.FreeAddress(), program: r.Mqgate,
		// An idle connection goes before the node's idle_timeout, or a request could race with its closing.
		client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 8, IdleConnTimeout: 2 * time.Second}},
	}
	if n.broker, err = standin.Start("127.0.0.1:0"); err != nil {
		return nil, err
	}
	files := map[string]string{
		"mqgate.toml":          fmt.Sprintf(settings, n.management, n.gateway, n.broker.URL, n.admin),
		"keys.toml":            keySettings(0),
		"policies/custom.rego": fmt.Sprintf(rules, 0),
	}
	for name, text := range policy {
		files["policies/"+name], files["shadow/"+name] = text, text
	}
	if n.dir, err = r.Folder("soak", files); err == nil {
		n.process, err = r.Start(rig.BothCores, n.dir, n.gateway, r.Mqgate, "serve")
	}
	if err == nil {
		err = eventually(func() error { return n.expect(200, "GET", n.admin+"/readyz", "", "") })
	}
	if err != nil {
		n.broker.Close()
	}
	return n, err
}

func secret(generation int64) string { return fmt.Sprintf("qk_live_%043d", generation) }

func keySettings(generation int64) string {
	return fmt.Sprintf("[[keys]]\nname = \"key-%d\"\ntenant = \"acme\"\nsha256 = \"%x\"\nscopes = [\"produce\", \"consume\", \"read\"]\n",
		generation, sha256.Sum256([]byte(secret(generation))))
}

func (n *node) key() string { return "Bearer " + secret(n.generation.Load()) }

func (n *node) write(file, text string) error {
	return os.WriteFile(filepath.Join(n.dir, file), []byte(text), 0o600)
}

// send returns a reply's status and body. Headers are pairs of name and value.
func (n *node) send(method, target, authorization, body string, headers ...string) (int, string, error) {
	request, err := http.NewRequest(method, "http://"+target, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", authorization)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	n.requests.Add(1)
	reply, err := n.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}

// expect takes any success for 200.
func (n *node) expect(want int, method, target, authorization, body string, headers ...string) error {
	status, text, err := n.send(method, target, authorization, body, headers...)
	if err == nil && status != want && (want != 200 || status > 204) {
		err = fmt.Errorf("%s %s: got %d, want %d: %.300s", method, target, status, want, text)
	}
	return err
}

// expectText wants a reply that holds a text.
func (n *node) expectText(want, method, target, authorization, body string) error {
	status, text, err := n.send(method, target, authorization, body)
	if err == nil && !strings.Contains(text, want) {
		err = fmt.Errorf("%s %s: got %d without %q: %.300s", method, target, status, want, text)
	}
	return err
}
