package cluster

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/replica"
)

// admit lets in a node that has no usable metadata: a new one, or a member that
// has lost its data and keeps only its id.
type admit struct {
	Description
	Admission ID `json:"admission"`
	// Node is the member that it knows it was. Otherwise its address tells.
	Node int32 `json:"node,omitempty"`
}

// former returns the member that asks again, or 0.
func (a *admit) former(v *View) int32 {
	if v.indexOf(a.Node) >= 0 {
		return a.Node
	}
	if i := slices.IndexFunc(v.Nodes, func(n Node) bool { return n.Address == a.Address }); i >= 0 {
		return v.Nodes[i].ID
	}
	return 0
}

func (a *admit) plan(v *View) (edit, error) {
	e, node, err := v.editNode(a.former(v))
	switch {
	case a.Node != 0 && v.indexOf(a.Node) < 0:
		return edit{}, ErrRemoved
	case err == nil && node.Admission == a.Admission:
		return e, nil
	case err == nil:
	case len(v.Nodes) >= MaxNodes || v.NextNode > LastNodeID:
		return edit{}, fmt.Errorf("%w: a cluster can have %d nodes at a time, and %d in its life", ErrLimit, MaxNodes, LastNodeID)
	default:
		e.header = v.header
		e.header.Nodes = append(slices.Clip(v.Nodes), Node{ID: v.NextNode})
		e.header.NextNode++
		node = &e.header.Nodes[len(v.Nodes)]
		e.node = node
	}
	node.Description, node.Admission = a.Description, a.Admission
	e.header.renewMetadata(node)
	return e, nil
}

func (h *header) renewMetadata(node *Node) {
	node.Metadata = h.newReplica(node.ID)
	h.Quorum.Version++
}

// renewMetadata gives a running node a new copy of the metadata. It is harmless to repeat.
type renewMetadata struct {
	Node int32 `json:"node"`
}

func (r *renewMetadata) plan(v *View) (edit, error) {
	e, node, err := v.editNode(r.Node)
	if err == nil {
		e.header.renewMetadata(node)
	}
	return e, err
}

// describeNode records where a node is and how it is reached.
type describeNode struct {
	Node int32 `json:"node"`
	Description
}

func (d *describeNode) plan(v *View) (edit, error) {
	e, node, err := v.editNode(d.Node)
	if err == nil {
		node.Description = d.Description
	}
	return e, err
}

// Decommission describes the removal of a node.
type Decommission struct {
	Node int32 `json:"node"`
	// Force accepts that fewer than three nodes remain.
	Force bool `json:"force,omitempty"`
	// Cancel keeps the node after all.
	Cancel bool `json:"cancel,omitempty"`
}

// Decommission starts to move everything off a node. The controller removes the
// node once it holds nothing.
func (c *Cluster) Decommission(ctx context.Context, d Decommission, dryRun bool) error {
	_, err := c.change(ctx, command{Decommission: &d}, dryRun)
	return err
}

func (d *Decommission) plan(v *View) (edit, error) {
	e, node, err := v.editNode(d.Node)
	if err != nil || node.Leaving != d.Cancel {
		return e, err
	}
	if node.Leaving = !d.Cancel; d.Cancel {
		return e, nil
	}
	remaining := e.header.Staying()
	if remaining == 0 {
		return edit{}, fmt.Errorf("%w: node %d is the last one", ErrNodeNeeded, d.Node)
	}
	for t := range v.topics.all() {
		if int(t.RequestedFactor) > remaining {
			return edit{}, fmt.Errorf("%w: the topic %s has replication factor %d, and %d nodes would remain; add a node or lower the factor first",
				ErrNodeNeeded, t.Name, t.RequestedFactor, remaining)
		}
	}
	if remaining == usualFactor-1 && !d.Force {
		return edit{}, fmt.Errorf("%w: two nodes cannot go on when one fails; add a node first, or force it", ErrNodeNeeded)
	}
	return e, nil
}

// removeNode ends a decommission.
type removeNode struct {
	Node int32 `json:"node"`
}

func (r *removeNode) plan(v *View) (edit, error) {
	e, node, err := v.editNode(r.Node)
	if err != nil {
		return edit{}, err
	}
	if !node.Leaving || v.needs(r.Node) {
		return edit{}, fmt.Errorf("%w: node %d still has work", ErrNodeNeeded, r.Node)
	}
	e.header.Nodes, e.node = slices.Delete(e.header.Nodes, v.indexOf(r.Node), v.indexOf(r.Node)+1), nil
	e.header.Quorum.Version++
	return e, nil
}

// needs reports whether a node votes on the metadata or holds any partition.
func (v *View) needs(node int32) bool {
	if v.loads[node].replicas > 0 || slices.Contains(v.Quorum.Voters, node) {
		return true
	}
	for _, p := range v.placements() {
		if slices.ContainsFunc(p.Leaving, func(id replica.ID) bool { return id.Node() == node }) {
			return true
		}
	}
	return false
}
