package serving

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

func connects(client testgate.Client, config *tls.Config) bool {
	_, err := client.TLS(config).Try(http.MethodGet, "/", "")
	return err == nil
}

func TestTLSOnEveryListenerWithCertificateReload(t *testing.T) {
	t.Parallel()
	_, tenants := gateway(t)
	first, second := testgate.NewCA(t), testgate.NewCA(t)
	certificate := first.Issue("gate")
	gate := testgate.New(t, "[tls]\nmode = 'tls'\ncert = 'cert.pem'\nkey = 'key.pem'\n"+management+users+tenants,
		testgate.Files{"cert.pem": certificate.Cert, "key.pem": certificate.Key})
	gate.UseTLS(first.ClientTLS())
	gate.Start()
	root(gate).Get("/api/overview").Expect(200)
	gate.Gateway.Bearer(acmeKey).Post(push, pushBody).Expect(201)
	obsolete := first.ClientTLS()
	obsolete.MinVersion, obsolete.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	listeners := []testgate.Client{gate.Admin, gate.Management, gate.Gateway}
	for _, listener := range listeners {
		if connects(listener, nil) || connects(listener, obsolete) {
			t.Errorf("%s answers plain HTTP or TLS 1.1", listener.Address)
		}
	}

	// A certificate without its key is a renewal that is half done.
	renewed := second.Issue("gate")
	gate.Write("cert.pem", renewed.Cert)
	if gate.Reload() || !connects(gate.Gateway, first.ClientTLS()) {
		t.Error("a certificate that does not match its key replaced the old one")
	}
	open := gate.Gateway.Dial()
	open.Send(request("GET", pop) + "\r\n").Reply().Expect(200)
	gate.Write("key.pem", renewed.Key)
	for _, listener := range listeners {
		testgate.Eventually(t, "the new certificate is in use", func() bool { return connects(listener, second.ClientTLS()) })
	}
	open.Send(request("POST", push) + "Content-Length: 40\r\n\r\n" + pushBody).Reply().Expect(201)
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca, next := testgate.NewCA(t), testgate.NewCA(t)
	certificate, client := ca.Issue("gate"), ca.ClientTLS(ca.Issue("root"))
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	gate := testgate.New(t, "[tls]\nmode = 'mtls'\ncert = 'cert.pem'\nkey = 'key.pem'\nclient_ca = 'ca.pem'\n"+management+users,
		testgate.Files{"cert.pem": certificate.Cert, "key.pem": certificate.Key, "ca.pem": ca.Cert})
	gate.UseTLS(client)
	gate.Start()
	root(gate).Get("/api/overview").Expect(200)
	gate.Management.Get("/api/overview").Expect(401) // A certificate logs nobody in.
	newcomer := ca.ClientTLS(next.Issue("root"))
	if connects(gate.Management, ca.ClientTLS()) || connects(gate.Management, newcomer) {
		t.Error("a client connected without a trusted certificate")
	}

	gate.Write("ca.pem", next.Cert)
	testgate.Eventually(t, "the new authority is trusted", func() bool { return connects(gate.Management, newcomer) })
	if connects(gate.Management, client) {
		t.Error("a client of the removed authority still connects")
	}

	gate.UseTLS(newcomer)
	gate.Write("mqgate.toml", strings.NewReplacer("mtls", "tls", "client_ca", "# client_ca").Replace(gate.Read("mqgate.toml")))
	if !gate.Reload() || connects(gate.Management, ca.ClientTLS()) {
		t.Error("want a reload that still asks for client certificates")
	}
	gate.AwaitLog("only after a restart")
	gate.AwaitLog("[tls]")
}
