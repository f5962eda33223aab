package transport

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	leastSecretLength = 32
	// peerName is in every node's certificate: the secret admits a node, not its address.
	peerName = "peer.caudal.invalid"
)

// Secret is what the nodes of a cluster share.
type Secret struct{ seed [ed25519.SeedSize]byte }

// ParseSecret reads a secret's file. How an editor saved it makes no difference.
func ParseSecret(contents []byte) (secret Secret, err error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), contents)
	if err != nil {
		return secret, err
	}
	if text = bytes.Join(bytes.Fields(text), nil); len(text) < leastSecretLength {
		return secret, fmt.Errorf("the cluster secret has %d characters and needs at least %d; make one with: openssl rand -hex 32",
			len(text), leastSecretLength)
	}
	seed, err := hkdf.Key(sha256.New, text, nil, "caudal cluster authority 1", len(secret.seed))
	copy(secret.seed[:], seed)
	return secret, err
}

// tlsConfig serves both ends. Every node derives the same authority from the
// secret, and signs a new key with it at each start.
func (s Secret) tlsConfig() (*tls.Config, error) {
	// The dates are fixed, so that a wrong clock cannot split a cluster.
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Caudal cluster"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	authorityKey := ed25519.NewKeyFromSeed(s.seed[:])
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, authorityKey.Public(), authorityKey)
	if err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{peerName}, NotBefore: template.NotBefore, NotAfter: template.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, public, authorityKey)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{own}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: peerName, MinVersion: tls.VersionTLS13,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, nil
}
