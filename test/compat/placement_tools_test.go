package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	reassignTool = "tools.reassign.ReassignPartitionsCommand"
	logDirsTool  = "tools.LogDirsCommand"
)

func TestToolsMoveAPartitionBetweenNodes(t *testing.T) {
	needsCaudal(t)
	t.Parallel()
	binary, err := buildCaudal()
	require.NoError(t, err)
	nodes, err := harness.StartCluster(binary, filepath.Join(t.TempDir(), "cluster"), 3, func(int) []string { return []string{"--dev"} })
	require.NoError(t, err)
	for _, n := range nodes {
		t.Cleanup(func() { require.NoError(t, n.Kill()) })
	}
	address := nodes[0].Listeners["kafka"]
	run := func(class string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), kafkaPeer, append([]string{"run", class, "--bootstrap-server", address}, args...)...)
		cmd.Env = append(os.Environ(), toolOptions(t))
		harness.EndWithParent(cmd)
		out, err := output(cmd)
		require.NoError(t, err)
		return out
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin := kadm.NewClient(client)

	run(topicsTool, "--create", "--topic", "orders", "--replica-assignment", "1:2")
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: make([]byte, 5000)}).FirstErr())
	generated := run(reassignTool, "--generate", "--broker-list", "2,3", "--topics-to-move-json-file", writeFile(t, `{"version":1,"topics":[{"topic":"orders"}]}`))
	require.Contains(t, generated, `"replicas":[1,2]`)

	dirs, err := admin.DescribeBrokerLogDirs(t.Context(), 3, nil)
	require.NoError(t, err)
	plan := writeFile(t, fmt.Sprintf(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[3,2],"log_dirs":[%q,"any"]}]}`, dirs.Sorted()[0].Dir))
	executed := run(reassignTool, "--execute", "--reassignment-json-file", plan, "--throttle", "1000000", "--replica-alter-log-dirs-throttle", "2000000")
	require.Contains(t, executed, "Successfully started partition reassignment for orders-0")
	require.Contains(t, run(configsTool, "--describe", "--entity-type", "brokers"), "follower.replication.throttled.rate=1000000")
	await(t, func() error {
		moves, err := admin.ListPartitionReassignments(t.Context(), kadm.TopicsSet{"orders": {0: {}}})
		if len(moves) > 0 {
			return fmt.Errorf("it is still moving: %v", moves)
		}
		return err
	})
	verified := run(reassignTool, "--verify", "--reassignment-json-file", plan)
	require.Contains(t, verified, "Reassignment of partition orders-0 is completed.")
	require.Contains(t, verified, "Clearing topic-level throttles on topic orders")
	configs, err := admin.DescribeBrokerConfigs(t.Context(), 3)
	require.NoError(t, err)
	for _, config := range configs[0].Configs {
		require.False(t, strings.HasPrefix(config.Source.String(), "DYNAMIC"), "%s is still set", config.Key)
	}
	require.Regexp(t, `"partition":"orders-0","size":50\d\d,`, run(logDirsTool, "--describe", "--broker-list", "3"))

	run(configsTool, "--alter", "--group", "billing", "--add-config", "consumer.session.timeout.ms=50000")
	require.Regexp(t, `group billing are:\s+consumer.session.timeout.ms=50000`, run(configsTool, "--describe", "--entity-type", "groups"))
}
