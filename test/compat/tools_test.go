package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
	"caudal/test/harness"
)

// The classes behind Kafka's scripts.
const (
	topicsTool        = "tools.TopicCommand"
	configsTool       = "kafka.admin.ConfigCommand"
	producerTool      = "tools.ConsoleProducer"
	consumerTool      = "tools.consumer.ConsoleConsumer"
	groupsTool        = "tools.consumer.group.ConsumerGroupCommand"
	offsetsTool       = "tools.GetOffsetShell"
	deleteRecordsTool = "tools.DeleteRecordsCommand"
)

// tools runs Kafka's own command-line tools.
type tools struct {
	t      *testing.T
	config string
	// options, if set, are for the JVM in place of the usual ones.
	options string
}

func newTools(t *testing.T) tools {
	return tools{t: t, config: writeFile(t, fmt.Sprintf(`security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%q;
`, connection.CAFile, connection.User, connection.Password))}
}

func writeFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func (k tools) try(input, class string, args ...string) (string, error) {
	options := k.options
	if options == "" {
		options = toolOptions(k.t)
	}
	ctx, cancel := context.WithTimeout(k.t.Context(), *patience)
	defer cancel()
	common := []string{"run", class, "--bootstrap-server", connection.Address, "--command-config", k.config}
	cmd := exec.CommandContext(ctx, kafkaPeer, append(common, args...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), options+" -Dfile.encoding=UTF-8")
	harness.EndWithParent(cmd)
	return output(cmd)
}

func (k tools) run(class string, args ...string) string {
	k.t.Helper()
	out, err := k.try("", class, args...)
	require.NoError(k.t, err)
	return out
}

func (k tools) produce(topic string, events []protocol.Event) {
	k.t.Helper()
	_, err := k.try(strings.Join(lines(events), "\n"), producerTool, "--topic", topic, "--reader-property", "parse.key=true")
	require.NoError(k.t, err)
}

// requireConsumed reads as many events as it expects, and the console consumer commits exactly those.
func (k tools) requireConsumed(topic, group string, want []protocol.Event) {
	k.t.Helper()
	out := k.run(consumerTool, "--topic", topic, "--group", group, "--from-beginning",
		"--max-messages", strconv.Itoa(len(want)), "--formatter-property", "print.key=true")
	require.Equal(k.t, sortByKey(lines(want)), sortByKey(strings.Split(out, "\n")))
}

func lines(events []protocol.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s\t%s", e.Key, e.Value))
	}
	return lines
}

// sortByKey keeps the order of each key's lines.
func sortByKey(lines []string) []string {
	key := func(line string) string { return strings.Split(line, "\t")[0] }
	return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int { return strings.Compare(key(a), key(b)) })
}

func TestToolsResumeAfterRestart(t *testing.T) {
	k, o, topic, group := newTools(t), observe(t), uniqueName(t), uniqueName(t)
	k.run(topicsTool, "--create", "--topic", topic, "--partitions", "32")
	o.awaitPartitions(topic, 32)
	k.produce(topic, orders(0, 500))
	k.requireConsumed(topic, group, orders(0, 500))
	k.produce(topic, orders(500, 500))

	require.NoError(t, lifecycle.Stop())
	require.NoError(t, lifecycle.Restart())
	k.requireConsumed(topic, group, orders(500, 500))
	o.awaitCommitted(group, []string{topic})
	require.Equal(t, sortByKey(lines(orders(0, 1000))), sortByKey(lines(o.read(topic).events())))
}

func TestToolsForTopicsAndConfigs(t *testing.T) {
	t.Parallel()
	k, o, topic := newTools(t), observe(t), uniqueName(t)
	k.run(topicsTool, "--create", "--topic", topic, "--partitions", "2", "--config", "retention.bytes=1000000000")
	o.awaitPartitions(topic, 2)
	_, err := k.try("", topicsTool, "--create", "--topic", topic)
	require.ErrorContains(t, err, "TopicExistsException")
	k.run(topicsTool, "--alter", "--topic", topic, "--partitions", "3")
	o.awaitPartitions(topic, 3)
	described := k.run(topicsTool, "--describe", "--topic", topic)
	require.Regexp(t, `PartitionCount: 3\s+ReplicationFactor: \d+\s+Configs: .*retention.bytes=1000000000`, described)
	require.Regexp(t, `Partition: 2\s+Leader: \d+\s+Replicas: [\d,]+\s+Isr: \d+`, described)

	k.run(configsTool, "--alter", "--topic", topic, "--add-config", "retention.ms=86400000", "--delete-config", "retention.bytes")
	o.awaitSetting(topic, "retention.ms", "86400000")
	described = k.run(configsTool, "--describe", "--topic", topic)
	require.Contains(t, described, "retention.ms=86400000")
	require.NotContains(t, described, "retention.bytes")

	require.Contains(t, strings.Fields(k.run(topicsTool, "--list")), topic)
	k.run(topicsTool, "--delete", "--topic", topic)
	o.awaitDeleted(topic)
}

func TestToolsForOffsetsAndRecords(t *testing.T) {
	t.Parallel()
	k, o := newTools(t), observe(t)
	topic := o.newTopic(1)
	sent := o.write(topic, orders(0, 100))
	requireOffset := func(time string, want int) {
		t.Helper()
		require.Equal(t, fmt.Sprintf("%s:0:%d", topic, want), k.run(offsetsTool, "--topic", topic, "--time", time))
	}
	requireOffset("latest", 100)
	requireOffset("max-timestamp", 99)
	requireOffset(fmt.Sprint(sent[37].Timestamp), 37)

	plan := writeFile(t, fmt.Sprintf(`{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":60}]}`, topic))
	require.Contains(t, k.run(deleteRecordsTool, "--offset-json-file", plan), "low_watermark: 60")
	requireOffset("earliest", 60)
	k.requireConsumed(topic, uniqueName(t), sent[60:])
}

func TestToolsForGroups(t *testing.T) {
	t.Parallel()
	k, o, group := newTools(t), observe(t), uniqueName(t)
	topic := o.newTopic(1)
	sent := o.write(topic, orders(0, 100))
	k.requireConsumed(topic, group, sent[:70])
	require.Contains(t, strings.Fields(k.run(groupsTool, "--list")), group)
	require.Regexp(t, topic+`\s+0\s+70\s+100\s+30\s`, k.run(groupsTool, "--describe", "--group", group), "offset, end and lag")

	k.run(groupsTool, "--reset-offsets", "--group", group, "--topic", topic, "--to-offset", "25", "--execute")
	k.requireConsumed(topic, group, sent[25:])

	require.Contains(t, k.run(groupsTool, "--delete-offsets", "--group", group, "--topic", topic), "Successful")
	committed, err := o.FetchOffsets(t.Context(), group)
	require.NoError(t, err)
	require.Empty(t, committed)
	k.requireConsumed(topic, group, sent)
	require.Contains(t, k.run(groupsTool, "--delete", "--group", group), "was successful")
}
