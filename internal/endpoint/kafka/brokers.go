package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// virtualBroker is all that the clients of a single endpoint see. No node has its id.
const virtualBroker int32 = 0

// brokers are the nodes as one client can reach them.
type brokers []kmsg.MetadataResponseBroker

// brokerID is the id by which the client knows this node.
func (c *client) brokerID() int32 { return c.listener.shows(c.server.broker.NodeID()) }

// shows is the id under which a node appears to the listener's clients.
func (l *Listener) shows(node int32) int32 {
	if l.SingleEndpoint && node != cluster.NoNode {
		return virtualBroker
	}
	return node
}

// followHost keeps a client that came by a namespace's host on that host, whose name may be all that
// its firewall and its trust store allow. Nodes that share one host are told apart by their ports.
// For any others the name may lead to any node, so it is a single endpoint.
func (c *client) followHost() {
	state := c.transport.TLSState()
	if state == nil || c.server.broker.NamespaceAt(state.ServerName) == nil {
		return
	}
	l := &c.listener
	l.standsFor, l.Host = l.Host, cluster.PlainHost(state.ServerName)
	l.SingleEndpoint = l.SingleEndpoint || slices.ContainsFunc(c.server.broker.Nodes(), func(node cluster.Node) bool {
		at, ok := node.Listeners[l.Name]
		return ok && at.Host != l.standsFor
	})
}

// followAlias hides from a client of a pair's alias what differs between the two sides: the nodes, and
// their leader epochs, which a client would never let go back. Plain connections name it only at login.
func (c *client) followAlias(alias string) {
	if alias != "" {
		c.listener.Host, c.listener.SingleEndpoint, c.listener.alias = alias, true, true
	}
}

// showsEpoch is the leader epoch as the listener's clients see it.
func (l *Listener) showsEpoch(epoch record.Epoch) int32 {
	if l.alias {
		return int32(record.NoEpoch)
	}
	return int32(epoch)
}

// addressOf returns where the listener's clients reach another node, if they can.
func (l *Listener) addressOf(node cluster.Node) (at cluster.Endpoint, ok bool) {
	if at, ok = node.Listeners[l.Name]; at.Host == l.standsFor {
		at.Host = l.Host
	}
	return at, ok
}

// brokers lists the live nodes that have the listener by which the client came.
func (c *client) brokers() brokers {
	self := kmsg.MetadataResponseBroker{NodeID: c.brokerID(), Host: c.listener.Host, Port: int32(c.listener.Port)}
	if c.listener.SingleEndpoint {
		return brokers{self}
	}
	nodes := c.server.broker.LiveNodes()
	// Without a majority, this node may be the one that is cut off. A client forgets
	// the brokers that are not listed, and would have nobody else to ask.
	if members := c.server.broker.Nodes(); 2*len(nodes) <= len(members) {
		nodes = members
	}
	var all brokers
	for _, node := range nodes {
		if node.ID == self.NodeID {
			self.Rack = nullIfEmpty(node.Rack)
		} else if at, ok := c.listener.addressOf(node); ok {
			all = append(all, kmsg.MetadataResponseBroker{NodeID: node.ID, Host: at.Host, Port: at.Port, Rack: nullIfEmpty(node.Rack)})
		}
	}
	at, _ := all.search(self.NodeID)
	return slices.Insert(all, at, self)
}

func (b brokers) search(id int32) (int, bool) {
	return slices.BinarySearchFunc(b, id, func(b kmsg.MetadataResponseBroker, id int32) int { return int(b.NodeID - id) })
}

// find returns nil for a node that the client cannot reach.
func (b brokers) find(id int32) *kmsg.MetadataResponseBroker {
	if at, ok := b.search(id); ok {
		return &b[at]
	}
	return nil
}

// controller is the metadata's leader. Any node takes changes, so this one
// stands in while there is none that the client can reach.
func (c *client) controller(reachable brokers) int32 {
	if id := c.server.broker.Controller(); reachable.find(id) != nil {
		return id
	}
	return c.brokerID()
}

// leaderHints tells a client that asked the wrong node where to go, which saves
// it a round of Metadata (KIP-951). The zero value is ready for one reply.
type leaderHints struct {
	reachable, named brokers
}

// leader returns the tagged value that names a partition's leader, or nil.
func (h *leaderHints) leader(c *client, topic broker.TopicRef, index int32, err error) []byte {
	if err == nil || c.listener.SingleEndpoint || !errors.Is(err, replica.ErrNotLeader) && !errors.Is(err, peer.ErrStaleEpoch) {
		return nil
	}
	if h.reachable == nil {
		h.reachable = c.brokers()
	}
	leader := c.session.Leader(topic, index)
	at := h.reachable.find(leader.Node)
	if at == nil || leader.Epoch == record.NoEpoch {
		return nil
	}
	if i, ok := h.named.search(at.NodeID); !ok {
		h.named = slices.Insert(h.named, i, *at)
	}
	value := encoder{flexible: true}
	value.int32(leader.Node)
	value.int32(int32(leader.Epoch))
	value.endStruct()
	return value.buf
}

// endpoints returns the tagged value with the addresses of the leaders named, or nil.
func (h *leaderHints) endpoints() []byte {
	if len(h.named) == 0 {
		return nil
	}
	value := encoder{flexible: true}
	value.length(len(h.named))
	for _, b := range h.named {
		value.int32(b.NodeID)
		value.text(&b.Host)
		value.int32(b.Port)
		value.text(b.Rack)
		value.endStruct()
	}
	return value.buf
}
