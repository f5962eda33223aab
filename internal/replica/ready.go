package replica

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// settle gives Raft the new proposals, and carries out what it asks until it waits for the disk or a peer.
func (r *Replica) settle() {
	for !r.halted {
		r.propose()
		if r.node.HasReady() {
			r.handle(r.node.Ready())
			// Applying gives a batch's bytes back to its request, so it waits until
			// Raft holds no message that refers to them.
		} else if !r.applyCommitted() && !r.askReadIndex() {
			if r.lead != nil && r.lead.lagging {
				r.findLaggards()
			}
			return
		}
	}
}

func (r *Replica) handle(ready raft.Ready) {
	// A term can change and come back to the same roles between two Readys.
	if ready.SoftState != nil || (r.lead != nil && ready.Term > r.lead.term) {
		r.changeRole()
	}
	for _, state := range ready.ReadStates {
		r.confirmRead(state)
	}
	for i := range ready.Messages {
		switch m := &ready.Messages[i]; m.Type {
		case raftpb.MsgStorageAppend:
			r.log.Append(m)
		case raftpb.MsgStorageApply:
			if len(r.committed) == 0 {
				r.committed = m.Entries
			} else {
				r.committed = append(r.committed, m.Entries...)
			}
		default:
			r.sendRaft(m)
		}
	}
}

func (r *Replica) changeRole() {
	status := r.node.BasicStatus()
	r.leader = ID(status.Lead)
	if r.lead != nil && (status.RaftState != raft.StateLeader || status.Term != r.lead.term) {
		r.stepDown()
	}
	switch {
	case status.RaftState == raft.StateLeader && r.lead == nil:
		r.takeLead(status.Term)
	case r.leader == 0:
		r.lostLeader(status.RaftState)
	}
	if r.leader != 0 {
		r.search = search{}
		r.repeatReadIndex()
	}
}

// sendRaft adds to a message what Raft does not know.
func (r *Replica) sendRaft(m *raftpb.Message) {
	switch m.Type {
	case raftpb.MsgApp, raftpb.MsgHeartbeat:
		if r.lead == nil {
			// A leader that has stepped down must not win back the followers that it has told so.
			return
		}
		if len(m.Entries) > 0 && r.host.congested(ID(m.To).Node(), sendLimit) {
			r.node.ReportUnreachable(m.To)
			return
		}
		m.Commit = min(m.Commit, r.visible())
	case raftpb.MsgReadIndexResp:
		m.Index = min(m.Index, r.visible())
	case raftpb.MsgAppResp, raftpb.MsgHeartbeatResp:
		// The leader sleeps only once its followers hold the commit index.
		m.Commit = r.node.BasicStatus().Commit
	case raftpb.MsgVoteResp, raftpb.MsgPreVoteResp:
		r.answeredCandidate(m)
	}
	r.send(m)
}

// logOwner is a Replica as its log sees it.
type logOwner Replica

func (o *logOwner) Snapshot() []byte { return o.machine.Snapshot() }

func (o *logOwner) Stored(responses []raftpb.Message) {
	r := (*Replica)(o)
	for i := range responses {
		if m := &responses[i]; r.halted {
			return
		} else if m.To == uint64(r.id) {
			r.step(*m)
		} else {
			r.sendRaft(m)
		}
	}
}

func (o *logOwner) Installed(state []byte) {
	r := (*Replica)(o)
	// The next checkpoint takes the machine's state for the log's, even if the replica has halted.
	if err := restore(r.log, r.machine, state); err != nil {
		r.breakDown(err)
	}
	r.releaseSyncs()
}
