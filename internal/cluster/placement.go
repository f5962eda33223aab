package cluster

import (
	"fmt"
	"slices"

	"caudal/internal/replica"
)

// Assignment lists, for each new partition, the nodes that hold its copies.
type Assignment [][]int32

// DefaultFactor is the number of copies for a topic that asks for none. Two
// copies tolerate no more failures than one, so it goes from 1 straight to 3.
func (h *header) DefaultFactor() int {
	if len(h.Nodes) < 3 {
		return 1
	}
	return 3
}

// spread deals partitions out to the nodes in turn.
func (h *header) spread(partitions int32, factor int) Assignment {
	assignment := make(Assignment, partitions)
	for i := range assignment {
		for j := range factor {
			turn := h.NextGroup + uint64(i+j)
			assignment[i] = append(assignment[i], h.Nodes[turn%uint64(len(h.Nodes))].ID)
		}
	}
	return assignment
}

// checkAssignment demands factor distinct, known nodes for each partition.
func (h *header) checkAssignment(assignment Assignment, factor int) error {
	for _, nodes := range assignment {
		if len(nodes) == 0 {
			return fmt.Errorf("%w: a partition has no replicas", ErrInvalidAssignment)
		}
		for i, node := range nodes {
			if h.indexOf(node) < 0 {
				return fmt.Errorf("%w: there is no node %d; the cluster has %v", ErrInvalidAssignment, node, h.nodeIDs())
			}
			if slices.Contains(nodes[:i], node) {
				return fmt.Errorf("%w: a partition has node %d twice", ErrInvalidAssignment, node)
			}
		}
		if len(nodes) != factor {
			return fmt.Errorf("%w: a partition has %d replicas and another has %d", ErrInvalidAssignment, len(nodes), factor)
		}
	}
	return nil
}

// place gives new ids to the assigned partitions and their copies.
func (h *header) place(assignment Assignment) []Placement {
	placements := make([]Placement, len(assignment))
	for i, nodes := range assignment {
		placements[i].Group = h.NextGroup
		h.NextGroup++
		for _, node := range nodes {
			placements[i].Replicas = append(placements[i].Replicas, Replica{replica.ID(h.NextReplica), node})
			h.NextReplica++
		}
	}
	return placements
}

func checkPartitionCount(count int32) error {
	if count < 1 || count > MaxPartitionsPerTopic {
		return fmt.Errorf("%w: a topic has from 1 to %d, not %d", ErrInvalidPartitions, MaxPartitionsPerTopic, count)
	}
	return nil
}

// addPartitions returns the edit that brings t, a copy that it may change, up
// to total partitions. Without an assignment, it chooses the nodes.
func (v *View) addPartitions(t *Topic, total int32, factor int, assignment Assignment) (edit, error) {
	if err := checkPartitionCount(total); err != nil {
		return edit{}, err
	}
	added := int(total) - len(t.Partitions)
	if v.partitions+added > MaxPartitions {
		return edit{}, fmt.Errorf("%w: the cluster has %d partitions and can hold %d, so it has no room for %d more",
			ErrLimit, v.partitions, MaxPartitions, added)
	}
	if assignment == nil {
		assignment = v.spread(int32(added), factor)
	}
	if len(assignment) != added {
		return edit{}, fmt.Errorf("%w: it lists %d partitions where %d are new", ErrInvalidAssignment, len(assignment), added)
	}
	if err := v.checkAssignment(assignment, factor); err != nil {
		return edit{}, err
	}
	e := edit{header: v.header, topic: t}
	t.Partitions = slices.Concat(t.Partitions, e.header.place(assignment))
	return e, nil
}
