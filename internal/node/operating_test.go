package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/storage/vfs"
)

func awaitProbe(c *nodetest.Cluster, n *nodetest.Node, path string, want int) {
	c.Await(func() error {
		resp, err := http.Get("http://" + n.Info().Listeners[node.HTTP] + path)
		if err != nil {
			return err
		}
		if _ = resp.Body.Close(); resp.StatusCode != want {
			return fmt.Errorf("%s of node %d answers %s", path, n.ID, resp.Status)
		}
		return nil
	})
}

func TestARollingRestartLeavesNoPartitionWithoutALeader(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	createTopic(t, c.Nodes[0], cluster.NewTopic{Name: "orders", Partitions: 3})
	// Without idempotence, a write that was cut off and sent again would show twice.
	client := connect(t, c, kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))
	var stop atomic.Bool
	var writing sync.WaitGroup
	var values []string
	writing.Go(func() {
		for !stop.Load() {
			values = append(values, fmt.Sprint(len(values)))
			var records []*kgo.Record
			for i := range int32(3) {
				records = append(records, &kgo.Record{Topic: "orders", Partition: i, Value: []byte(values[len(values)-1])})
			}
			if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	defer writing.Wait()
	defer stop.Store(true)

	for _, n := range c.Nodes {
		// By the time that its ports close, it leads nothing.
		own := n.Cluster()
		n.Stop()
		for i, p := range own.View().Topic(cluster.DefaultNamespace, "orders").Partitions {
			if in := own.Leader(p).InSync; in[0] == n.ID {
				t.Errorf("node %d was the last that it knew to lead partition %d", n.ID, i)
			}
		}
		n.Start()
		awaitProbe(c, n, "/ready", http.StatusOK)
	}
	stop.Store(true)
	writing.Wait()
	wantCopies(t, c, "orders", 3, values...)
}

func TestANodeThatIsCutOffIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	cutOff, other := c.Node(1), c.Node(2)
	c.Isolate(cutOff)
	awaitProbe(c, cutOff, "/ready", http.StatusServiceUnavailable)
	awaitProbe(c, cutOff, "/health", http.StatusOK)
	c.Await(func() error { return other.Cluster().Sync(t.Context()) })
	topic := createTopic(t, other, cluster.NewTopic{Name: "orders", Partitions: 1})

	// Its own copy says that there is no such topic, which it must not pass on.
	if err := cutOff.Cluster().DeleteTopic(t.Context(), topic); !errors.Is(err, cluster.ErrNoController) {
		t.Errorf("a change got %v", err)
	}
	// It falls too far behind for the log, and gets a snapshot while it runs.
	for range 100 {
		must(other.Cluster().RenewKey(t.Context(), cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: cluster.RootRule}, cluster.PrimaryKey))
	}
	c.Heal()
	awaitProbe(c, cutOff, "/ready", http.StatusOK)
	if cutOff.Cluster().View().TopicByID(topic.ID) == nil {
		t.Error("it is ready before it has caught up")
	}
	produce(t, c, "orders", "a")
	wantCopies(t, c, "orders", 3, "a")
	c.Await(func() error {
		_, key, _ := strings.Cut(other.Info().ConnectionString, "SharedAccessKey=")
		if !strings.Contains(string(must(vfs.ReadFile(cutOff.Disk, filepath.Join(nodetest.Dir, node.InfoFile)))), key[:40]) {
			return errors.New("node.json holds a key that was renewed")
		}
		return nil
	})
}

func TestEveryNodeTakesChangesAndShowsThemAtOnce(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 4)
	var wins atomic.Int32
	var ids sync.Map
	var asking sync.WaitGroup
	for _, n := range c.Nodes {
		asking.Go(func() {
			_, err := n.Cluster().CreateTopic(patiently(t), cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: "orders", Partitions: 8}, false)
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, cluster.ErrTopicExists) {
				t.Error(err)
			}
			for i, p := range placements(n, "orders") {
				if _, held := p.On(n.ID); held != (n.Cluster().Partition(p) != nil) {
					t.Errorf("node %d has not opened partition %d", n.ID, i)
				}
			}
			if id, repeated := ids.LoadOrStore(must(n.Cluster().NewProducerID(patiently(t))), n.ID); repeated {
				t.Errorf("nodes %d and %d gave one producer id", id, n.ID)
			}
		})
	}
	if asking.Wait(); wins.Load() != 1 {
		t.Errorf("the topic was created %d times", wins.Load())
	}
}

func TestMinInSyncReplicasAboveTheMajorityRefusesWrites(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	n := c.Node(1)
	topic := createTopic(t, n, cluster.NewTopic{
		Name: "orders", Assignment: cluster.Assignment{{1, 2, 3}}, Settings: cluster.SetAll(map[string]string{"min.insync.replicas": "3"}),
	})
	c.Settle()
	produce(t, c, "orders", "a")
	c.Node(3).Stop()
	c.Settle()
	client := connect(t, c, kgo.RecordRetries(1), kgo.DisableIdempotentWrite())
	if err := client.ProduceSync(patiently(t), &kgo.Record{Topic: "orders", Value: []byte("refused")}).FirstErr(); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Errorf("with two of three in sync: %v", err)
	}
	must(n.Cluster().AlterTopic(t.Context(), topic, cluster.SetAll(map[string]string{"min.insync.replicas": "2"}), false, false))
	produce(t, c, "orders", "b")
	wantCopies(t, c, "orders", 2, "a", "b")
}

func TestDecommissionMovesEverythingOffAndThenRemovesTheNode(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 5, func(i int, config *node.Config) { config.Rack = string(rune('a' + i%3)) })
	leader, dead, witness := c.Node(1), c.Node(2), c.Node(3)
	createTopic(t, leader, cluster.NewTopic{Name: "orders", Partitions: 5})
	createTopic(t, leader, cluster.NewTopic{Name: "only", Assignment: cluster.Assignment{{1}}})
	produce(t, c, "orders", "a")
	produce(t, c, "only", "a")

	dead.Kill()
	for _, id := range []int32{2, 1} {
		c.Await(func() error {
			return witness.Cluster().Decommission(patiently(t), cluster.Decommission{Node: id}, false)
		})
	}
	select {
	case <-leader.Cluster().Removed():
	case <-patiently(t).Done():
		t.Fatalf("it is still there: %+v", witness.Cluster().Status(t.Context()))
	}
	leader.Stop()
	c.Settle()
	wantIDs(t, "members", memberIDs(witness), 3, 4, 5)
	wantIDs(t, "voters", voters(t, witness), 3, 4, 5)
	wantCopies(t, c, "orders", 3, "a")
	wantCopies(t, c, "only", 1, "a")
	if err := dead.TryStart(t.Context()); !errors.Is(err, cluster.ErrRemoved) {
		t.Errorf("the node that was down starts with %v", err)
	}

	wantRefusal(t, witness.Cluster().Decommission(t.Context(), cluster.Decommission{Node: 5}, false), "two nodes cannot go on")
	check(t, witness.Cluster().Decommission(t.Context(), cluster.Decommission{Node: 5, Force: true}, false))
	<-c.Node(5).Cluster().Removed()
	c.Node(5).Stop()
	c.Settle()
	wantCopies(t, c, "orders", 2, "a")
}

func TestTheReplicationFactorRisesAndFalls(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 4)
	n := c.Node(4)
	topic := createTopic(t, n, cluster.NewTopic{Name: "orders", Partitions: 4, Factor: 1})
	var values []string
	for _, step := range []struct{ factor, copies int }{{4, 4}, {2, 2}, {0, 3}, {1, 1}} {
		must(n.Cluster().SetFactor(patiently(t), topic, int16(step.factor), false))
		values = append(values, fmt.Sprint(step.factor))
		produce(t, c, "orders", values[len(values)-1])
		c.Settle()
		wantCopies(t, c, "orders", step.copies, values...)
	}
	if _, err := n.Cluster().SetFactor(t.Context(), topic, 5, false); !errors.Is(err, cluster.ErrInvalidReplicationFactor) {
		t.Errorf("five copies on four nodes: %v", err)
	}
}
