// Package bridge runs the commands of docs/http.md against three nodes. See ../README.md.
package bridge

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

func TestTheManualsCommandsWorkAcrossANodeKill(t *testing.T) {
	page, err := os.ReadFile("../../../docs/http.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, 5)
	variables, send, read, readMore, leave := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1], blocks[4][1]

	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	nodes, err := harness.StartCluster(binary, t.TempDir(), 3, func(int) []string { return []string{"--dev"} })
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, harness.KillAll(nodes...)) })
	run := func(node int, script string) string {
		shell := exec.CommandContext(t.Context(), "sh", "-ec", variables+script)
		shell.Env = append(os.Environ(), "BRIDGE=http://"+nodes[node].Listeners["http"]+"/bridge", "no_proxy=*")
		output, err := harness.Output(shell)
		require.NoError(t, err)
		return output
	}

	require.Contains(t, run(0, send), `"offset":0`)
	require.Contains(t, run(0, read), `"key":"ana","value":{"total":12}`)
	// The node may still be noting that its answer has left.
	require.Contains(t, run(0, `curl -sS "$BRIDGE/$CONSUMER/subscription"`), `"orders":[0,1,2]`)
	require.NoError(t, nodes[0].Kill())
	require.Eventually(t, func() bool {
		return !regexp.MustCompile(`"leader":(-1|1),`).MatchString(run(1, `curl -sS "$BRIDGE/topics/orders/partitions"`))
	}, time.Minute, 50*time.Millisecond)

	second := run(1, readMore)
	require.Contains(t, second, `"value":{"total":30}`)
	require.NotContains(t, second, `"total":12`)
	require.Empty(t, run(2, leave))
	require.True(t, strings.HasSuffix(run(2, read), "[]"), "a new consumer starts at the commit")
}
