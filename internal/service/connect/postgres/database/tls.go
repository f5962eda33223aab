package database

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"

	"caudal/internal/service/connect/plugin"
)

// TLSModes are the values of sslmode.
var TLSModes = []string{"disable", "prefer", "require", "verify-ca", "verify-full"}

// TLS has libpq's mode, and certificates as PEM text.
type TLS struct {
	Mode, Root, Certificate, Key string
	prefix                       string // of the settings
}

// TLSSettings define the certificates of TLS.
func TLSSettings(prefix string) []plugin.Setting {
	isPEM := func(value string) error {
		if !strings.Contains(value, "-----BEGIN ") {
			return errors.New("give the PEM text itself; no file is read")
		}
		return nil
	}
	return []plugin.Setting{
		{Name: prefix + "sslrootcert", Destination: true, Check: isPEM, Doc: "The authorities that sign the database's certificate, as PEM text. Without it, the system's are used."},
		{Name: prefix + "sslcert", Check: isPEM, Doc: "The connector's own certificate, as PEM text."},
		{Name: prefix + "sslkey", Type: plugin.Password, Check: isPEM, Doc: "The key of that certificate, as PEM text without a passphrase."},
	}
}

// TLSOf reads the settings of TLSSettings.
func TLSOf(c plugin.Config, prefix, mode string) TLS {
	return TLS{mode, c[prefix+"sslrootcert"], c[prefix+"sslcert"], c[prefix+"sslkey"], prefix}
}

// Check reports certificates that cannot be used.
func (t TLS) Check() error {
	_, err := t.config("")
	return err
}

func (t TLS) config(host string) (*tls.Config, error) {
	switch {
	case t.Root != "" && (t.Mode == "disable" || t.Mode == "prefer"):
		return nil, plugin.Invalid(t.prefix+"sslrootcert", "sslmode %s checks no certificate; use verify-full", t.Mode)
	case t.Mode == "verify-ca" && t.Root == "":
		return nil, plugin.Invalid(t.prefix+"sslrootcert", "sslmode verify-ca needs it, since anyone can have a public authority's certificate")
	case t.Mode == "disable" && t.Certificate != "":
		return nil, plugin.Invalid(t.prefix+"sslcert", "sslmode disable sends no certificate")
	case t.Mode == "disable":
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: t.Mode != "verify-full"}
	if t.Certificate != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key))
		if err != nil {
			return nil, plugin.Invalid(t.prefix+"sslcert", "it makes no pair with %ssslkey: %v", t.prefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.Root == "" {
		return config, nil
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(t.Root)) {
		return nil, plugin.Invalid(t.prefix+"sslrootcert", "it holds no certificate")
	}
	if config.InsecureSkipVerify {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

// verifyChain checks all but the host's name.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
