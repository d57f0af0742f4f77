package listener

import (
	"crypto/tls"
	"crypto/x509"
)

// NewTLS returns the settings of a listener that presents certificate. With
// clientCAs, every client must present a certificate that one of them signed.
func NewTLS(certificate tls.Certificate, clientCAs *x509.CertPool) *tls.Config {
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"},
	}
	if clientCAs != nil {
		config.ClientCAs, config.ClientAuth = clientCAs, tls.RequireAndVerifyClientCert
	}
	return config
}
