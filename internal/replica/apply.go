package replica

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

// Recover brings a new machine up to the last entry that its log knows to be committed.
func Recover(log *storage.Log, m Machine) error {
	if err := restore(log, m, log.State()); err != nil {
		return err
	}
	for e, ok := log.Recovered(); ok; e, ok = log.Recovered() {
		applyEntry(log, m, e)
	}
	log.Reclaim()
	return nil
}

func restore(log *storage.Log, m Machine, state []byte) error {
	if recorder, ok := m.(Recorder); ok {
		recorder.Attach(log.Segments())
	}
	return m.Restore(state)
}

func applyEntry(log *storage.Log, m Machine, e raftpb.Entry) any {
	log.Apply(e)
	batch, command := storage.Payload(e)
	result := m.Apply(Entry{Index: e.Index, Term: e.Term, Batch: batch, Command: command})
	if command != nil {
		log.Reclaim()
	}
	return result
}

// applyCommitted applies the entries that may be seen, up to a change of
// members, and reports whether there were any.
func (r *Replica) applyCommitted() bool {
	if len(r.committed) == 0 {
		return false
	}
	n := 0
	for changesMembers := false; n < len(r.committed) && r.committed[n].Index <= r.visible() && !changesMembers; n++ {
		e := &r.committed[n]
		changesMembers = e.Type == raftpb.EntryConfChange
		result := applyEntry(r.log, r.machine, *e)
		r.lent.giveBack(e)
		if l := r.lead; l != nil && l.serving {
			l.release(e.Index, result)
			r.host.gathering.answered++
		} else if l != nil && e.Term == l.term {
			r.serve(e.Index)
		}
	}
	if n == 0 {
		return false
	}
	applied := r.committed[:n]
	if r.committed = r.committed[n:]; len(r.committed) == 0 {
		r.committed = nil
	}
	r.step(raftpb.Message{Type: raftpb.MsgStorageApplyResp, From: raft.LocalApplyThread, Entries: applied})
	if last := applied[n-1]; last.Type == raftpb.EntryConfChange {
		r.applyChange(last)
	}
	r.releaseSyncs()
	if l := r.lead; l != nil && l.serving && (l.reviewDue || l.handOver != nil) {
		r.review()
	}
	return true
}
