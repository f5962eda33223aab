// Package certs gives a node its TLS identity: either a certificate that the
// operator supplies, or one from a certificate authority kept in the data folder.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Identity is what a node presents to its clients. It is safe for concurrent use.
type Identity struct {
	// CAFile is a PEM file that makes a client trust the node.
	CAFile string
	// Name is a host that a supplied certificate is valid for. It is empty for
	// a local one, which covers every host of the node.
	Name string

	trusted *x509.Certificate
	current func() (*tls.Certificate, error)
}

// Load reads a supplied certificate chain and its key from PEM files.
func Load(certFile, keyFile string) (*Identity, error) {
	pair, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load certificate %s with key %s: %w", certFile, keyFile, err)
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("certificate %s expired on %s", certFile, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	absolute, err := filepath.Abs(certFile)
	if err != nil {
		return nil, err
	}
	return &Identity{
		CAFile:  absolute,
		Name:    firstName(pair.Leaf),
		trusted: pair.Leaf,
		current: func() (*tls.Certificate, error) { return &pair, nil },
	}, nil
}

func loadPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, err := ReadPEM(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadPEM(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

// ReadPEM reads a file that a person has saved. A byte order mark would hide its first block.
func ReadPEM(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func firstName(leaf *x509.Certificate) string {
	switch {
	case len(leaf.DNSNames) > 0:
		return strings.Replace(leaf.DNSNames[0], "*", "node", 1)
	case len(leaf.IPAddresses) > 0:
		return leaf.IPAddresses[0].String()
	}
	return ""
}

// Covers reports whether a client that dials host accepts the certificate's names.
func (i *Identity) Covers(host string) bool {
	pair, err := i.current()
	return err == nil && pair.Leaf.VerifyHostname(host) == nil
}

// Server returns a new configuration for a listener.
func (i *Identity) Server() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.current() },
	}
}

// Client returns a new configuration that trusts this identity alone.
func (i *Identity) Client() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(i.trusted)
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: i.Name}
}
