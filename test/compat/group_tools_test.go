package compat

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

// startGroupTools returns a function that runs a tool and gives what it printed. All share one JVM.
func startGroupTools(t *testing.T) func(class, args string) string {
	classPath, err := output(exec.Command(kafkaPeer, "classpath"))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3**patience)
	cmd := exec.CommandContext(ctx, "java", "-cp", classPath, "java/grouptools/GroupTools.java")
	cmd.Env, cmd.Stderr = append(os.Environ(), quickJVM), t.Output()
	harness.EndWithParent(cmd)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })

	config, replies := newTools(t).config, json.NewDecoder(out)
	return func(class, args string) (printed string) {
		t.Helper()
		common := []string{class, "--bootstrap-server", connection.Address, "--command-config", config}
		require.NoError(t, json.NewEncoder(in).Encode(append(common, strings.Fields(args)...)))
		require.NoError(t, replies.Decode(&printed), args)
		return printed
	}
}

func TestEveryModeOfTheGroupToolsOnBothTypesOfGroup(t *testing.T) {
	t.Parallel()
	run, o := startGroupTools(t), observe(t)
	topic, other := o.newTopic(1), o.newTopic(1)
	sent := o.write(topic, orders(0, 100))

	for _, kind := range []struct {
		name, assignor string
		options        []kgo.Opt
	}{
		{"Classic", "cooperative-sticky", nil},
		{"Consumer", "uniform", []kgo.Opt{kgo.ServerSideBalancer()}},
	} {
		group := uniqueName(t)
		expect := func(args, pattern string) {
			t.Helper()
			names := strings.NewReplacer("$g", group, "$t", topic, "$other", other)
			require.Regexp(t, names.Replace(pattern), run(groupsTool, names.Replace(args)), "%s: %s", kind.name, args)
		}
		expect("--reset-offsets --group $g --topic $other --to-earliest --execute", `$other\s+0\s+0`)
		member := connect(t, append(kind.options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
		require.NoError(t, member.CommitRecords(t.Context(), member.PollRecords(t.Context(), 1).Records()...))

		require.Regexp(t, group+`\s+`+kind.name+`\s+consumer`, run("tools.GroupsCommand", "--list"))
		expect("--list --state stable --type "+kind.name, `$g\s+`+kind.name+`\s+Stable`)
		expect("--describe --group $g", `$t\s+0\s+1\s+100\s+99\s+\S+\s+/127.0.0.1\s+driver`)
		expect("--describe --group $g --offsets --verbose", `$t\s+0\s+\d+\s+1\s+100\s+99\s`)
		expect("--describe --group $g --members --verbose", `driver\s+1\s+\S+\s+$t:0`)
		expect("--describe --group $g --state --verbose", kind.assignor+`\s+Stable\s+\S+\s+\S+\s+1`)
		expect("--reset-offsets --group $g --topic $t --to-latest --execute", "can only be reset if the group '$g' is inactive")
		expect("--delete-offsets --group $g --topic $t", "actively subscribed")
		expect("--delete-offsets --group $g --topic $other", `$other\s+0\s+Successful`)
		expect("--delete --group $g", "GroupNotEmptyException")

		member.Close()
		expect("--list --state --type", `$g\s+`+kind.name+`\s+Empty`)
		for _, reset := range [][2]string{
			{"--to-latest", "100"}, {"--shift-by -10", "90"}, {"--to-current", "90"}, {"--to-earliest", "0"}, {"--by-duration PT0S", "100"},
			{"--to-datetime " + time.UnixMilli(sent[37].Timestamp).UTC().Format("2006-01-02T15:04:05.000Z"), "37"},
			{"--from-file " + writeFile(t, topic+",0,12\n"), "12"},
		} {
			expect("--reset-offsets --group $g --all-topics --execute "+reset[0], `$t\s+0\s+`+reset[1]+`\s`)
		}
		expect("--reset-offsets --group $g --topic $t:0 --to-offset 5 --dry-run --export", `$t"?,0,5\n`)
		expect("--describe --group $g", `$t\s+0\s+12\s+100\s+88\s`)
		expect("--delete --group $g", "was successful")
		require.NotContains(t, run(groupsTool, "--list"), group)
	}
}
