package cluster

import (
	"fmt"
	"slices"
)

// Assignment lists, for each new partition, the nodes that hold its copies.
type Assignment [][]int32

// usualFactor tolerates the loss of one node.
const usualFactor = 3

// DefaultFactor is the number of copies for a topic that asks for none. Two
// copies tolerate no more failures than one, so it goes from 1 straight to 3.
func (h *header) DefaultFactor() int {
	if h.Staying() < usualFactor {
		return 1
	}
	return usualFactor
}

func (h *header) checkFactor(factor int) error {
	if factor < 1 || factor > h.Staying() {
		return fmt.Errorf("%w: it must be from 1 to the number of nodes, which is %d, not %d",
			ErrInvalidReplicationFactor, h.Staying(), factor)
	}
	return nil
}

// checkNodes demands distinct members for one partition. One that is being
// decommissioned may only keep what it holds.
func (h *header) checkNodes(nodes, holding []int32) error {
	if len(nodes) == 0 {
		return fmt.Errorf("%w: a partition has no replicas", ErrInvalidAssignment)
	}
	for i, id := range nodes {
		switch node, known := h.Member(id); {
		case !known:
			return fmt.Errorf("%w: there is no node %d; the cluster has %v", ErrInvalidAssignment, id, h.nodeIDs())
		case node.Leaving && !slices.Contains(holding, id):
			return fmt.Errorf("%w: node %d is being decommissioned", ErrInvalidAssignment, id)
		case slices.Contains(nodes[:i], id):
			return fmt.Errorf("%w: a partition has node %d twice", ErrInvalidAssignment, id)
		}
	}
	return nil
}

func checkPartitionCount(count int32) error {
	if count < 1 || count > MaxPartitionsPerTopic {
		return fmt.Errorf("%w: a topic has from 1 to %d, not %d", ErrInvalidPartitions, MaxPartitionsPerTopic, count)
	}
	return nil
}

// growth describes the partitions to add to a topic.
type growth struct {
	total  int32
	factor int
	// assignment, unless nil, places and pins them. Otherwise they go to the
	// nodes that are down only where the others are too few.
	assignment Assignment
	down       []int32
}

// addPartitions returns the edit that grows t, a copy that it may change.
func (v *View) addPartitions(t *Topic, g growth) (edit, error) {
	if err := checkPartitionCount(g.total); err != nil {
		return edit{}, err
	}
	added := int(g.total) - len(t.Partitions)
	if t.Namespace != internalNamespace && v.partitions+added > MaxPartitions {
		// How many it has would tell of other namespaces.
		return edit{}, fmt.Errorf("%w: the cluster can hold %d partitions, and has no room for %d more", ErrLimit, MaxPartitions, added)
	}
	assignment := g.assignment
	if assignment == nil {
		if err := v.checkFactor(g.factor); err != nil {
			return edit{}, err
		}
		assignment = newLayout(v, health{down: g.down}).spread(t, v.NextGroup, added, g.factor)
	}
	if len(assignment) != added {
		return edit{}, fmt.Errorf("%w: it lists %d partitions where %d are new", ErrInvalidAssignment, len(assignment), added)
	}
	e := edit{header: v.header, topics: []*Topic{t}}
	t.Partitions = slices.Grow(slices.Clip(t.Partitions), added)
	for _, nodes := range assignment {
		if err := v.checkNodes(nodes, nil); err != nil {
			return edit{}, err
		}
		if len(nodes) != g.factor {
			return edit{}, fmt.Errorf("%w: a partition has %d replicas and another has %d", ErrInvalidAssignment, len(nodes), g.factor)
		}
		p := e.header.newPlacement(nodes)
		p.Pinned = g.assignment != nil
		t.Partitions = append(t.Partitions, p)
	}
	return e, nil
}
