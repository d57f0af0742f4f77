package testgate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"
)

// KeyHash returns what a configuration's sha256 holds for an API key.
func KeyHash(key string) string {
	digest := sha256.Sum256([]byte(key))
	return hex.EncodeToString(digest[:])
}

// Claims are a token's. "exp" is in an hour unless given, and a nil value leaves a claim out.
type Claims map[string]any

// Token returns a JWT that is signed with a shared secret, by HS256.
func Token(t testing.TB, secret string, claims Claims) string {
	t.Helper()
	return sign(t, jwa.HS256(), []byte(secret), claims)
}

func sign(t testing.TB, algorithm jwa.SignatureAlgorithm, key any, claims Claims) string {
	t.Helper()
	all := Claims{"exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return string(Must(jws.Sign(Must(json.Marshal(all))(t), jws.WithKey(algorithm, key)))(t))
}

// Signer is an issuer's ES256 key.
type Signer struct {
	t   testing.TB
	key jwk.Key
}

// NewSigner makes a key with that id.
func NewSigner(t testing.TB, id string) Signer {
	t.Helper()
	key := Must(jwk.Import(newKey(t)))(t)
	Check(t, key.Set(jwk.KeyIDKey, id))
	return Signer{t, key}
}

// Token returns a signed JWT.
func (s Signer) Token(claims Claims) string {
	s.t.Helper()
	return sign(s.t, jwa.ES256(), s.key, claims)
}

// JWKS returns the signers' public keys as a key set.
func JWKS(t testing.TB, signers ...Signer) string {
	t.Helper()
	set := jwk.NewSet()
	for _, signer := range signers {
		Check(t, set.AddKey(Must(signer.key.PublicKey())(t)))
	}
	return string(Must(json.Marshal(set))(t))
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	return Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

// Certificate is one with its key, both as PEM.
type Certificate struct {
	Cert, Key string

	t    testing.TB
	pair tls.Certificate
}

// NewCA makes a certificate authority.
func NewCA(t testing.TB) Certificate {
	t.Helper()
	key := newKey(t)
	own := &x509.Certificate{Subject: pkix.Name{CommonName: "CA " + rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	return certify(t, own, key, tls.Certificate{Leaf: own, PrivateKey: key})
}

// Issue has an authority certify a name, for a client or for a server on loopback.
func (ca Certificate) Issue(name string) Certificate {
	ca.t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	return certify(ca.t, template, newKey(ca.t), ca.pair)
}

func certify(t testing.TB, template *x509.Certificate, key *ecdsa.PrivateKey, issuer tls.Certificate) Certificate {
	t.Helper()
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signed := Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))(t)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))(t)})
	return Certificate{string(certPEM), string(keyPEM), t, Must(tls.X509KeyPair(certPEM, keyPEM))(t)}
}

// ClientTLS returns the settings of a client that trusts this authority, and
// presents a certificate if given one.
func (ca Certificate) ClientTLS(own ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(ca.pair.Leaf)
	for _, certificate := range own {
		// Certificates would hold back one whose authority the server does not name.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate.pair, nil }
	}
	return config
}

// UseTLS makes the gate's clients use TLS. Call it between [New] and [Gate.Start].
func (g *Gate) UseTLS(config *tls.Config) {
	g.Admin, g.Management, g.Gateway = g.Admin.TLS(config), g.Management.TLS(config), g.Gateway.TLS(config)
}
