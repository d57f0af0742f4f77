package management_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/testgate"
)

const (
	tokenSecret  = "a secret of at least thirty-two bytes"
	tokenSection = "[management.token]\nissuer = \"https://issuer.example\"\naudience = \"management\"\nsecret = \"" + tokenSecret + "\"\n"
)

func token(t *testing.T, changes testgate.Claims) string {
	t.Helper()
	claims := testgate.Claims{"iss": "https://issuer.example", "aud": "management", "sub": "deployer"}
	for name, value := range changes {
		claims[name] = value
	}
	return testgate.Token(t, tokenSecret, claims)
}

func TestFailedLoginsLookAlike(t *testing.T) {
	hashed := fmt.Sprintf("[[users]]\nname = \"zoë\"\npassword_hash = %q\ntags = [\"management\"]\n", identity.HashPassword("pä ss:w+rd"))
	g := start(t, setup{management: tokenSection, users: root + hashed})
	g.Management.Basic("zoë", "pä ss:w+rd").Get("/api/whoami").Expect(200, `"name":"zoë"`, `"tags":["management"]`)

	challenge := g.Management.Get("/api/overview").Expect(401)
	expectEqual(t, "body", challenge.Body, "")
	expectEqual(t, "challenge", challenge.Header.Get("WWW-Authenticate"), `Basic realm="RabbitMQ Management"`)

	for _, client := range []testgate.Client{
		g.Management.Basic("root", "wrong"), g.Management.Basic("zoë", "wrong"), g.as("nobody"), g.as(""),
		g.Management.Basic("deployer", token(t, nil)), // users come before tokens
		g.Management.Bearer(token(t, nil)),
	} {
		reply := client.Get("/api/overview").Expect(401)
		expectEqual(t, "body", reply.Body, notAuthorized)
		expectEqual(t, "challenge", reply.Header.Get("WWW-Authenticate"), "")
	}
	g.Management.Header("Authorization", "Basic !!!").Get("/api/overview").Expect(400)
}

func TestTokenIsThePassword(t *testing.T) {
	g := start(t, setup{management: tokenSection})
	large := token(t, testgate.Claims{"padding": strings.Repeat("x", 8<<10)})
	g.Management.Basic("", large).Get("/api/whoami").Expect(200, `"name":"deployer"`, `"tags":[]`)
	for _, changes := range []testgate.Claims{{"aud": "other"}, {"iss": "other"}, {"exp": nil}, {"exp": time.Now().Add(-time.Hour).Unix()}} {
		g.Management.Basic("deployer", token(t, changes)).Get("/api/overview").Expect(401, notAuthorized)
	}
}

func TestRemovingTheLastUserLocksEveryoneOut(t *testing.T) {
	for name, wider := range map[string]string{"token": tokenSection, "open": "authentication = false"} {
		t.Run(name, func(t *testing.T) {
			g := start(t, setup{management: wider, users: root})
			g.as("root").Get("/api/overview").Expect(200)
			g.Configure(g.config(setup{management: wider}))
			g.Reload()
			g.as("root").Get("/api/overview").Expect(401)
			g.Management.Basic("deployer", token(t, nil)).Get("/api/overview").Expect(401)
		})
	}
}

func TestClientCertificateLogsNobodyIn(t *testing.T) {
	ca := testgate.NewCA(t)
	own := ca.Issue("localhost")
	g := prepare(t, setup{
		on: embedded, users: root,
		top:   "[tls]\nmode = \"mtls\"\ncert = \"cert.pem\"\nkey = \"key.pem\"\nclient_ca = \"ca.pem\"",
		files: testgate.Files{"cert.pem": own.Cert, "key.pem": own.Key, "ca.pem": ca.Cert},
	})
	g.UseTLS(ca.ClientTLS(ca.Issue("root")))
	g.Start()
	g.Management.Get("/api/overview").Expect(401)
	g.as("root").Get("/api/overview").Expect(200)
	if _, err := g.as("root").TLS(ca.ClientTLS()).Try("GET", "/api/overview", ""); err == nil {
		t.Error("a client without a certificate was served")
	}
}

func TestBrokerThatCannotOpenGives503ToAll(t *testing.T) {
	g := prepare(t, setup{on: embedded, users: root, files: testgate.Files{"data/mqgate.db": strings.Repeat("not a database ", 100)}})
	g.StartUntil("/healthz")
	g.AwaitLog("the management API has no broker")
	testgate.Eventually(t, "the management listener is bound", func() bool {
		_, err := g.Management.Try("GET", "/", "")
		return err == nil
	})
	g.Admin.Get("/readyz").Expect(503)
	for _, client := range []testgate.Client{g.Management, g.as("root")} {
		for _, target := range []string{"/api/overview", "/nowhere"} {
			expectEqual(t, target, client.Get(target).Expect(503).Body, `{"error":"service_unavailable","reason":"broker not ready"}`)
		}
	}
	g.Admin.Get("/healthz").Expect(200)
}

func TestPortInUseLeavesTheRestRunning(t *testing.T) {
	g := prepare(t, setup{on: embedded, users: root})
	taken, err := net.Listen("tcp", g.Management.Address)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	g.Start()
	g.AwaitLog("a listener is down")
	g.Admin.Get("/healthz").Expect(200)
}

func TestPortConflictNamesBothSettings(t *testing.T) {
	g := prepare(t, setup{on: embedded, users: root})
	g.Start()
	_, port, _ := net.SplitHostPort(g.Management.Address)
	g.Configure(g.config(setup{top: "reserved_ports = [" + port + "]", users: root}))
	if g.Reload() {
		t.Error("the conflict went live")
	}
	g.as("root").Get("/api/overview").Expect(200)
	g.Stop()
	result := g.Run("serve")
	if result.Code != 2 || !strings.Contains(result.Stderr, "management.listen") || !strings.Contains(result.Stderr, "reserved_ports") {
		t.Errorf("got %+v, want exit 2 and both settings", result)
	}
}
