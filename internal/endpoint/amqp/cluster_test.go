package amqp_test

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// startThree returns a client of the first partition's leader, and then one of each other node.
func startThree(t *testing.T) (*nodetest.Cluster, *nodetest.Node, []client) {
	nodes := nodetest.Start(t, 3, func(_ int, c *node.Config) {
		c.Dev, c.Hubs = false, []node.Hub{{Name: "orders", Partitions: 2, ConsumerGroups: []string{"billing"}}}
	})
	metadata := nodes.Nodes[0].Cluster()
	leader := nodes.Node(metadata.Leader(metadata.View().Topic(cluster.DefaultNamespace, "orders").Partitions[0]).Node)
	clients := []client{reach(t, leader.Node).root()}
	for _, n := range nodes.Nodes {
		if n != leader {
			clients = append(clients, reach(t, n.Node).root())
		}
	}
	return nodes, leader, clients
}

func TestOwnerLevelsHoldAcrossNodes(t *testing.T) {
	t.Parallel()
	nodes, _, c := startThree(t)
	checkOwnerLevels(c[0], c[1], c[2])

	// An owner whose node is lost frees the partition.
	must(c[1].receiver(reader, owner(9)))
	nodes.Node(c[1].Info().NodeID).Kill()
	nodes.Await(func() error {
		_, err := c[2].receiver(reader, nil)
		return err
	})
}

// SDKs give up on a missing partition, which another node may just have added.
func TestNodeThatMayBeBehindDeniesNoPartition(t *testing.T) {
	t.Parallel()
	nodes, leader, c := startThree(t)
	_, err := c[0].sender("orders/Partitions/2", nil)
	c[0].refused(err, "com.microsoft:argument-out-of-range")
	nodes.Isolate(leader)
	_, err = c[0].sender("orders/Partitions/2", nil)
	c[0].refused(err, "com.microsoft:timeout")
}

func TestLinksOutliveTheirLeader(t *testing.T) {
	for name, lose := range map[string]func(*nodetest.Cluster, *nodetest.Node){
		"stopped": func(_ *nodetest.Cluster, n *nodetest.Node) { n.Stop() },
		"killed":  func(_ *nodetest.Cluster, n *nodetest.Node) { n.Kill() },
		"cut off": (*nodetest.Cluster).Isolate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, leader, c := startThree(t)
			sender, _, err := c[1].idempotent(nil)
			c[1].check(err)
			receiver := must(c[2].receiver(reader, owner(5)))
			retries := 0
			for i := range int32(20) {
				if i == 10 {
					lose(nodes, leader)
				}
				for err := sender.Send(c[1].ctx, numbered(i, fmt.Sprint(i)), nil); err != nil; err = sender.Send(c[1].ctx, numbered(i, fmt.Sprint(i)), nil) {
					c[1].refused(err, "com.microsoft:timeout")
					retries++
				}
				c[2].expect(receiver, fmt.Sprint(i))
			}
			t.Logf("the change cost %d retries", retries)

			// The new leader learns of the owner, and of no other order than the old one's.
			var lower *amqp.Receiver
			if lower, err = c[1].receiver(reader, owner(4)); err == nil {
				for ; err == nil; err = c[1].endOf(lower) {
				}
			}
			c[1].refused(err, stolen)
			must(c[1].receiver(reader, owner(5)))
			c[2].refused(c[2].endOf(receiver), stolen)
		})
	}
}
