package cluster

import (
	"fmt"
	"maps"
	"slices"

	"caudal/internal/replica"
)

// MaxNodes bounds the members. Each keeps connections to all the others.
const MaxNodes = 128

// LastNodeID is the highest that a replica's id has room for.
const LastNodeID = 1<<16 - 1

// Node is a member of the cluster. Its id is never given to another.
type Node struct {
	ID int32 `json:"id"`
	Description
	// Metadata is the node's copy of the metadata. A node that may have lost data
	// gets a new one, and from then on creates no replica with an older id: the
	// replica might have existed, and would have forgotten its votes.
	Metadata replica.ID `json:"metadata"`
	// Leaving is set while the node is being decommissioned.
	Leaving bool `json:"leaving,omitempty"`
	// Admission names the request that last admitted it, so that a repeat changes nothing.
	Admission ID `json:"admission,omitzero"`
}

// Description is what a node says of itself at every start.
type Description struct {
	Rack string `json:"rack,omitempty"`
	// Address is where other nodes reach it, or empty if its cluster port is closed.
	Address string `json:"address,omitempty"`
	// Listeners are where clients reach it, by the listener's name.
	Listeners map[string]Endpoint `json:"listeners,omitempty"`
}

// Endpoint is the advertised address of a listener.
type Endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

func (d Description) equal(other Description) bool {
	return d.Rack == other.Rack && d.Address == other.Address && maps.Equal(d.Listeners, other.Listeners)
}

// Members returns the nodes in order of id, whether they are up or not.
func (h *header) Members() []Node { return h.Nodes }

// Member returns the node with that id.
func (h *header) Member(id int32) (Node, bool) {
	if i := h.indexOf(id); i >= 0 {
		return h.Nodes[i], true
	}
	return Node{}, false
}

// Staying counts the members that are not being decommissioned.
func (h *header) Staying() (n int) {
	for _, node := range h.Nodes {
		if !node.Leaving {
			n++
		}
	}
	return n
}

func (h *header) indexOf(id int32) int {
	return slices.IndexFunc(h.Nodes, func(n Node) bool { return n.ID == id })
}

func (h *header) nodeIDs() []int32 {
	ids := make([]int32, len(h.Nodes))
	for i, n := range h.Nodes {
		ids[i] = n.ID
	}
	return ids
}

// removed lists the nodes that were members once.
func (h *header) removed() (ids []int32) {
	for id := int32(1); id < h.NextNode; id++ {
		if h.indexOf(id) < 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

func (h *header) addresses() map[int32]string {
	addresses := make(map[int32]string, len(h.Nodes))
	for _, n := range h.Nodes {
		addresses[n.ID] = n.Address
	}
	return addresses
}

// editNode returns an edit, and in it the member for the caller to change.
func (v *View) editNode(id int32) (edit, *Node, error) {
	i := v.indexOf(id)
	if i < 0 {
		return edit{}, nil, fmt.Errorf("%w: %d; the cluster has %v", ErrUnknownNode, id, v.nodeIDs())
	}
	e := edit{header: v.header}
	e.header.Nodes = slices.Clone(v.Nodes)
	e.node = &e.header.Nodes[i]
	return e, e.node, nil
}
