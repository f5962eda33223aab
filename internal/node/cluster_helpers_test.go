package node_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v; want a refusal with %q", err, words)
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func createTopic(t *testing.T, n *nodetest.Node, topic cluster.NewTopic) *cluster.Topic {
	t.Helper()
	topic.Namespace = cluster.DefaultNamespace
	if topic.Assignment != nil {
		topic.Partitions = int32(len(topic.Assignment))
	}
	created, err := n.Cluster().CreateTopic(patiently(t), topic, false)
	check(t, err)
	return created
}

func placements(n *nodetest.Node, topic string) []cluster.Placement {
	return n.Cluster().View().Topic(cluster.DefaultNamespace, topic).Partitions
}

func syncAll(t *testing.T, c *nodetest.Cluster) {
	t.Helper()
	for _, n := range c.Running() {
		c.Await(func() error { return n.Cluster().Sync(t.Context()) })
	}
}

func connect(t *testing.T, c *nodetest.Cluster, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(c.KafkaAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...))
	t.Cleanup(client.Close)
	return client
}

// produce appends the values to every partition of a topic.
func produce(t *testing.T, c *nodetest.Cluster, topic string, values ...string) {
	t.Helper()
	syncAll(t, c)
	var records []*kgo.Record
	for i := range placements(c.Running()[0], topic) {
		for _, value := range values {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(i), Value: []byte(value)})
		}
	}
	client := connect(t, c)
	defer client.Close()
	check(t, client.ProduceSync(patiently(t), records...).FirstErr())
}

// wantCopies demands that each partition of a topic has so many copies on running
// nodes, and that each of those itself holds just these values.
func wantCopies(t *testing.T, c *nodetest.Cluster, topic string, copies int, values ...string) {
	t.Helper()
	syncAll(t, c)
	c.Await(func() error {
		for i := range placements(c.Running()[0], topic) {
			found := 0
			for _, n := range c.Running() {
				p := n.Cluster().Partition(placements(n, topic)[i])
				if p == nil {
					continue
				}
				found++
				var held []string
				for batch, err := range p.Scan(0) {
					if err != nil {
						return err
					}
					held = append(held, valuesOf(t, batch)...)
				}
				if !slices.Equal(held, values) {
					return fmt.Errorf("node %d holds %.20q of %s/%d; want %.20q", n.ID, held, topic, i, values)
				}
			}
			if found != copies {
				return fmt.Errorf("%s/%d has %d copies; want %d", topic, i, found, copies)
			}
		}
		return nil
	})
}

func valuesOf(t *testing.T, batch record.Batch) (values []string) {
	for r, err := range batch.Records() {
		check(t, err)
		values = append(values, string(r.Value))
	}
	return values
}

func voters(t *testing.T, n *nodetest.Node) (ids []int32) {
	for _, member := range n.Cluster().Status(t.Context()).Nodes {
		if member.Voter {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

func memberIDs(n *nodetest.Node) (ids []int32) {
	for _, member := range n.Cluster().View().Members() {
		ids = append(ids, member.ID)
	}
	return ids
}

func wantIDs(t *testing.T, what string, got []int32, want ...int32) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %v; want %v", what, got, want)
	}
}

// flipByte damages a file, counting from its end.
func flipByte(t *testing.T, disk vfs.FS, name string, fromEnd int) {
	t.Helper()
	data := must(vfs.ReadFile(disk, name))
	data[len(data)-fromEnd] ^= 0xff
	check(t, vfs.WriteAtomic(disk, name, data))
}

func awaitLog(c *nodetest.Cluster, words string) {
	c.Await(func() error {
		if !strings.Contains(c.Log(), words) {
			return fmt.Errorf("no node has logged %q", words)
		}
		return nil
	})
}

// startLater starts a node that is expected to wait for others.
func startLater(t *testing.T, n *nodetest.Node) (result <-chan error) {
	done, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		done <- n.TryStart(t.Context())
	}()
	t.Cleanup(func() { <-ended })
	return done
}
