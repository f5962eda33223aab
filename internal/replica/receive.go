package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"go.etcd.io/raft/v3/raftpb"
)

// receiveLimit is replication's share of memory. Only the disk frees it, so it never waits for a client.
const receiveLimit = 32 << 20

// intake slows the peers down to the pace of the disk. The host's mutex guards it.
type intake struct {
	// posted and taken count bytes of frames, and done those that unstored accounts for.
	posted, taken, done int64
	unstored            int64
	room                sync.Cond
}

func (in *intake) full() bool { return in.posted-in.done+in.unstored > receiveLimit }

var errBadFrame = errors.New("a peer's frame ends inside a message")

// Receive takes in a frame that a node gave to Network.Send, and keeps no
// reference to it. It waits while the disk is behind.
func (h *Host) Receive(node int32, frame []byte) error {
	var messages []raftpb.Message
	for rest := frame; len(rest) > 0; {
		if len(rest) < lengthBytes || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-lengthBytes) {
			return errBadFrame
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(rest))
		messages = append(messages, raftpb.Message{})
		if err := unmarshal(&messages[len(messages)-1], rest[lengthBytes:end]); err != nil {
			return fmt.Errorf("read a peer's message: %w", err)
		}
		rest = rest[end:]
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.intake.full() && !h.closed && h.err == nil {
		h.intake.room.Wait()
	}
	h.intake.posted += int64(len(frame))
	h.postLocked(func() {
		// What a node that is down still says would bind followers to a leader that nobody watches.
		if p := h.peers[node]; p != nil && p.up {
			for i := range messages {
				h.dispatch(p, &messages[i])
			}
		}
	})
	return nil
}

func (h *Host) publishBacklog() {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasFull := h.intake.full()
	h.intake.done = h.intake.taken
	h.intake.unstored, h.busySince = h.store.Backlog()
	if wasFull {
		h.intake.room.Broadcast()
	}
}

func (h *Host) dispatch(p *peer, m *raftpb.Message) {
	switch r := h.replicas[ID(m.To)]; {
	case m.Type == msgSpace:
		p.low = m.Reject
	case m.Type >= msgAnnounce:
		h.takeAnnouncements(p, m)
	case ID(m.From).Node() != p.node:
	case r != nil && !r.halted:
		r.receive(m)
	case m.Type != msgAbsent:
		h.send(p, &raftpb.Message{Type: msgAbsent, From: m.To, To: m.From})
	}
}

func (r *Replica) receive(m *raftpb.Message) {
	from := ID(m.From)
	switch m.Type {
	case msgAsk, msgStillLeading:
		r.asked(m)
		return
	case msgAbsent:
		r.missing(from)
		return
	case msgPull:
		r.pulled(m)
		return
	case msgChunk:
		r.takeChunk(m)
		return
	case raftpb.MsgSnap:
		r.offered(m)
		return
	case raftpb.MsgApp:
		if !r.hasRoom(m.Entries) {
			return
		}
		r.lent.note(m.Entries, r.log.Applied())
	case raftpb.MsgHeartbeat:
		if last, _ := r.log.LastIndex(); m.Commit > last && m.Term >= r.node.BasicStatus().Term {
			r.breakDown(fmt.Errorf("its leader knows it to hold entry %d, which it has lost", m.Commit))
			return
		}
	case raftpb.MsgPreVote, raftpb.MsgVote:
		if m.Type == raftpb.MsgVote {
			r.postpone(votingTime)
		}
		// Nothing else tells a follower that its leader has stepped down.
		if status := r.node.BasicStatus(); status.Lead == m.From && m.Term > status.Term {
			_ = r.node.ForgetLeader() // It cannot fail.
		}
	case raftpb.MsgTimeoutNow:
		if r.host.draining || r.damaged {
			return
		}
	case raftpb.MsgReadIndex:
		if r.lead == nil || !r.lead.serving {
			return
		}
	}
	r.step(*m)
	l := r.lead
	switch {
	case l == nil:
	case m.Term > l.term:
		// The rest of this turn must not act for a leader that Raft has deposed.
		r.changeRole()
	case m.Term == l.term && (m.Type == raftpb.MsgAppResp || m.Type == raftpb.MsgHeartbeatResp):
		if f := l.follower(from); f != nil {
			r.hear(f, m)
		}
	}
}

// missing takes in that another member is not open.
func (r *Replica) missing(id ID) {
	if r.lead == nil {
		if r.node.BasicStatus().Lead == uint64(id) {
			r.forgetLeader()
		}
	} else if f := r.lead.follower(id); f != nil && !f.absent {
		f.absent = true
		r.doubt(f)
	}
}
