package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestARenewalIsPresentedOnceBothFilesAreThere(t *testing.T) {
	authority, dir := must(issueAuthority()), t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	first, second := must(issueServer(authority, []string{"a"})), must(issueServer(authority, []string{"a"}))
	save(t, certFile, encodeCertificate(first))
	save(t, keyFile, must(encodeKey(first)))
	identity := must(Load(certFile, keyFile))
	var used []bool
	identity.Reloaded = func(err error) { used = append(used, err == nil) }
	for _, step := range []struct {
		file string
		data []byte
		want *tls.Certificate
	}{
		{certFile, encodeCertificate(second), first},
		{keyFile, must(encodeKey(second)), second},
		{certFile, nil, second},
	} {
		save(t, step.file, step.data)
		for range 2 { // The second handshake finds no change.
			if !presented(t, identity).Equal(step.want.Leaf) {
				t.Errorf("the wrong certificate after %d changes", len(used))
			}
		}
	}
	if !slices.Equal(used, []bool{false, true, false}) {
		t.Errorf("the changes were reported as %v", used)
	}
}

func TestClientCertificatesAreVerifiedByTheFileAsItIsNow(t *testing.T) {
	first, second, file := must(issueAuthority()), must(issueAuthority()), filepath.Join(t.TempDir(), "ca")
	if _, err := LoadClientAuthorities(file, nil); err == nil {
		t.Error("loaded a missing file")
	}
	save(t, file, encodeCertificate(first))
	server := must(LoadClientAuthorities(file, func(error) {})).Verifying(&tls.Config{Certificates: []tls.Certificate{*must(issueServer(first, []string{"a"}))}})
	roots := x509.NewCertPool()
	roots.AddCert(first.Leaf)
	verified := func(by *tls.Certificate) bool {
		near, far := net.Pipe()
		defer near.Close()
		pair := must(issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}}, time.Hour, by))
		go func() {
			_, _ = io.Copy(io.Discard, tls.Client(far, &tls.Config{RootCAs: roots, ServerName: "a", Certificates: []tls.Certificate{*pair}}))
		}()
		conn := tls.Server(near, server)
		return conn.Handshake() == nil && len(conn.ConnectionState().VerifiedChains) > 0
	}
	if !verified(first) || verified(second) {
		t.Error("it does not go by the first authority")
	}
	if save(t, file, encodeCertificate(second)); verified(first) || !verified(second) {
		t.Error("it does not go by the second authority")
	}
	if save(t, file, []byte("half a file")); !verified(second) {
		t.Error("a bad file has replaced the last good one")
	}
}
