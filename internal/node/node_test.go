package node_test

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"caudal/internal/access"
	"caudal/internal/endpoint/amqp"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, config node.Config) *node.Node {
	t.Helper()
	n, err := node.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func dial(t *testing.T, n *node.Node, listener string) *kgo.Client {
	client := must(kgo.NewClient(kgo.SeedBrokers(n.Info().Listeners[listener]), kgo.RequestRetries(0)))
	t.Cleanup(client.Close)
	return client
}

func TestInfoFileIsPrivateAndTrue(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "made", "by", "hand")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	n := start(t, node.Config{DataDir: dir})
	if info := must(node.ReadInfo(dir)); !reflect.DeepEqual(info, n.Info()) || len(info.Listeners) != len(node.StandardListeners()) {
		t.Errorf("node.json holds %+v; the node says %+v", info, n.Info())
	}
	for name, want := range map[string]fs.FileMode{dir: 0o700, filepath.Join(dir, node.InfoFile): 0o600, n.Info().CAFile: 0o600} {
		if mode := must(os.Stat(name)).Mode().Perm(); mode != want {
			t.Errorf("%s has mode %#o; want %#o", name, mode, want)
		}
	}
}

func TestFolderWithOtherFilesKeepsItsMode(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "notes"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	start(t, node.Config{DataDir: dir})
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o755 {
		t.Errorf("mode is %#o", mode)
	}
}

func TestLockedFolderIsNamedAndLeftAlone(t *testing.T) {
	config := node.Config{DataDir: t.TempDir()}
	start(t, config)
	if _, err := node.Start(t.Context(), config); !errors.Is(err, vfs.ErrLocked) || !strings.Contains(err.Error(), config.DataDir) {
		t.Errorf("got %v", err)
	}
	if _, err := node.ReadInfo(config.DataDir); err != nil {
		t.Errorf("the second start disturbed the first: %v", err)
	}
}

func TestTakenPortIsNamedAndLeavesNothingOpen(t *testing.T) {
	config := node.Config{DataDir: t.TempDir(), Listeners: node.StandardListeners()}
	if err := start(t, config).Close(); err != nil {
		t.Fatal(err)
	}
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	config.Listeners[3].Port = taken.Addr().(*net.TCPAddr).Port
	_, err := node.Start(t.Context(), config)
	if err == nil || !strings.Contains(err.Error(), "https port") || !strings.Contains(err.Error(), taken.Addr().String()) {
		t.Errorf("got %v", err)
	}
	if _, err := node.ReadInfo(config.DataDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the last run's node.json is still there (%v)", err)
	}
	_ = taken.Close()
	start(t, config)
}

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	n := start(t, node.Config{FS: vfs.NewMem(), DataDir: "/data", Dev: true, Advertise: "localhost", Listeners: []node.Listener{
		{Name: node.Kafka, Protocol: node.Kafka},
		{Name: "inside", Protocol: node.Kafka, AdvertisedHost: "127.0.0.2", AdvertisedPort: 29092},
	}})
	for listener, want := range map[string]kmsg.MetadataResponseBroker{
		node.Kafka: {Host: "localhost", Port: int32(n.Listeners()[0].Port)},
		"inside":   {Host: "127.0.0.2", Port: 29092},
	} {
		got := must(kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), dial(t, n, listener).SeedBrokers()[0])).Brokers
		if len(got) != 1 || got[0].Host != want.Host || got[0].Port != want.Port {
			t.Errorf("%s advertises %+v; want %+v", listener, got, want)
		}
	}
}

func TestConnectionStringLeadsToOpenPorts(t *testing.T) {
	all := node.StandardListeners()
	for name, c := range map[string]struct {
		config      node.Config
		plain       bool
		kafka, http int // indexes of listeners
	}{
		"secure":     {node.Config{}, false, 1, 3},
		"dev":        {node.Config{Dev: true}, true, 0, 2},
		"plain only": {node.Config{Listeners: []node.Listener{all[0], all[2]}}, true, 0, 1},
		"dev on TLS": {node.Config{Dev: true, Listeners: []node.Listener{all[1], all[3]}}, false, 0, 1},
	} {
		c.config.FS, c.config.DataDir = vfs.NewMem(), "/data"
		n := start(t, c.config)
		got := must(access.ParseConnectionString(n.Info().ConnectionString))
		if c.config.Listeners == nil {
			// The Java SDK refuses a string with other ports than AMQP's.
			if got.KafkaPort != 0 || got.HTTPPort != 0 {
				t.Errorf("%s: %s has keys of Caudal's own", name, got)
			}
			conn := must(net.Dial("tcp", net.JoinHostPort(got.Host, strconv.Itoa(got.Port))))
			if !got.Emulator {
				secure := n.ClientTLS()
				secure.ServerName = got.Host
				conn = tls.Client(conn, secure)
			}
			told := must(amqp.AskPorts(conn))
			conn.Close()
			got.KafkaPort, got.HTTPPort = int(told.Kafka), int(told.HTTP)
		}
		if got.Emulator != c.plain || got.KafkaPort != n.Listeners()[c.kafka].Port || got.HTTPPort != n.Listeners()[c.http].Port {
			t.Errorf("%s: %s does not fit %+v", name, got, n.Listeners())
		}
	}
}

func TestNewFolderOutlastsAPowerCut(t *testing.T) {
	disk := vfs.NewMem()
	config := node.Config{FS: disk, DataDir: "/var/lib/caudal", Dev: true}
	must(kadm.NewClient(dial(t, start(t, config), node.Kafka)).CreateTopic(t.Context(), 1, 1, nil, "kept"))

	config.FS = disk.Crash(rand.New(rand.NewPCG(1, 2)), 0)
	if topics := must(kadm.NewClient(dial(t, start(t, config), node.Kafka)).ListTopics(t.Context())); !topics.Has("kept") {
		t.Errorf("topics after the cut: %v", topics.Names())
	}
}

func TestProbesTellOfAFailedDisk(t *testing.T) {
	disk := vfs.NewMem()
	n := start(t, node.Config{FS: disk, DataDir: "/data", Dev: true})
	expect := func(want int) {
		t.Helper()
		for _, path := range []string{"/health", "/ready"} {
			resp, err := http.Get("http://" + n.Info().Listeners[node.HTTP] + path)
			if err != nil {
				t.Fatal(err)
			}
			_ = resp.Body.Close()
			if resp.StatusCode != want {
				t.Errorf("%s answered %s; want %d", path, resp.Status, want)
			}
		}
	}
	expect(http.StatusOK)
	disk.SetHook(func(vfs.Op) error { return syscall.EIO })
	if _, err := kadm.NewClient(dial(t, n, node.Kafka)).CreateTopic(t.Context(), 1, 1, nil, "lost"); err == nil {
		t.Error("created a topic on a failed disk")
	}
	expect(http.StatusServiceUnavailable)
	if err := n.Close(); err == nil {
		t.Error("the stop was clean")
	}
}
