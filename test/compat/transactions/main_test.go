// Package transactions drives three nodes with real transactional clients. See ../README.md.
package transactions

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	kafkaPeer = "../../../scripts/kafka-peer"
	patience  = 3 * time.Minute
	// Short-lived JVMs start much sooner with these.
	quickJVM = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
)

var (
	// dataDir is the first node's.
	binary, dataDir string
	nodes           []*harness.Process
	// installed is the folder of ../install.
	installed string
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	scratch, err := os.MkdirTemp("", "caudal-transactions")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if installed, err = harness.Output(exec.Command("../install")); err != nil {
		return err
	}
	if binary, err = harness.Build(scratch); err != nil {
		return err
	}
	if nodes, err = harness.StartCluster(binary, scratch, 3, func(int) []string { return []string{"--dev"} }); err != nil {
		return err
	}
	dataDir = filepath.Join(scratch, "0")
	failed := m.Run() != 0
	for i, node := range nodes {
		if err = errors.Join(err, node.Kill()); failed {
			log.Printf("the output of node %d:\n%s", i, harness.Tail(node.Output()))
		}
	}
	return err
}

func addresses() (all []string) {
	for _, node := range nodes {
		all = append(all, node.Listeners["kafka"])
	}
	return all
}

func bootstrap() string { return strings.Join(addresses(), ",") }

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), quickJVM)
	harness.EndWithParent(cmd)
	return cmd
}

// driver sets the scene, and checks what the clients under test have done.
type driver struct {
	*kadm.Client
	t   *testing.T
	ctx context.Context
}

// drive creates topics with two partitions each.
func drive(t *testing.T, topics ...string) driver {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	d := driver{t: t, ctx: ctx}
	d.Client = kadm.NewClient(d.connect())
	for _, topic := range topics {
		_, err := d.CreateTopic(ctx, 2, 3, nil, topic)
		require.NoError(t, err)
	}
	return d
}

func (d driver) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(addresses()...), kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))...)
	require.NoError(d.t, err)
	d.t.Cleanup(client.Close)
	return client
}

func (d driver) run(name string, args ...string) string {
	d.t.Helper()
	out, err := harness.Output(command(d.ctx, name, args...))
	require.NoError(d.t, err)
	return out
}

func (d driver) await(what string, holds func() bool) {
	d.t.Helper()
	for poll := time.Tick(50 * time.Millisecond); !holds(); <-poll {
		require.NoError(d.t, context.Cause(d.ctx), "waiting until %s", what)
	}
}

// unstable counts a topic's offsets that open transactions hold back, or is -1.
func (d driver) unstable(topic string) (count int64) {
	stable, stableErr := d.ListCommittedOffsets(d.ctx, topic)
	ends, endsErr := d.ListEndOffsets(d.ctx, topic)
	if errors.Join(stableErr, endsErr, stable.Error(), ends.Error()) != nil {
		return -1
	}
	for partition, end := range ends[topic] {
		count += end.Offset - stable[topic][partition].Offset
	}
	return count
}

// readAll waits until no transaction is open in the topic, and returns its values.
func (d driver) readAll(topic string, isolation kgo.IsolationLevel) (values []string) {
	d.t.Helper()
	var ends kadm.ListedOffsets
	d.await(topic+" has no open transaction", func() bool {
		var err error
		if d.unstable(topic) == 0 {
			ends, err = d.ListEndOffsets(d.ctx, topic)
		}
		return ends != nil && errors.Join(err, ends.Error()) == nil
	})
	consumer := d.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	defer consumer.Close()
	for partition, end := range ends[topic] {
		if end.Offset == 0 {
			delete(ends[topic], partition)
		}
	}
	for len(ends[topic]) > 0 {
		for r := range consumer.PollFetches(d.ctx).RecordsAll() {
			if !r.Attrs.IsControl() {
				values = append(values, string(r.Value))
			}
			if r.Offset+1 >= ends[topic][r.Partition].Offset {
				delete(ends[topic], r.Partition)
			}
		}
		require.NoError(d.t, context.Cause(d.ctx))
	}
	return values
}
