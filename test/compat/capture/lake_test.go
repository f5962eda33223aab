package capture

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

const keyID, secret = "caudal", "Y2FwdHVyZS1zZWNyZXQ="

// lake is a store as lake.py is told of it. The nodes reach a server through a proxy that can fail.
type lake struct {
	Kind    string `json:"kind"`
	Root    string `json:"root"`
	Address string `json:"address"`
	ID      string `json:"id"`
	Secret  string `json:"secret"`

	// location is what the nodes are told, and source where a replay finds a topic's folder.
	location string
	source   func(topic string) string

	away atomic.Bool
	// race has another program take the name of the next Avro file, and mute loses the answer to the next publishing.
	race, mute atomic.Bool
}

func (l *lake) python(t *testing.T, args ...string) (string, error) {
	store, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(t.Context(), installed+"/python/bin/python", append([]string{"python/lake.py", string(store)}, args...)...)
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}
	return harness.Output(cmd)
}

func (l *lake) setAway(t *testing.T, away bool) {
	l.away.Store(away)
	if from, to := filepath.Dir(l.Root), filepath.Dir(l.Root)+".away"; l.Kind == "folder" && away {
		require.NoError(t, os.Rename(from, to))
	} else if l.Kind == "folder" {
		require.NoError(t, os.Rename(to, from))
	}
}

func folderLake(t *testing.T) *lake {
	dir := filepath.Join(t.TempDir(), "lake")
	return &lake{Kind: "folder", Root: dir + "/box", location: dir, source: func(topic string) string { return dir + "/box/default/" + topic }}
}

func azureLake(t *testing.T, secretFile string) *lake {
	l := &lake{Kind: "azure", Root: "box"}
	proxy := l.serve(t, "/", func(port string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), azurite, "--blobHost", "127.0.0.1", "--blobPort", port,
			"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
		cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+keyID+":"+secret)
		return cmd
	})
	l.locate("azure+"+proxy+"/"+keyID, "?secret-file="+secretFile)
	return l
}

func s3Lake(t *testing.T, secretFile string) *lake {
	l, dir := &lake{Kind: "s3", Root: "bucket/prefix/box"}, t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/bucket", 0o700))
	proxy := l.serve(t, "/minio/health/cluster", func(port string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), installed+"/minio/bin/minio", "server", "--quiet", "--address", harness.Loopback(port), dir)
		cmd.Env = []string{
			"HOME=" + t.TempDir(), "MINIO_ROOT_USER=" + keyID, "MINIO_ROOT_PASSWORD=" + secret,
			"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
		}
		return cmd
	})
	l.locate("s3+"+proxy+"/bucket/prefix", "?key-id="+keyID+"&secret-file="+secretFile)
	return l
}

func (l *lake) locate(base, options string) {
	l.location, l.source = base+options, func(topic string) string { return base + "/box/default/" + topic + options }
}

// serve starts a server, and returns the URL of its proxy.
func (l *lake) serve(t *testing.T, probe string, command func(port string) *exec.Cmd) string {
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	l.Address, l.ID, l.Secret = harness.Loopback(ports[0]), keyID, secret
	cmd := command(ports[0])
	cmd.Dir = t.TempDir()
	harness.EndWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.
	require.Eventually(t, func() bool {
		response, err := http.Get("http://" + l.Address + probe)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusInternalServerError
	}, patience, 50*time.Millisecond, "%s does not serve", cmd)

	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: l.Address})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		publishes := r.URL.Query().Get("comp") == "blocklist" || r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
		// pyarrow cannot write a blob beside another writer's staged blocks, so it comes before them.
		races := publishes || r.URL.Query().Get("comp") == "block"
		switch {
		case l.away.Load():
			panic(http.ErrAbortHandler)
		case races && strings.Contains(r.URL.Path, fmt.Sprintf("/%s-avro/", l.Kind)) && l.race.Swap(false):
			_, err := l.python(t, "put", strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"+keyID), "/"))
			assert.NoError(t, err)
		case publishes && l.mute.Swap(false):
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
