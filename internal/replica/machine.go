package replica

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
)

// Spec describes a replica. Voters matter only when it is created.
type Spec struct {
	ID     ID
	Group  uint64
	Voters []ID
}

// Entry is a committed entry: a batch, a command, or neither when a term starts.
// Its bytes are borrowed, and Batch may be only a header.
type Entry struct {
	Term    uint64
	Batch   record.Batch
	Command []byte
}

// Machine is the state that a group's entries build. It is deterministic. Its
// methods run on the host's goroutine, and never block.
type Machine interface {
	// Restore comes first, with the last Snapshot, or nil for a new replica.
	Restore(state []byte) error
	// Apply returns the result for the entry's proposer.
	Apply(e Entry) any
	// Snapshot encodes the state for a checkpoint. It is called only after a change.
	Snapshot() []byte
}

// Recorder is a Machine whose entries hold batches.
type Recorder interface {
	Machine
	// Attach comes before Restore. A batch is readable just before it is applied.
	Attach(segments *segment.Log)
	// Lead says that the replica leads, and has applied every entry of earlier terms.
	Lead(term uint64)
	// Follow ends that: whatever was prepared and is not applied must be forgotten.
	Follow()
}

// Proposal is a change on its way through a leader.
type Proposal interface {
	// Prepare runs on the host's goroutine, in the order of the log, and returns
	// the entry's data. With neither data nor error, the proposal adds no entry
	// and finishes once all before it are applied.
	Prepare(p Proposing) ([]byte, error)
	// Finish is called once, on any goroutine, and does not block. The result is
	// that of Apply. After an error, the data may still be in use.
	Finish(result any, err error)
}

// Proposing is what a leader offers to Prepare.
type Proposing struct {
	Now  time.Time
	host *Host
}

// Admit reports whether the disk has room for a batch of n bytes.
func (p Proposing) Admit(n int) error { return p.host.store.Admit(n) }

// Recover brings a new machine up to the last entry that its log knows to be committed.
func Recover(log *storage.Log, m Machine) error {
	if recorder, ok := m.(Recorder); ok {
		recorder.Attach(log.Segments())
	}
	if err := m.Restore(log.State()); err != nil {
		return err
	}
	for e, ok := log.Recovered(); ok; e, ok = log.Recovered() {
		applyEntry(log, m, e)
	}
	log.Reclaim()
	return nil
}

func applyEntry(log *storage.Log, m Machine, e raftpb.Entry) any {
	log.Apply(e)
	batch, command := storage.Payload(e)
	result := m.Apply(Entry{Term: e.Term, Batch: batch, Command: command})
	if command != nil {
		log.Reclaim()
	}
	return result
}
