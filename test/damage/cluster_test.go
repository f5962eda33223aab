package damage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// wantSound waits until every copy on every node holds the whole history.
func (h *history) wantSound(t *testing.T, c *nodetest.Cluster) {
	t.Helper()
	c.Await(func() error {
		for _, n := range c.Nodes {
			for p := range h {
				if got, err := valuesIn(n, placement(n, p)); err != nil || !slices.Equal(got, h[p]) {
					return fmt.Errorf("node %d has %d of partition %d's %d events, and then %v", n.ID, len(got), p, len(h[p]), err) //nolint:errorlint // It may be nil.
				}
			}
		}
		return nil
	})
	h.wantAll(t, c)
}

func valuesIn(n *nodetest.Node, p cluster.Placement) (values []string, _ error) {
	local := n.Cluster().Partition(p)
	if local == nil {
		return nil, nil
	}
	for batch, err := range local.Scan(0) {
		if err != nil {
			return values, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return values, err
			}
			values = append(values, string(r.Value))
		}
	}
	return values, nil
}

// awaitSuccessors reads nothing, so the node must find the damage by itself.
func awaitSuccessors(c *nodetest.Cluster, n *nodetest.Node, harmed []cluster.Placement) {
	c.Await(func() error {
		view := n.Cluster().View()
		for _, now := range slices.Concat(view.Topic(cluster.DefaultNamespace, topic).Partitions, n.Cluster().Internal(cluster.GroupsTopic).Partitions) {
			id, _ := now.On(n.ID)
			if slices.ContainsFunc(harmed, func(old cluster.Placement) bool { return slices.Contains(old.Replicas, id) }) {
				return fmt.Errorf("node %d still has replica %d", n.ID, id)
			}
		}
		return nil
	})
	c.Settle()
}

// Each harm falls on another node than the last, so a repair that was none would lose events.
func TestAMinorityIsRepairedWithoutAnOperator(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := nodetest.Start(t, 3, eagerScrub)
		h := begin(t, c)
		order, harms := random.Perm(3), slices.Clone(Harms)
		random.Shuffle(len(harms), func(i, j int) { harms[i], harms[j] = harms[j], harms[i] })
		h.wantSound(t, c)

		n := c.Nodes[order[0]]
		c.Await(func() error { return n.Cluster().Partition(groupPlacement(c.Nodes[order[1]])).Sync(t.Context()) })
		harmed := []cluster.Placement{groupPlacement(n), placement(n, 0), placement(n, 1), placement(n, 2), placement(n, 3)}
		indexed := placement(n, 4)
		n.Stop()
		for i, p := range harmed {
			check(t, harms[i%len(harms)].Anywhere(n.Disk, firstFile(n, p, ".seg"), random))
		}
		check(t, harms[0].Anywhere(n.Disk, firstFile(n, indexed, ".idx"), random))
		n.Start()
		awaitSuccessors(c, n, harmed)

		n = c.Nodes[order[1]]
		harmed = []cluster.Placement{placement(n, 0)}
		file, end := crash(c, n, func() { h.produce(t, c, 2) })
		harmJournal(t, n.Disk, file, end, harms[1], random)
		n.Start()
		awaitSuccessors(c, n, harmed)

		// The checkpoint holds the metadata's snapshot, and those of the partitions.
		n = c.Nodes[order[2]]
		harmed = []cluster.Placement{placement(n, 0)}
		n.Stop()
		check(t, harms[2].Anywhere(n.Disk, inFolder("checkpoint"), random))
		check(t, harms[3].Anywhere(n.Disk, inFolder("journal", "checkpoint"), random))
		n.Start()
		h.produce(t, c, 1)
		awaitSuccessors(c, n, harmed)
		h.wantSound(t, c)

		for _, member := range n.Cluster().Status(t.Context()).Nodes {
			if member.Version != node.Version() || len(member.Damage) > 0 {
				t.Errorf("the status has %+v", member)
			}
		}
	})
}

// Nothing scrubs, so it is the making of a new copy that meets the damage in its source.
func TestDamageDoesNotSpreadToANewCopy(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := nodetest.Start(t, 3, noScrub)
		h := begin(t, c)
		h.wantSound(t, c)
		source := c.Node(placement(c.Nodes[0], 0).Replicas[0].Node())
		wiped, p := c.Node(placement(source, 0).Replicas[1].Node()), placement(source, 0)
		source.Stop()
		const epochOfFirstBatch = 28 + 15
		check(t, Flip.At(source.Disk, firstFile(source, p, ".seg"), epochOfFirstBatch, random))
		source.Start()
		c.Settle()
		wiped.Kill()
		wiped.Wipe()
		wiped.Start()
		awaitSuccessors(c, source, []cluster.Placement{p})
		h.wantSound(t, c)
	})
}
