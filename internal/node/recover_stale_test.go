package node_test

import (
	"fmt"
	"slices"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
)

// withStaleThird returns a cluster whose node 3 hears no more of the metadata, and
// goes on following node 2 in the one partition of "orders".
func withStaleThird(t *testing.T) (*nodetest.Cluster, *cluster.Topic) {
	c := nodetest.Start(t, 3)
	topic := createTopic(t, c.Node(1), cluster.NewTopic{Name: "orders", Assignment: cluster.Assignment{{2, 3}}})
	c.Settle()
	produce(t, c, "orders", "a")
	wantCopies(t, c, "orders", 2, "a")
	c.Cut(c.Node(1), c.Node(3))
	return c, topic
}

// loseFirstTwo takes node 2 first, or it would be elected and bring node 3 up to date.
func loseFirstTwo(c *nodetest.Cluster) {
	c.Node(2).Kill()
	c.Node(1).Kill()
}

func TestRecoveryOverrulesPlansThatTheSurvivingMetadataHasMissed(t *testing.T) {
	t.Parallel()
	c, topic := withStaleThird(t)
	first, survivor := c.Node(1), c.Node(3)
	for _, nodes := range [][]int32{{2, 3, 1}, {2, 3}} {
		check(t, first.Cluster().Reassign(patiently(t), []cluster.Reassignment{{PartitionRef: cluster.PartitionRef{Topic: topic.ID}, Nodes: nodes}})[0])
		c.Await(func() error {
			if p := placements(first, "orders")[0]; p.Moving() {
				return fmt.Errorf("it still moves: %+v", p)
			}
			return nil
		})
	}
	loseFirstTwo(c)
	if version := placements(survivor, "orders")[0].Version; version != 1 {
		t.Fatalf("the survivor has heard of version %d", version)
	}

	recoverFrom(t, c, survivor, cluster.Recovery{Lost: []int32{1, 2}})
	c.Settle()
	c.Add()
	c.Settle()
	produce(t, c, "orders", "b")
	wantCopies(t, c, "orders", 2, "a", "b")
}

func TestRecoveryPassesOverNoSurvivorAndLeavesEachOneUsable(t *testing.T) {
	t.Parallel()
	c, _ := withStaleThird(t)
	stale, newcomer := c.Node(3), c.Make()
	newcomer.Config.Join = []string{c.Node(1).Address}
	newcomer.Start()
	createTopic(t, newcomer, cluster.NewTopic{Name: "late", Assignment: cluster.Assignment{{4}}})
	loseFirstTwo(c)
	c.Await(func() error {
		for _, n := range c.Running() {
			up := func(id int32) bool { return n.Cluster().Network().Peer(id).Up }
			if up(1) || up(2) || !up(3) || !up(4) {
				return fmt.Errorf("node %d does not see who is left", n.ID)
			}
		}
		return nil
	})
	if slices.Contains(memberIDs(stale), 4) {
		t.Fatal("node 3 has heard of node 4")
	}
	_, err := stale.Cluster().Recover(patiently(t), cluster.Recovery{Lost: []int32{1, 2}, DryRun: true})
	wantRefusal(t, err, "run the command on node 4")

	wantOutcomes(t, recoverFrom(t, c, newcomer, cluster.Recovery{Lost: []int32{1, 2}}), map[string]string{"late": "untouched"})
	// A copy that is older than its node's new metadata would count as lost.
	topic := createTopic(t, newcomer, cluster.NewTopic{Name: "next", Assignment: cluster.Assignment{{3}}})
	if member, _ := newcomer.Cluster().View().Member(3); member.Metadata.Serial() > topic.Partitions[0].Replicas[0].Serial() {
		t.Fatal("node 3 has renewed its metadata only after the recovery returned")
	}
	c.Settle()
	produce(t, c, "next", "a")
	wantCopies(t, c, "orders", 2, "a")
}
