package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
)

// ClientAuthorities follows a PEM file of the authorities whose client certificates are verified.
type ClientAuthorities struct {
	file     string
	reloaded func(error)

	mu   sync.Mutex
	read []byte
	pool *x509.CertPool
}

// LoadClientAuthorities reads the file now, and again at each handshake. reloaded is as in Identity.
func LoadClientAuthorities(file string, reloaded func(error)) (*ClientAuthorities, error) {
	a := &ClientAuthorities{file: file, reloaded: reloaded}
	_, _, err := a.reload()
	return a, err
}

func (a *ClientAuthorities) reload() (pool *x509.CertPool, changed bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	data, err := ReadPEM(a.file)
	if a.pool != nil && bytes.Equal(data, a.read) {
		return a.pool, false, nil
	}
	if a.read = data; err != nil {
		return a.pool, true, fmt.Errorf("load the authorities of client certificates: %w", err)
	}
	if pool = x509.NewCertPool(); !pool.AppendCertsFromPEM(data) {
		return a.pool, true, fmt.Errorf("%s holds no PEM certificate", a.file)
	}
	a.pool = pool
	return pool, true, nil
}

// Verifying returns a listener's configuration that asks for a client certificate. A client
// may send none, and one that sends another authority's fails the handshake.
func (a *ClientAuthorities) Verifying(server *tls.Config) *tls.Config {
	asking := server.Clone()
	asking.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pool, changed, err := a.reload()
		if changed {
			a.reloaded(err)
		}
		config := server.Clone()
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, pool
		return config, nil
	}
	return asking
}
