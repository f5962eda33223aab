// Package console drives the web console in headless Chromium, and runs the code that it offers.
package console

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

var flows = flag.String("flows", "", "run only the browser tests whose names match this `pattern`")

// The installed folders are this package's, the Kafka clients' and the Event Hubs SDKs'.
var binary, chromium, installed, clients, sdks string

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	scratch, err := os.MkdirTemp("", "caudal-console")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if chromium, err = exec.LookPath("chromium"); err != nil {
		return err
	}
	for script, folder := range map[string]*string{"./install": &installed, "../install": &clients, "../eventhubs/install": &sdks} {
		if *folder, err = harness.Output(exec.Command(script)); err != nil {
			return err
		}
	}
	if binary, err = harness.Build(scratch); err != nil {
		return err
	}
	m.Run()
	return nil
}

func startServer(t *testing.T, args ...string) *harness.Process {
	t.Helper()
	p, err := harness.Start(binary, t.TempDir(), append(args, "--advertise=localhost")...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's output:\n%s", harness.Tail(p.Output()))
		}
		require.NoError(t, p.Stop())
	})
	return p
}

// caudal runs a command against a server.
func caudal(t *testing.T, server *harness.Process, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command(binary, append(args, "--data-dir", server.DataDir)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := harness.Output(cmd)
	require.NoError(t, err)
	return out
}

// browse runs a program of the folder node, which finds given in its environment, and returns what it printed.
func browse(t *testing.T, program string, given map[string]any) string {
	t.Helper()
	given["chromium"] = chromium
	text, err := json.Marshal(given)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "node", "--test-reporter=spec", "--test-name-pattern="+*flows+".*", "node/"+program)
	cmd.Env = append(os.Environ(), "NODE_PATH="+installed+"/node/node_modules", "GIVEN="+string(text))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	harness.EndWithParent(cmd)
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &complaints)
	return string(out)
}
