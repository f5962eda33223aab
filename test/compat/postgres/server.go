// Package postgres runs a real PostgreSQL for tests, and the built-in connectors against it.
package postgres

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

const (
	patience = 90 * time.Second
	poll     = 50 * time.Millisecond

	// Only the role "guarded" needs a password.
	admission = "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n"
)

// Server is a PostgreSQL server on loopback, ready for logical replication. Its superuser is "shop".
type Server struct {
	Port string
	// Installed is the folder that connect/install has filled.
	Installed string

	t        *testing.T
	bin, dir string
	owner    *syscall.Credential
	process  *exec.Cmd
}

// Start makes a server that lasts as long as the test.
func Start(t *testing.T) *Server {
	s := &Server{t: t}
	var err error
	s.Installed, err = harness.Output(exec.Command(source(t, "install")))
	require.NoError(t, err)
	s.bin, err = filepath.EvalSymlinks(s.Installed + "/postgres") // Another user could not reach the link.
	require.NoError(t, err)
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	s.Port = ports[0]
	s.dir, err = os.MkdirTemp("", "caudal-postgres") // Nor t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(s.dir)) })
	s.owner = unprivilegedOwner(t, s.dir)
	_, err = harness.Output(s.command("initdb", "-D", s.dir, "--username=shop", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"))
	require.NoError(t, err)
	s.WriteFile("pg_hba.conf", admission)
	t.Cleanup(func() {
		s.Stop(syscall.SIGQUIT)
		if said, err := os.ReadFile(filepath.Join(s.dir, "output")); err == nil && t.Failed() {
			t.Logf("PostgreSQL said:\n%s", harness.Tail(string(said)))
		}
	})
	s.Resume()
	return s
}

func source(t *testing.T, name string) string {
	root, err := harness.Root()
	require.NoError(t, err)
	return filepath.Join(root, "test", "compat", "connect", name)
}

// unprivilegedOwner gives the folder away if this is root, whom PostgreSQL refuses.
func unprivilegedOwner(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	require.NoError(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{}
	harness.EndWithParent(cmd)
	cmd.SysProcAttr.Credential = s.owner
	return cmd
}

// WriteFile puts a file into the server's data folder.
func (s *Server) WriteFile(name, text string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	if s.owner != nil {
		require.NoError(s.t, os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)))
	}
}

// Stop ends the server with its children: SIGINT in good order, and SIGQUIT as a crash, from whose log it must recover.
func (s *Server) Stop(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal) // It may have ended.
		_ = s.process.Wait()                 // Its output says more.
		s.process = nil
	}
}

// Resume starts a stopped server, and returns when it answers.
func (s *Server) Resume() {
	output, err := os.OpenFile(filepath.Join(s.dir, "output"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	require.NoError(s.t, err)
	defer func() { require.NoError(s.t, output.Close()) }()
	s.process = s.command("postgres", "-D", s.dir, "-h", "127.0.0.1", "-p", s.Port, "-k", "", "-F",
		"--wal_level=logical", "--max_replication_slots=40", "--max_wal_senders=40")
	s.process.Stdout, s.process.Stderr = output, output
	require.NoError(s.t, s.process.Start())
	s.Database(s.t, "postgres").Await("SELECT 1", "1")
}

// Database is one of a server's databases, as one test uses it.
type Database struct {
	Name, Port string
	t          *testing.T
}

// Database names one that exists, such as "postgres".
func (s *Server) Database(t *testing.T, name string) Database { return Database{name, s.Port, t} }

// Create makes an empty database.
func (s *Server) Create(t *testing.T, name string) Database {
	s.Database(t, "postgres").Run("CREATE DATABASE " + name)
	return s.Database(t, name)
}

// Connect opens a session of the superuser's.
func (d Database) Connect(ctx context.Context) (*pgconn.PgConn, error) {
	return pgconn.Connect(ctx, "host=127.0.0.1 user=shop sslmode=disable timezone=UTC port="+d.Port+" dbname="+d.Name)
}

// Try runs statements in one transaction. It returns the last one's rows, a line each, with | between the values.
func (d Database) Try(sql string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := d.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }() // The results are in.
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n"), nil
}

// Run is Try for what must succeed.
func (d Database) Run(sql string) string {
	d.t.Helper()
	rows, err := d.Try(sql)
	require.NoError(d.t, err)
	return rows
}

// RunFile runs a file of the folder connect.
func (d Database) RunFile(name string) {
	d.t.Helper()
	sql, err := os.ReadFile(source(d.t, name))
	require.NoError(d.t, err)
	d.Run(string(sql))
}

// Await waits until a query gives the rows.
func (d Database) Await(sql, want string) {
	d.t.Helper()
	require.EventuallyWithT(d.t, func(t *assert.CollectT) {
		rows, err := d.Try(sql)
		require.NoError(t, err)
		require.Equal(t, want, rows)
	}, patience, poll, sql)
}
