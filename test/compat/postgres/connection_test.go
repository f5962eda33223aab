package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/tables"
	"caudal/internal/service/reach"
)

// selfSigned makes a certificate for 127.0.0.1, and not for localhost.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "database"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

// It leaves TLS on, so later cases use it.
func connectionsTakeOnlyTheirSettings(t *testing.T, server *Server, db Database) {
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	server.WriteFile("server.crt", certificate)
	server.WriteFile("server.key", key)
	db.Run(`ALTER SYSTEM SET ssl = on`)
	db.Run(`CREATE ROLE guarded LOGIN PASSWORD 'sesame'; SELECT pg_reload_conf()`)
	db.Await(`SHOW ssl`, "on")

	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, ".pgpass"), []byte("*:*:*:*:sesame\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(home, "root.crt"), []byte(certificate), 0o600))
	for name, value := range map[string]string{
		"HOME": home, "PGPASSWORD": "sesame", "PGSERVICE": "missing", "PGSSLROOTCERT": filepath.Join(home, "root.crt"), "PGOPTIONS": "-c no_such=1",
		"PGSSLMODE": "odd", "PGPORT": "odd", "PGCONNECT_TIMEOUT": "odd", "PGTARGETSESSIONATTRS": "standby", "PGREQUIREAUTH": "gss", "PGSSLCERT": "missing",
	} {
		t.Setenv(name, value)
	}
	connect := func(env plugin.Env) error {
		sink, err := tables.Plugin().NewSink(t.Context(), env)
		require.False(t, plugin.IsRetry(err), err)
		if err != nil {
			return err
		}
		return sink.Close()
	}
	at := func(host, mode, password, root string) plugin.Env {
		return db.sinkEnv("connection.url=postgresql://"+host+":"+db.Port+"/"+db.Name+"?sslmode="+mode,
			"connection.username=guarded", "connection.password="+password, "connection.sslrootcert="+root)
	}
	require.NoError(t, connect(at("127.0.0.1", "disable", "sesame", "")))
	require.NoError(t, connect(at("127.0.0.1", "require", "sesame", "")))
	require.NoError(t, connect(at("127.0.0.1", "verify-full", "sesame", certificate)))
	require.NoError(t, connect(at("localhost", "verify-ca", "sesame", certificate)))
	require.ErrorContains(t, connect(at("127.0.0.1", "prefer", "", "")), "password authentication failed")
	require.ErrorContains(t, connect(at("127.0.0.1", "verify-full", "sesame", "")), "unknown authority")
	require.ErrorContains(t, connect(at("127.0.0.1", "verify-ca", "sesame", stranger)), "unknown authority")
	require.ErrorContains(t, connect(at("localhost", "verify-full", "sesame", certificate)), "localhost")
	forbidden := at("127.0.0.1", "disable", "sesame", "")
	forbidden.Reach = reach.Policy{}
	require.ErrorContains(t, connect(forbidden), "--allow-host")
}
