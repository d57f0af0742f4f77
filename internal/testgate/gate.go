// Package testgate runs the real mqgate binary for tests:
//
//	gate := testgate.Start(t, `
//	[management]
//	enable = true
//	[[users]]
//	name = "alice"
//	password = "wonderland"
//	tags = ["management"]`)
//	gate.Management.Basic("alice", "wonderland").Get("/api/overview").Expect(200)
//
// Whatever goes wrong ends the test, so only [Client.Try] suits other goroutines.
package testgate

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// The admin user that every configuration gets, with the tags monitoring,
// auditor and enforcer.
const (
	AdminName     = "testgate"
	AdminPassword = "testgate-admin-password"
)

// Patience is how long anything may take on a loaded machine.
const Patience = time.Minute

// Files are contents by their path within a gate's folder.
type Files map[string]string

// Gate is a folder with a configuration, and the server that runs on it.
type Gate struct {
	// Dir holds mqgate.toml. Commands run in it.
	Dir string
	// The clients carry no credential. Their addresses outlast a restart.
	Admin, Management, Gateway Client
	// Env is added to the environment of the server and of commands.
	Env []string

	t      testing.TB
	log    *syncBuffer
	server *process
}

// Start is [New] and [Gate.Start].
func Start(t testing.TB, config string, files ...Files) *Gate {
	t.Helper()
	g := New(t, config, files...)
	g.Start()
	return g
}

// New sets up a folder with the files and with config, which [Gate.Configure]
// completes. A server that still runs at the test's end must stop cleanly.
func New(t testing.TB, config string, files ...Files) *Gate {
	t.Helper()
	Binary(t) // A build can take longer than the ports stay reserved.
	g := &Gate{Dir: t.TempDir(), t: t, log: new(syncBuffer)}
	g.Admin, g.Management, g.Gateway = NewClient(t, FreeAddress(t)), NewClient(t, FreeAddress(t)), NewClient(t, FreeAddress(t))
	g.Configure(config)
	for _, set := range files {
		for name, content := range set {
			g.Write(name, content)
		}
	}
	t.Cleanup(g.cleanUp)
	return g
}

// Configure writes config as mqgate.toml, with the admin user added, and with
// the clients' addresses wherever it leaves out a listener's.
func (g *Gate) Configure(config string) {
	g.t.Helper()
	settings := map[string]any{}
	Check(g.t, toml.Unmarshal([]byte(config), &settings))
	admin, _ := settings["admin"].(map[string]any)
	if admin == nil {
		admin = map[string]any{}
		settings["admin"] = admin
	}
	users, _ := admin["users"].([]any)
	admin["users"] = append(users, map[string]any{"name": AdminName, "password": AdminPassword, "tags": []string{"monitoring", "auditor", "enforcer"}})
	for name, client := range map[string]Client{"admin": g.Admin, "management": g.Management, "gateway": g.Gateway} {
		if section, ok := settings[name].(map[string]any); ok && section["listen"] == nil {
			section["listen"] = client.Address
		}
	}
	g.Write("mqgate.toml", string(Must(toml.Marshal(settings))(g.t)))
}

// Path returns the full path of a file in the folder.
func (g *Gate) Path(name string) string { return filepath.Join(g.Dir, filepath.FromSlash(name)) }

// Read returns a file's content.
func (g *Gate) Read(name string) string {
	g.t.Helper()
	return string(Must(os.ReadFile(g.Path(name)))(g.t))
}

// Write saves a file as editors do, by a rename. A running server notices by
// itself; [Gate.Reload] waits for that.
func (g *Gate) Write(name, content string) {
	g.t.Helper()
	Check(g.t, os.MkdirAll(filepath.Dir(g.Path(name)), 0o700))
	Check(g.t, os.WriteFile(g.Path(".saving"), []byte(content), 0o600))
	Check(g.t, os.Rename(g.Path(".saving"), g.Path(name)))
}

// FreeAddress returns a loopback address for a server to bind. For the next
// minute the system gives its port to nobody else, since a connection on it is
// left in TIME_WAIT.
func FreeAddress(t testing.TB) string {
	t.Helper()
	socket := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer socket.Close()
	client := Must(net.Dial("tcp", socket.Addr().String()))(t)
	defer client.Close()
	Check(t, Must(socket.Accept())(t).Close())
	_, _ = client.Read(make([]byte, 1)) // The side that closes first is the one that waits.
	return socket.Addr().String()
}
