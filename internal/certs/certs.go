// Package certs gives a node its TLS identity: either a certificate that the
// operator supplies, or one from a certificate authority kept in the data folder.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"caudal/internal/textfile"
)

// Identity is what a node presents to its clients. It is safe for concurrent use.
type Identity struct {
	// CAFile is a PEM file that makes a client trust the node.
	CAFile string
	// Name is a host that a supplied certificate is valid for. It is empty for
	// a local one, which covers every host of the node.
	Name string

	// Reloaded, unless nil, is told when supplied files have changed: nil if they are in use,
	// or else why the former certificate still is. Set it before the first handshake.
	Reloaded func(error)

	authority *tls.Certificate // nil for a supplied certificate
	current   func() (*tls.Certificate, error)
}

// ParsePair reads a certificate chain that has not expired, and its key, from PEM.
func ParsePair(chain, key []byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("the certificate expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return &pair, nil
}

// ParseLeaf returns the first certificate of a chain.
func ParseLeaf(chain []byte) (*x509.Certificate, error) {
	for block, rest := pem.Decode(chain); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, errors.New("there is no PEM certificate")
}

// ReadPEM reads a file that a person has saved. A byte order mark would hide its first block.
func ReadPEM(name string) ([]byte, error) { return textfile.Read(name) }

// PlainPEM is ReadPEM for a file's content.
func PlainPEM(data []byte) ([]byte, error) {
	return textfile.ReadFrom(bytes.NewReader(data), textfile.MaxBytes)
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
	if i.authority != nil {
		roots.AddCert(i.authority.Leaf)
	} else if pair, err := i.current(); err == nil {
		roots.AddCert(pair.Leaf)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: i.Name}
}

// AuthorityPEM is the local authority's certificate, or empty for a supplied identity.
func (i *Identity) AuthorityPEM() string {
	if i.authority == nil {
		return ""
	}
	return string(encodeCertificate(i.authority))
}
