package replica

import (
	"encoding/binary"
	"maps"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/memory"
)

// Network carries frames to other nodes. It loses frames only with a
// connection, and calls PeerUp when it has a new one. Neither method blocks.
type Network interface {
	// Send takes over a frame from memory.Get, which the other side gives to Receive.
	Send(node int32, frame []byte)
	// Backlog is how many bytes wait for a node.
	Backlog(node int32) int
}

// A frame is a run of Raft messages, each after its length. These kinds are Caudal's own.
const (
	// msgAsk comes from a replica that knows no leader. One without a vote names a committed entry, by Commit and LogTerm.
	msgAsk raftpb.MessageType = iota + 100
	// msgStillLeading comes from a follower that may have missed its leader's resignation.
	msgStillLeading
	// msgAbsent says that its sender is not open.
	msgAbsent
	// msgPull asks for the batches of the image at Index, with LogTerm rewrites, from offset Commit on.
	// msgChunk has them in Context.
	msgPull
	msgChunk
	// Between nodes, msgSpace has Reject set while the sender's disk is nearly full.
	msgSpace
	// Context has leaderships: some, or all of the sender's. msgHello has all, and wants the same back.
	msgAnnounce
	msgAnnounceAll
	msgHello
)

const (
	lengthBytes = 4
	frameBytes  = 16 << 10
	// Past sendLimit, entries for a node are dropped, and Raft finds out what to send again.
	sendLimit = 64 << 20
	// Old entries leave room for new ones.
	feedLimit = 8 << 20
)

// peer is another node.
type peer struct {
	node              int32
	up, draining, low bool
	// frame collects the messages of this turn.
	frame []byte
	// urgent and paced followers wait for old entries.
	urgent, paced []laggard
}

// Connect gives the host its network. It comes before PeerUp.
func (h *Host) Connect(network Network) { h.post(func() { h.network = network }) }

// PeerUp says that a node hears this one, and that earlier frames may have been lost.
func (h *Host) PeerUp(node int32) {
	h.post(func() {
		p := h.peer(node)
		p.up = true
		h.announceAll(p, msgHello)
		h.reconsider(node)
	})
}

// PeerDown says that a node has failed, is cut off, or has restarted.
func (h *Host) PeerDown(node int32) {
	h.post(func() {
		if p := h.peer(node); p.up {
			p.up = false
			h.directory.depose(node, nil)
			h.reconsider(node)
		}
	})
}

// PeerDraining says whether a node is about to stop, so that it should lead nothing.
func (h *Host) PeerDraining(node int32, draining bool) {
	h.post(func() { h.peer(node).draining = draining })
}

func (h *Host) peer(node int32) *peer {
	if h.peers[node] == nil {
		h.peers[node] = &peer{node: node}
		h.peerList = slices.SortedFunc(maps.Values(h.peers), func(a, b *peer) int { return int(a.node - b.node) })
	}
	return h.peers[node]
}

// isUp reports whether a replica is on another node that is up.
func (h *Host) isUp(id ID) bool {
	p := h.peers[id.Node()]
	return p != nil && p.up
}

// reconsider wakes the groups that depend on a node.
func (h *Host) reconsider(node int32) {
	onNode := func(id ID) bool { return id.Node() == node }
	h.each(func(r *Replica) {
		switch leader := ID(r.node.BasicStatus().Lead); {
		case r.lead != nil:
			for _, f := range r.lead.followers {
				if onNode(f.id) && r.lead != nil {
					f.absent = false
					r.doubt(f)
				}
			}
		case leader == 0:
			if slices.ContainsFunc(r.others(), onNode) {
				r.seekLeader()
			}
		case onNode(leader) && h.isUp(leader):
			r.send(&raftpb.Message{Type: msgStillLeading, To: uint64(leader)})
		case onNode(leader):
			r.forgetLeader()
		}
	})
}

func (h *Host) congested(node int32, limit int) bool {
	p := h.peers[node]
	return p != nil && p.up && h.network.Backlog(node) > limit
}

func (r *Replica) send(m *raftpb.Message) {
	m.From = uint64(r.id)
	r.host.send(r.host.peers[ID(m.To).Node()], m)
}

// send copies a message, or drops it if its node is down.
func (h *Host) send(p *peer, m *raftpb.Message) {
	if p == nil || !p.up {
		return
	}
	size := m.Size()
	if len(p.frame)+lengthBytes+size > cap(p.frame) {
		h.flushTo(p)
		p.frame = memory.Get(max(lengthBytes+size, frameBytes))[:0]
	}
	p.frame = binary.BigEndian.AppendUint32(p.frame, uint32(size))
	at := len(p.frame)
	p.frame = p.frame[:at+size]
	_, _ = m.MarshalToSizedBuffer(p.frame[at:]) // It cannot fail.
}

func (h *Host) flushTo(p *peer) {
	if len(p.frame) > 0 {
		h.network.Send(p.node, p.frame)
		p.frame = nil
	}
}

func (h *Host) flush() {
	h.flushAnnouncements()
	for _, p := range h.peerList {
		h.flushTo(p)
	}
}
