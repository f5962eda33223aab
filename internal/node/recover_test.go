package node_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
)

func recoverFrom(t *testing.T, c *nodetest.Cluster, n *nodetest.Node, r cluster.Recovery) (result cluster.Recovered) {
	t.Helper()
	// The survivors take a moment to see that the others are down.
	c.Await(func() (err error) {
		result, err = n.Cluster().Recover(patiently(t), r)
		return err
	})
	return result
}

// outcomeOf tells what became of a topic's one partition.
func outcomeOf(r cluster.Recovered, topic string) string {
	i := slices.IndexFunc(r.Partitions, func(p cluster.RecoveredPartition) bool { return p.Topic == topic })
	if i < 0 {
		return "untouched"
	}
	return fmt.Sprintf("from %d up to %d, complete: %v", r.Partitions[i].From, r.Partitions[i].End, r.Partitions[i].Complete)
}

func wantOutcomes(t *testing.T, r cluster.Recovered, want map[string]string) {
	t.Helper()
	for topic, outcome := range want {
		if got := outcomeOf(r, topic); got != outcome {
			t.Errorf("%s: %s; want %s", topic, got, outcome)
		}
	}
}

func TestRecoveryGoesOnFromTheMostCompleteSurvivors(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 5)
	behind, ahead := c.Node(1), c.Node(2)
	for name, nodes := range map[string][]int32{"wide": {3, 4, 5, 1, 2}, "safe": {1, 2, 3}, "pair": {3, 2}, "gone": {3, 4, 5}} {
		createTopic(t, ahead, cluster.NewTopic{Name: name, Assignment: cluster.Assignment{nodes}})
		c.Settle()
		produce(t, c, name, "a")
	}
	wantCopies(t, c, "wide", 5, "a")
	wantCopies(t, c, "pair", 2, "a")
	behind.Stop()
	produce(t, c, "wide", "b")
	wantCopies(t, c, "wide", 4, "a", "b")
	createTopic(t, ahead, cluster.NewTopic{Name: "late", Assignment: cluster.Assignment{{2}}})
	usedID := must(c.Node(5).Cluster().NewProducerID(t.Context()))

	_, err := ahead.Cluster().Recover(t.Context(), cluster.Recovery{Lost: []int32{1, 3}})
	wantRefusal(t, err, "node 3 is up")
	c.Isolate(behind)
	lost := c.Nodes[2:]
	for _, n := range lost {
		n.Kill()
	}
	behind.Start()
	c.Heal()

	plan := recoverFrom(t, c, behind, cluster.Recovery{Lost: []int32{3, 4, 5}, DryRun: true})
	if len(memberIDs(ahead)) != 5 || ahead.Cluster().Controller() != cluster.NoNode {
		t.Fatal("the dry run changed the cluster")
	}
	done := recoverFrom(t, c, behind, cluster.Recovery{Lost: []int32{3, 4, 5}})
	for _, r := range []cluster.Recovered{plan, done} {
		wantIDs(t, "the metadata's source", []int32{r.MetadataFrom}, 2)
		wantOutcomes(t, r, map[string]string{
			"wide": "from 2 up to 2, complete: false", "pair": "from 2 up to 1, complete: true",
			"gone": "from -1 up to 0, complete: false", "safe": "untouched", "late": "untouched",
		})
	}
	c.Settle()
	wantIDs(t, "members", memberIDs(behind), 1, 2)
	if id := must(behind.Cluster().NewProducerID(patiently(t))); id < usedID+1_000_000 {
		t.Errorf("producer id %d is near %d, and the lost nodes may have given it out", id, usedID)
	}

	// The lost nodes were a majority, and must not become one again.
	for i, err := range c.StartAll(lost...) {
		if !errors.Is(err, cluster.ErrRemoved) {
			t.Errorf("lost node %d starts with %v", lost[i].ID, err)
		}
	}
	for _, n := range lost {
		n.Wipe()
		n.Start()
	}
	c.Settle()
	wantIDs(t, "members", memberIDs(behind), 1, 2, 6, 7, 8)
	for name, before := range map[string][]string{"wide": {"a", "b"}, "safe": {"a"}, "pair": {"a"}, "gone": nil} {
		produce(t, c, name, "c")
		wantCopies(t, c, name, int(behind.Cluster().View().Topic(cluster.DefaultNamespace, name).RequestedFactor), append(before, "c")...)
	}
}

func TestLostNodesThatWereOnlyCutOffAreKeptOut(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	survivor := c.Node(3)
	createTopic(t, survivor, cluster.NewTopic{Name: "orders", Partitions: 3})
	produce(t, c, "orders", "a")
	wantCopies(t, c, "orders", 3, "a")
	c.Isolate(survivor)
	recoverFrom(t, c, survivor, cluster.Recovery{Lost: []int32{1, 2}})
	c.Await(func() error { return c.Node(1).Cluster().Sync(t.Context()) })
	createTopic(t, c.Node(1), cluster.NewTopic{Name: "rival", Partitions: 1})

	c.Heal()
	for _, n := range c.Nodes[:2] {
		c.Await(func() error {
			if err := n.Err(); !errors.Is(err, cluster.ErrRemoved) {
				return fmt.Errorf("node %d goes on", n.ID)
			}
			return nil
		})
		n.Stop()
	}
	c.Settle()
	produce(t, c, "orders", "b")
	wantCopies(t, c, "orders", 1, "a", "b")
	if survivor.Cluster().View().Topic(cluster.DefaultNamespace, "rival") != nil {
		t.Error("the survivor has followed the lost nodes")
	}
}

func TestOnlyRecoveryGivesUpTheCopiesOfAReplacedDisk(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	n := c.Node(2)
	for name, nodes := range map[string][]int32{"only": {2}, "pair": {2, 3}} {
		createTopic(t, n, cluster.NewTopic{Name: name, Assignment: cluster.Assignment{nodes}})
		produce(t, c, name, "a")
	}
	wantCopies(t, c, "pair", 2, "a")
	replaceDisk := func() {
		n.Stop()
		n.Wipe()
		n.Start()
		c.Await(func() error {
			if s := n.Cluster().Status(t.Context()); s.Leaderless != 2 || s.Nodes[1].Faulty != 2 || !s.Settled {
				return fmt.Errorf("%+v", s)
			}
			return nil
		})
	}
	old := n.Disk
	replaceDisk()

	// Until then, the old disk can bring them back.
	n.Stop()
	n.Disk = old
	n.Start()
	c.Settle()
	wantCopies(t, c, "only", 1, "a")

	replaceDisk()
	result := recoverFrom(t, c, n, cluster.Recovery{})
	if len(result.Partitions) != 2 || result.MetadataFrom != 0 {
		t.Errorf("%+v", result)
	}
	wantOutcomes(t, result, map[string]string{"only": "from -1 up to 0, complete: false", "pair": "from 3 up to 1, complete: true"})
	c.Settle()
	produce(t, c, "only", "b")
	wantCopies(t, c, "only", 1, "b")
	wantCopies(t, c, "pair", 2, "a")
}

func TestANodeThatNeverVotedRecoversWhileTheWipedOneWaits(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 2)
	voter, survivor := c.Node(1), c.Node(2)
	createTopic(t, survivor, cluster.NewTopic{Name: "orders", Partitions: 2, Factor: 2})
	produce(t, c, "orders", "a")
	voter.Kill()
	voter.Wipe()
	started := startLater(t, voter)
	awaitLog(c, "waiting for the cluster")

	recoverFrom(t, c, survivor, cluster.Recovery{Lost: []int32{1}})
	check(t, <-started)
	c.Settle()
	wantIDs(t, "members", memberIDs(survivor), 2, 3)
	wantCopies(t, c, "orders", 2, "a")
}
