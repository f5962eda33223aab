package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

// prometheus is the address of a running one.
type prometheus string

// startPrometheus runs the shipped configuration, with the nodes' addresses and a faster pace.
func startPrometheus(t *testing.T, nodes []*harness.Process) prometheus {
	dir := t.TempDir()
	var info struct {
		Operator string `json:"operator_connection_string"`
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, nodes[0].DataDir+"/node.json")), &info))
	var targets []string
	for _, n := range nodes {
		targets = append(targets, strconv.Quote(n.Listeners["https"]))
	}
	pace := strings.NewReplacer("15s", "1s", `"caudal-1:8443", "caudal-2:8443", "caudal-3:8443"`, strings.Join(targets, ", "))
	for name, text := range map[string]string{
		"prometheus.yml": pace.Replace(read(t, shipped+"prometheus.yml")), "alerts.yml": read(t, shipped+"alerts.yml"),
		"ca.pem": read(t, nodes[0].CAFile), "connection-string": info.Operator + "\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NotContains(t, read(t, dir+"/prometheus.yml"), "caudal-1", "the targets must be on loopback")
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	address := harness.Loopback(ports[0])
	server := exec.Command("prometheus", "--config.file="+dir+"/prometheus.yml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address, "--log.level=warn",
		"--scrape.discovery-reload-interval=100ms") // or it waits 5 s for its first scrape
	server.Stderr = t.Output()
	harness.EndWithParent(server)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	return prometheus(address)
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

type sample struct {
	Metric map[string]string
	Value  [2]any
}

func (p prometheus) query(expr string) ([]sample, error) {
	answer, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expr}})
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	var body struct {
		Error string
		Data  struct{ Result []sample }
	}
	if err := json.NewDecoder(answer.Body).Decode(&body); err != nil || body.Error != "" {
		return nil, fmt.Errorf("%s %s", answer.Status, body.Error)
	}
	return body.Data.Result, nil
}

// await returns a query's result once it has one.
func (p prometheus) await(t *testing.T, expr string) []sample {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		result, err := p.query(expr)
		if len(result) > 0 {
			return result
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s gives nothing (%v)", expr, err)
		}
	}
}
