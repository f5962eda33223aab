package compat

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

// postgres is a PostgreSQL server on loopback, ready for logical replication.
type postgres struct {
	t         *testing.T
	bin, port string
}

func startPostgres(t *testing.T, bin string) postgres {
	bin, err := filepath.EvalSymlinks(bin) // Another user could not reach the link.
	require.NoError(t, err)
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "caudal-postgres") // Nor t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	owner := unprivilegedOwner(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{}
		harness.EndWithParent(cmd)
		cmd.SysProcAttr.Credential = owner
		return cmd
	}
	_, err = harness.Output(command("initdb", "-D", dir, "--username=shop", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"))
	require.NoError(t, err)
	server := startDaemon(t, "postgres", command("postgres", "-D", dir, "-h", "127.0.0.1", "-p", ports[0], "-k", "", "-F", "--wal_level=logical"))
	t.Cleanup(func() { server.stop(syscall.SIGQUIT) }) // which takes its children and shared memory along
	p := postgres{t, bin, ports[0]}
	server.await(func() error { return p.try("SELECT 1") })
	return p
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

func (p postgres) try(sql string) error {
	_, err := harness.Output(exec.Command(filepath.Join(p.bin, "psql"), "-X", "-h", "127.0.0.1", "-p", p.port, "-U", "shop", "-c", sql, "postgres"))
	return err
}

func (p postgres) run(sql string) {
	p.t.Helper()
	require.NoError(p.t, p.try(sql))
}
