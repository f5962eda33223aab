package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/internal/access"
	"caudal/test/harness"
)

func TestConnectors(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var received []string
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "bad") {
			http.Error(w, markup, http.StatusUnprocessableEntity)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		received = append(received, r.Header.Get("Authorization")+" "+string(body))
	}))
	defer hook.Close()

	source, folder := startServer(t, "--dev"), t.TempDir()
	server := startServer(t, "--dev", "--allow-folder=default="+folder)
	caudal(t, source, "", "topic", "create", "remote")
	createMirror(t, server, source)
	caudal(t, server, "", "topic", "create", "orders")
	caudal(t, server, `"bad"`+"\n"+`{"id":9007199254740993}`+"\n", "produce", "orders")
	file := filepath.Join(folder, "app.log")
	require.NoError(t, os.WriteFile(file, []byte("one\ntwo\n"), 0o600))

	t.Log(browse(t, "connectors.js", map[string]any{
		"origin": "http://" + server.Listeners["http"], "root": server.ConnectionString, "markup": markup, "hook": hook.URL, "file": file,
	}))
	mu.Lock()
	defer mu.Unlock()
	if *flows == "" {
		require.Equal(t, []string{`Bearer hush-hush [{"id":9007199254740993}]`}, received)
	}
}

func createMirror(t *testing.T, server, source *harness.Process) {
	t.Helper()
	body := fmt.Sprintf(`{"name":"from-afar","topics":"remote","source":{"addresses":[%q]}}`, source.Listeners["kafka"])
	request, err := http.NewRequest(http.MethodPost, "http://"+server.Listeners["http"]+"/api/v1/namespaces/default/mirrors", strings.NewReader(body))
	require.NoError(t, err)
	root, err := access.ParseConnectionString(server.ConnectionString)
	require.NoError(t, err)
	request.Header.Set("Authorization", root.Token(time.Now().Add(time.Hour)))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Less(t, response.StatusCode, 300)
}
