package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// ProxyTLS returns what the proxy ports serve https with, or nil for http.
func (c *Config) ProxyTLS() (*tls.Config, error) { return serverTLS("tls", c.TLSCert, c.TLSKey) }

// UITLS is ProxyTLS for the UI's port.
func (c *Config) UITLS() (*tls.Config, error) { return serverTLS("ui_tls", c.UITLSCert, c.UITLSKey) }

func serverTLS(setting string, cert, key Path) (*tls.Config, error) {
	if cert == "" && key == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(string(cert), string(key))
	if err != nil {
		return nil, fmt.Errorf("%[1]s_cert and %[1]s_key must both name PEM files, of a certificate and its key: %w",
			setting, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// RootCAs returns the system's authorities and those of ca_file, or nil if that is unset.
func (c *Config) RootCAs() (*x509.CertPool, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(string(c.CAFile))
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file: %s holds no certificate; "+
			"it must be PEM, starting with -----BEGIN CERTIFICATE-----",
			c.CAFile)
	}
	return pool, nil
}
