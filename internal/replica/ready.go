package replica

import (
	"fmt"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// settle gives Raft the new proposals, and carries out what it asks until it waits for the disk.
func (r *Replica) settle() {
	for !r.halted {
		r.propose()
		if !r.node.HasReady() {
			return
		}
		ready := r.node.Ready()
		if ready.SoftState != nil {
			r.stepDown(ErrNotLeader)
			if ready.RaftState == raft.StateLeader {
				r.elected = r.node.BasicStatus().Term
			}
		}
		for i := range ready.Messages {
			switch m := &ready.Messages[i]; m.Type {
			case raftpb.MsgStorageAppend:
				r.log.Append(m)
			case raftpb.MsgStorageApply:
				for _, e := range m.Entries {
					r.apply(e)
				}
				r.step(m.Responses)
			default:
				panic(fmt.Sprintf("replica %d has no peers, and Raft sends %s to %d", r.id, m.Type, m.To))
			}
		}
	}
}

func (r *Replica) propose() {
	if len(r.unsent) == 0 {
		return
	}
	if err := r.node.Step(raftpb.Message{Type: raftpb.MsgProp, From: uint64(r.id), Entries: r.unsent}); err != nil {
		r.stepDown(ErrNotLeader)
		return
	}
	// Raft numbers the entries in place, and keeps its own copy of the slice.
	if index := r.unsent[len(r.unsent)-1].Index; index != r.last {
		panic(fmt.Sprintf("replica %d expected its proposal at index %d, and Raft put it at %d", r.id, r.last, index))
	}
	clear(r.unsent)
	r.unsent = r.unsent[:0]
}

func (r *Replica) step(messages []raftpb.Message) {
	for i := range messages {
		if err := r.node.Step(messages[i]); err != nil {
			panic(fmt.Sprintf("replica %d refuses its own %s: %v", r.id, messages[i].Type, err))
		}
	}
}

func (r *Replica) apply(e raftpb.Entry) {
	result := applyEntry(r.log, r.machine, e)
	switch {
	case e.Term != r.elected:
	case r.serving:
		r.release(e.Index, result)
	default:
		r.serve(e)
	}
}

// serve starts at the leader's first entry, which commits all before it.
func (r *Replica) serve(first raftpb.Entry) {
	r.serving, r.last = true, first.Index
	if r.recorder != nil {
		r.recorder.Lead(first.Term)
	}
	early := r.early
	r.early = nil
	for _, p := range early {
		r.accept(p)
	}
}

// release finishes the waiters of an entry of this leader's term.
func (r *Replica) release(index uint64, result any) {
	done := 0
	for ; done < len(r.waiters) && r.waiters[done].index == index; done++ {
		w := r.waiters[done]
		r.waiters[done] = waiter{}
		if w.hasEntry {
			w.proposal.Finish(result, nil)
		} else {
			w.proposal.Finish(nil, nil)
		}
	}
	if done == len(r.waiters) {
		r.waiters = r.waiters[:0]
	} else {
		r.waiters = r.waiters[done:]
	}
}

// logOwner is a Replica as its log sees it.
type logOwner Replica

func (o *logOwner) Snapshot() []byte { return o.machine.Snapshot() }

func (o *logOwner) Stored(responses []raftpb.Message) {
	if r := (*Replica)(o); !r.halted {
		r.step(responses)
		r.host.activate(r)
	}
}
