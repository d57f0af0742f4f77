package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/server/authn"
	"github.com/mqgate/mqgate/server/listener"
)

// credentials are the certificates and token keys that a configuration names.
type credentials struct {
	// tls is nil for plain HTTP.
	tls    *tls.Config
	tokens authn.Tokens
}

// CheckCredentials reports whether the certificates and token keys of a configuration can be used.
func CheckCredentials(settings *config.Config) error {
	_, err := readCredentials(settings)
	return err
}

func readCredentials(settings *config.Config) (credentials, error) {
	var c credentials
	var faults [4]error
	c.tls, faults[0] = readTLS(settings.TLS)
	c.tokens.Management, faults[1] = readToken(settings.Management.Token)
	c.tokens.Gateway, faults[2] = readToken(settings.Gateway.Token)
	c.tokens.Admin, faults[3] = readToken(settings.Admin.Token)
	if err := errors.Join(faults[:]...); err != nil {
		return c, err
	}
	return c, c.tokens.Check()
}

func readTLS(settings config.TLS) (*tls.Config, error) {
	if settings.Mode == config.TLSNone {
		return nil, nil
	}
	cert, certErr := readText(settings.Cert)
	key, keyErr := readText(settings.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	certificate, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("tls.cert %s and tls.key %s: %w", settings.Cert, settings.Key, err)
	}
	if settings.Mode != config.TLSMutual {
		return listener.NewTLS(certificate, nil), nil
	}
	authorities, err := readText(settings.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("tls.client_ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("tls.client_ca: %s holds no PEM certificate", settings.ClientCA)
	}
	return listener.NewTLS(certificate, pool), nil
}

func readToken(settings *config.Token) (options *authn.TokenOptions, err error) {
	if settings == nil {
		return nil, nil
	}
	options = &authn.TokenOptions{
		Issuer: settings.Issuer, Audience: settings.Audience, Algorithms: settings.Algorithms,
		GroupsClaim: settings.GroupsClaim, TagsClaim: settings.TagsClaim, JWKSURL: settings.JWKSURL,
	}
	if settings.Secret.IsSet() {
		options.Secret = []byte(settings.Secret.Reveal())
	}
	if settings.JWKSFile != "" {
		options.JWKS, err = readText(settings.JWKSFile)
	}
	return options, err
}

func readText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return source.Text(content)
}
