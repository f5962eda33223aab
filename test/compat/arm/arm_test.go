// Package arm manages a server with Azure's management SDK.
package arm

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
	"caudal/test/issuer"
)

func TestManagementSDK(t *testing.T) {
	installed, err := harness.Output(exec.Command("./install"))
	require.NoError(t, err)
	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	tokens, dir := issuer.Start(t), t.TempDir()
	server, err := harness.Start(binary, dir, "--advertise=localhost", "--oidc-issuer="+tokens.URL+",operator=boss")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's output:\n%s", harness.Tail(server.Output()))
		}
		require.NoError(t, server.Stop())
	})
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env = append(os.Environ(), "NO_PROXY=*", "no_proxy=*", "CAUDAL_DATA_DIR="+dir)
		out, err := harness.Output(cmd)
		require.NoError(t, err)
		return out
	}
	// The program asserts as it goes, and prints its step at the end.
	step := func(name, subject string) {
		t.Helper()
		address := strings.Replace(server.Listeners["https"], "127.0.0.1", "https://localhost", 1)
		require.Equal(t, name, run(installed+"/python/bin/python", "-B", "python/manage.py", name, address, server.CAFile, tokens.Token(subject)))
	}

	step("build", "boss")
	// The other interfaces see what the SDK made.
	require.Equal(t, "hello", run(binary, "consume", "orders", "--namespace-name=shop", "--from-beginning", "--exit-at-end"))
	require.Contains(t, run(binary, "topic", "describe", "orders", "--namespace-name=shop", "--json"), `"172800000"`)
	shop := run(binary, "namespace", "show", "-n", "shop", "--query", "id", "-o", "tsv")
	run(binary, "role", "assignment", "create", "--assignee", "alice", "--role", "Azure Event Hubs Data Owner", "--scope", shop)
	step("tenant", "alice")
	step("remove", "boss")
}
