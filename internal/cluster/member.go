package cluster

import (
	"fmt"
	"slices"
)

// Node is a member of the cluster.
type Node struct {
	ID   int32  `json:"id"`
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

// Members returns the nodes in order of id, whether they are up or not.
func (h *header) Members() []Node { return h.Nodes }

// Member returns the node with that id.
func (h *header) Member(id int32) (Node, bool) {
	if i := h.indexOf(id); i >= 0 {
		return h.Nodes[i], true
	}
	return Node{}, false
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

// describeNode records where a node is and how it is reached.
type describeNode struct{ Node }

func (d *describeNode) plan(v *View) (edit, error) {
	i := v.indexOf(d.ID)
	if i < 0 {
		return edit{}, fmt.Errorf("there is no node %d", d.ID)
	}
	e := edit{header: v.header}
	e.header.Nodes = slices.Clone(v.Nodes)
	e.header.Nodes[i] = d.Node
	return e, nil
}
