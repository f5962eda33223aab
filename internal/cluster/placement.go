package cluster

import (
	"slices"

	"caudal/internal/replica"
)

// Placement says where a partition lives, or is on its way to. Its slices are
// shared between views, so a change replaces them.
type Placement struct {
	Group uint64 `json:"group"` // its Raft group
	// Version rises whenever the group has to change its members.
	Version uint64 `json:"version"`
	// Replicas are the wanted copies. The first is the preferred leader.
	Replicas []replica.ID `json:"replicas"`
	// Pinned keeps the controller from moving what a person has placed.
	Pinned bool `json:"pinned,omitempty"`

	// The rest is set only until the group has reached Version.

	// Before are the nodes that had the partition when the move began.
	Before []int32 `json:"before,omitempty"`
	// Leaving copies stay open, since the group may need them until they are replaced.
	Leaving []replica.ID `json:"leaving,omitempty"`
	// Founders are the Replicas of version 1, which may not have started the group yet.
	Founders []replica.ID `json:"founders,omitempty"`
	// Sole is the survivor from which a group without a majority starts again.
	Sole replica.ID `json:"sole,omitempty"`
}

// On returns the id of the copy that a node holds, if it holds one. A node holds
// one at a time, so the successor of a leaving copy waits for it to go.
func (p Placement) On(node int32) (replica.ID, bool) {
	if id, ok := idOn(p.Leaving, node); ok {
		return id, true
	}
	return idOn(p.Replicas, node)
}

// Nodes lists the nodes that hold a copy: the preferred leader first, and those
// that a move will free last.
func (p Placement) Nodes() []int32 {
	return append(p.Wanted(), without(nodesOf(p.Leaving), p.Wanted())...)
}

// Wanted lists the nodes that will hold a copy once any move has ended.
func (p Placement) Wanted() []int32 { return nodesOf(p.Replicas) }

// Moving reports whether copies are being added, removed or replaced.
func (p Placement) Moving() bool { return p.Before != nil }

// Adding lists the nodes to which the present move brings the partition.
func (p Placement) Adding() []int32 {
	if !p.Moving() {
		return nil
	}
	return without(p.Wanted(), p.Before)
}

// Removing lists the nodes from which the present move takes the partition.
func (p Placement) Removing() []int32 { return without(nodesOf(p.Leaving), p.Wanted()) }

// voters are the Replicas that do not wait for a leaving copy on their node.
func (p Placement) voters() []replica.ID {
	if len(p.Leaving) == 0 {
		return p.Replicas
	}
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id replica.ID) bool {
		_, waits := idOn(p.Leaving, id.Node())
		return waits
	})
}

func (p Placement) founders() []replica.ID {
	if p.Version == 1 {
		return p.Replicas
	}
	return p.Founders
}

// sameWork reports whether a node's copy needs to hear of the change from p to q.
func (p Placement) sameWork(q Placement) bool {
	return p.Group == q.Group && p.Version == q.Version && slices.Equal(p.Replicas, q.Replicas) && len(p.Leaving) == len(q.Leaving)
}

// revised returns the next version of p, which has other copies.
func (p Placement) revised(replicas, leaving []replica.ID) Placement {
	if !p.Moving() {
		p.Before = p.Wanted()
	}
	// A later version must not force the group a second time.
	p.Founders, p.Sole = p.founders(), 0
	p.Replicas, p.Leaving = replicas, append([]replica.ID(nil), leaving...)
	p.Version++
	return p
}

// settled returns p after its group has reached its version.
func (p Placement) settled() Placement {
	next := Placement{Group: p.Group, Version: p.Version, Replicas: p.Replicas, Pinned: p.Pinned}
	if len(p.voters()) < len(p.Replicas) {
		next.Version, next.Before = p.Version+1, p.Before
	}
	return next
}

// reassign returns p on its way to these nodes. A node keeps the copy that it has.
func (h *header) reassign(p Placement, nodes []int32) Placement {
	replicas := make([]replica.ID, len(nodes))
	for i, node := range nodes {
		var has bool
		if replicas[i], has = idOn(slices.Concat(p.Replicas, p.Leaving), node); !has {
			replicas[i] = h.newReplica(node)
		}
	}
	if len(replicas) == len(p.Replicas) && len(without(replicas, p.Replicas)) == 0 {
		p.Replicas = replicas
		return p
	}
	return p.revised(replicas, without(slices.Concat(p.Leaving, p.voters()), replicas))
}

// newPlacement starts an empty partition on these nodes.
func (h *header) newPlacement(nodes []int32) Placement {
	p := Placement{Group: h.NextGroup, Version: 1, Replicas: make([]replica.ID, len(nodes))}
	h.NextGroup++
	for i, node := range nodes {
		p.Replicas[i] = h.newReplica(node)
	}
	return p
}

func (h *header) newReplica(node int32) replica.ID {
	h.NextSerial++
	return replica.NewID(node, h.NextSerial-1)
}

func idOn(ids []replica.ID, node int32) (replica.ID, bool) {
	for _, id := range ids {
		if id.Node() == node {
			return id, true
		}
	}
	return 0, false
}

func nodesOf(ids []replica.ID) []int32 {
	nodes := make([]int32, len(ids))
	for i, id := range ids {
		nodes[i] = id.Node()
	}
	return nodes
}

// without returns a new slice of the items that are not unwanted, or nil.
func without[T comparable](items, unwanted []T) (kept []T) {
	for _, item := range items {
		if !slices.Contains(unwanted, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// replaced returns a copy of items with one of them exchanged.
func replaced[T comparable](items []T, old, successor T) []T {
	items = slices.Clone(items)
	if i := slices.Index(items, old); i >= 0 {
		items[i] = successor
	}
	return items
}
