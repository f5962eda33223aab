package replica

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

var errCopiesFull = fmt.Errorf("%w on the nodes of the other copies", storage.ErrDiskFull)

// Admit reports whether enough disks have room for a batch of n bytes. One that
// could not commit would also hold up the command by which retention frees space.
func (p Proposing) Admit(n int) error {
	r, h := p.replica, p.replica.host
	low := func(f *follower) bool { return h.isUp(f.id) && h.peers[f.id.Node()].low }
	if r.countVoters(low) > 1 {
		needed := max(majority(len(r.log.Members().Voters)), r.lead.extra+1)
		if r.countVoters(func(f *follower) bool { return r.reachable(f) && !low(f) }) < needed {
			return errCopiesFull
		}
	}
	return h.store.Admit(n)
}

// hasRoom keeps a follower's disk from filling up, which would stop all of its replicas.
func (r *Replica) hasRoom(entries []raftpb.Entry) bool {
	size := 0
	for i := range entries {
		batch, _ := storage.Payload(entries[i])
		size += len(batch)
	}
	return size == 0 || r.hasRoomFor(size)
}

func (r *Replica) hasRoomFor(bytes int) bool {
	r.host.checkSpace()
	return r.essential || r.host.store.Admit(bytes) == nil
}

func (h *Host) checkSpace() {
	if low := h.store.Low(); low != h.low {
		h.low = low
		for _, p := range h.peerList {
			h.tellSpace(p)
		}
	}
}

func (h *Host) tellSpace(p *peer) { h.send(p, &raftpb.Message{Type: msgSpace, Reject: h.low}) }
