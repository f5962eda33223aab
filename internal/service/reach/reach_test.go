package reach

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var errDialled = errors.New("dialled")

// fakeNetwork has no socket: it notes what would have been looked up and dialled.
func fakeNetwork(t *testing.T, grants string) (p Policy, asked *[]string) {
	asked = new([]string)
	for grant := range strings.FieldsSeq(grants) {
		namespace, pattern, found := strings.Cut(grant, "=")
		if !found {
			namespace, pattern = "", grant
		}
		if p.Loopback = p.Loopback || grant == "dev"; grant != "dev" {
			require.NoError(t, p.AllowHost(namespace, pattern))
		}
	}
	p.lookup = func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
		*asked = append(*asked, host)
		for ip := range strings.FieldsSeq(map[string]string{
			"localhost": "127.0.0.1", "db.test": "192.0.2.5", "a.hooks.test": "198.51.100.1", "self.hooks.test": "::ffff:127.0.0.1",
			"link.hooks.test": "169.254.0.9", "mixed.hooks.test": "127.0.0.1 198.51.100.2", "zero.hooks.test": "0.0.0.0",
		}[host]) {
			found = append(found, netip.MustParseAddr(ip))
		}
		return found, nil
	}
	p.dial = func(_ context.Context, _, address string) (net.Conn, error) {
		*asked = append(*asked, address)
		return nil, errDialled
	}
	return p, asked
}

func TestOnlyAllowedAddressesAreDialled(t *testing.T) {
	for _, c := range []struct{ grants, address, asked, refusal string }{
		{"", "db.test:5432", "", "--allow-host shop=db.test:5432"},
		{"", "127.0.0.1:80", "", "--allow-host shop=127.0.0.1:80"},
		{"dev", "127.0.0.2:80", "127.0.0.2:80", ""},
		{"dev", "LOCALHOST.:80", "localhost 127.0.0.1:80", ""},
		{"dev", "[::1]:80", "[::1]:80", ""},
		{"dev", "db.test:80", "", "--allow-host"},
		{"dev", "0.0.0.0:80", "", "--allow-host"},
		{"dev", ":80", "", "neither a name"},
		{"DB.test", "db.test:1", "db.test 192.0.2.5:1", ""},
		{"db.test", "192.0.2.5:1", "", "--allow-host"},
		{"db.test:5432", "db.test:5433", "", "--allow-host"},
		{"shop=db.test:5432", "db.test:5432", "db.test 192.0.2.5:5432", ""},
		{"bank=db.test", "db.test:5432", "", "--allow-host"},
		{"localhost:80", "localhost:80", "localhost 127.0.0.1:80", ""},
		{"*.hooks.test", "a.hooks.test:443", "a.hooks.test 198.51.100.1:443", ""},
		{"*.hooks.test", "hooks.test:443", "", "--allow-host"},
		{"*.hooks.test", "evilhooks.test:443", "", "--allow-host"},
		{"*.hooks.test", "self.hooks.test:443", "self.hooks.test", "--allow-host shop=127.0.0.1:443"},
		{"*.hooks.test", "link.hooks.test:80", "link.hooks.test", "leads to 169.254.0.9:80"},
		{"*.hooks.test", "zero.hooks.test:80", "zero.hooks.test", "leads to 0.0.0.0:80"},
		{"*.hooks.test", "mixed.hooks.test:80", "mixed.hooks.test 198.51.100.2:80", ""},
		{"192.0.2.0/24:5432", "db.test:5432", "db.test 192.0.2.5:5432", ""},
		{"192.0.2.0/24", "[::ffff:192.0.2.9]:1", "192.0.2.9:1", ""},
		{"192.0.2.0/24", "a.hooks.test:1", "a.hooks.test", "--allow-host shop=a.hooks.test:1"},
		{"[2001:db8::/64]:443", "[2001:db8::7]:443", "[2001:db8::7]:443", ""},
		{"0.0.0.0/0 ::/0", "127.0.0.1:80", "", "--allow-host"},
		{"0.0.0.0/0 ::/0", "[fe80::1%eth0]:80", "", "--allow-host"},
		{"0.0.0.0/0", "2130706433:80", "", "neither a name"},
		{"127.0.0.0/8", "127.0.0.1:80", "127.0.0.1:80", ""},
		{"db.test", "db.test:http", "", "want HOST:PORT"},
	} {
		p, asked := fakeNetwork(t, c.grants)
		_, err := p.For("shop").DialContext(t.Context(), "tcp", c.address)
		require.Equal(t, c.asked, strings.Join(*asked, " "), c)
		if c.refusal == "" {
			require.ErrorIs(t, err, errDialled, c)
			require.NoError(t, p.For("shop").CheckHost(c.address), c)
			continue
		}
		require.ErrorIs(t, err, ErrRefused, c)
		require.ErrorContains(t, err, c.refusal, c)
	}
	p, _ := fakeNetwork(t, "dev")
	_, err := p.For("shop").DialContext(t.Context(), "unix", filepath.Join(t.TempDir(), "socket"))
	require.ErrorIs(t, err, ErrRefused)
}

func TestBadHostPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"", "*", "*.", "a*.test", "https://a.test", "a.test:0", "a.test:", "a.test/path", "10.0.0.256", "10.0.0.0/33", "a b"} {
		require.Error(t, new(Policy).AllowHost("", pattern), pattern)
	}
}

func TestFilesStayInsideWhatIsAllowed(t *testing.T) {
	top := t.TempDir()
	at := func(path string) string { return top + "/" + path }
	for _, file := range []string{"shared/a", "shared/deep/b", "shared/data/key", "shared/bank/ledger", "shared-too/c", "outside/secret", "own/d"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(at(file)), 0o700))
		require.NoError(t, os.WriteFile(at(file), []byte(file), 0o600))
	}
	for link, target := range map[string]string{
		"shared/to-b": "deep/b", "shared/to-own": at("own/d"), "shared/out": "../outside", "shared/to-secret": at("outside/secret"),
		"shared/to-key": "data/key", "shared/to-data": "data", "shared/to-ledger": "bank/ledger", "shared/dangling": "../outside/new", "alias": "own",
	} {
		require.NoError(t, os.Symlink(target, at(link)))
	}
	p := Policy{DataDir: at("shared/data")}
	require.NoError(t, errors.Join(p.AllowFolder("bank", at("shared/bank")), p.AllowFolder("", at("shared")), p.AllowFolder("shop", at("alias"))))
	require.Error(t, p.AllowFolder("", at("shared/a")))
	require.Error(t, p.AllowFolder("", at("absent")))

	open := func(namespace, path string) (*os.File, error) {
		folder, name, err := p.For(namespace).OpenFolderOf(at(path))
		if err != nil {
			return nil, err
		}
		defer folder.Close()
		return folder.Open(name, os.O_RDWR|os.O_CREATE)
	}
	for path, want := range map[string]string{
		"shared/a": "shared/a", "shared/deep/../a": "shared/a", "shared/to-b": "shared/deep/b", "shared/to-own": "own/d", "alias/d": "own/d", "own/d": "own/d", "shared/new": "",
	} {
		file, err := open("shop", path)
		require.NoError(t, err, path)
		content := make([]byte, 100)
		n, _ := file.Read(content)
		require.Equal(t, want, string(content[:n]))
		require.NoError(t, file.Close())
	}
	for path, want := range map[string]string{
		"outside/secret": "--allow-folder shop=" + at("outside"), "outside/absent/x": "--allow-folder", "shared/../outside/secret": "--allow-folder", "shared-too/c": "--allow-folder",
		"shared/out/secret": "a link leads out", "shared/out/new": "a link leads out", "shared/to-secret": "a link leads out", "shared/dangling": "not a regular file",
		"shared/data/key": "data folder", "shared/data/new": "data folder", "shared/to-key": "data folder", "shared/to-data/key": "data folder",
		"shared/bank/ledger": "--allow-folder", "shared/to-ledger": "a link leads out", "shared/deep": "not a regular file", "shared": "it is a folder",
	} {
		_, err := open("shop", path)
		require.ErrorIs(t, err, ErrRefused, path)
		require.ErrorContains(t, err, want, path)
	}
	require.NoFileExists(t, at("outside/new"))
	require.NoError(t, p.For("bank").CheckFile(at("shared/bank/ledger")))
	require.ErrorIs(t, p.For("bank").CheckFile(at("own/d")), ErrRefused)
	require.ErrorIs(t, Scope{}.CheckFile(at("shared/a")), ErrRefused)

	folder, _, err := p.For("shop").OpenFolderOf(at("shared/a"))
	require.NoError(t, err)
	defer folder.Close()
	for _, name := range []string{"data/key", "to-key", ".."} {
		_, err := folder.Open(name, os.O_RDONLY)
		require.Error(t, err, name)
	}
}
