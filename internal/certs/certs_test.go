package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"caudal/internal/storage/vfs"
)

func openLocal(t *testing.T, disk vfs.FS, hosts ...string) *Identity {
	t.Helper()
	identity, err := Local(disk, "/tls", hosts)
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

func presented(t *testing.T, identity *Identity) *x509.Certificate {
	t.Helper()
	pair, err := identity.Server().GetCertificate(new(tls.ClientHelloInfo))
	if err != nil {
		t.Fatal(err)
	}
	return pair.Leaf
}

// verify checks a certificate as a client does that was handed the CA file.
func verify(t *testing.T, caFile []byte, leaf *x509.Certificate, host string) error {
	t.Helper()
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(caFile) || bytes.Contains(caFile, []byte("PRIVATE")) {
		t.Fatalf("not a public CA file: %s", caFile)
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err
}

func readCA(t *testing.T, disk vfs.FS) []byte {
	t.Helper()
	data, err := vfs.ReadFile(disk, "/tls/ca.pem")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCertificateFollowsTheHostsUnderOneAuthority(t *testing.T) {
	disk := vfs.NewMem()
	first := presented(t, openLocal(t, disk, "localhost", "::1", "old.example"))
	caFile := readCA(t, disk)
	if again := presented(t, openLocal(t, disk, "localhost", "::1", "old.example")); !again.Equal(first) {
		t.Error("the same hosts got a new certificate")
	}
	if len(first.AuthorityKeyId) == 0 {
		t.Error("no authority key identifier, which strict OpenSSL demands")
	}
	for _, hosts := range [][]string{{"localhost", "::1", "new.example"}, {"localhost", "::1"}} {
		leaf := presented(t, openLocal(t, disk, hosts...))
		for _, host := range hosts {
			if err := verify(t, caFile, leaf, host); err != nil {
				t.Error(err)
			}
		}
		if verify(t, caFile, leaf, "old.example") == nil || len(leaf.DNSNames) != len(hosts)-1 {
			t.Errorf("the certificate for %v covers %v", hosts, leaf.DNSNames)
		}
	}
}

func TestCertificateIsRenewedBeforeItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		running := openLocal(t, disk, "localhost")
		caFile := readCA(t, disk)
		time.Sleep(serverLife - renewBefore/2)
		leaves := []*x509.Certificate{presented(t, running), presented(t, openLocal(t, disk, "localhost"))}
		time.Sleep(renewBefore)
		for _, leaf := range leaves {
			if err := verify(t, caFile, leaf, "localhost"); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestPowerCutDuringTheFirstStart(t *testing.T) {
	disk, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 2))
	var cuts []*vfs.Mem
	disk.SetHook(func(vfs.Op) error {
		cuts = append(cuts, disk.Crash(rng, 0), disk.Crash(rng, 0.5))
		return nil
	})
	openLocal(t, disk, "localhost")
	for i, cut := range cuts {
		leaf := presented(t, openLocal(t, cut, "localhost"))
		if err := verify(t, readCA(t, cut), leaf, "localhost"); err != nil {
			t.Errorf("cut %d: %v", i, err)
		}
	}
	if err := verify(t, readCA(t, disk), presented(t, openLocal(t, disk.Crash(rng, 0), "localhost")), "localhost"); err != nil {
		t.Errorf("the authority did not outlast a cut after the start: %v", err)
	}
}

func TestDamagedAuthorityIsReportedAndKept(t *testing.T) {
	disk := vfs.NewMem()
	openLocal(t, disk, "localhost")
	if err := vfs.WriteAtomic(disk, "/tls/authority.pem", []byte("damaged")); err != nil {
		t.Fatal(err)
	}
	if _, err := Local(disk, "/tls", []string{"localhost"}); err == nil || !strings.Contains(err.Error(), "authority.pem") {
		t.Fatalf("got %v; want an error that names the file", err)
	}
}

func TestSuppliedCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "tls")
		if _, err := Local(vfs.OS, dir, []string{"*.example.com"}); err != nil {
			t.Fatal(err)
		}
		file := filepath.Join(dir, serverFile)
		identity, err := Load(file, file)
		if err != nil {
			t.Fatal(err)
		}
		client := identity.Client()
		if _, err := presented(t, identity).Verify(x509.VerifyOptions{Roots: client.RootCAs, DNSName: client.ServerName}); err != nil {
			t.Errorf("its own client refuses it: %v", err)
		}
		if !identity.Covers("a.example.com") || identity.Covers("localhost") {
			t.Error("Covers disagrees with the certificate")
		}
		if _, err := Load(file, filepath.Join(dir, authorityFile)); err == nil {
			t.Error("loaded a certificate with another's key")
		}
		if _, err := Load(file+".missing", file); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("got %v for a missing file", err)
		}
		time.Sleep(serverLife + time.Hour)
		if _, err := Load(file, file); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Errorf("got %v for an expired certificate", err)
		}
	})
}

func TestSuppliedCertificateAsWindowsSavesIt(t *testing.T) {
	disk := vfs.NewMem()
	want := presented(t, openLocal(t, disk, "localhost"))
	pair, err := vfs.ReadFile(disk, "/tls/"+serverFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		data, err := saved.NewEncoder().Bytes(bytes.ReplaceAll(pair, []byte("\n"), []byte("\r\n")))
		file := filepath.Join(t.TempDir(), "pair.pem")
		if err := errors.Join(err, os.WriteFile(file, data, 0o600)); err != nil {
			t.Fatal(err)
		}
		if identity, err := Load(file, file); err != nil || !presented(t, identity).Equal(want) {
			t.Errorf("%v: did not load the certificate; error %v", saved, err)
		}
	}
}
