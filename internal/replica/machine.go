package replica

import (
	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Entry is a committed entry: a batch, a command, or neither when a term starts
// or the members change. Its bytes are borrowed, and a Batch of events may be only a header.
type Entry struct {
	Index, Term uint64
	Batch       record.Batch
	Command     []byte
}

// Machine is the state that a group's entries build. It is deterministic. Its
// methods run on the host's goroutine, and never block.
type Machine interface {
	// Restore comes first, with the last Snapshot, or nil for a new replica. It comes
	// again when a leader sends its image, and then replaces all state.
	Restore(state []byte) error
	// Apply returns the result for the entry's proposer.
	Apply(e Entry) any
	// Snapshot encodes the state for a checkpoint or an image.
	Snapshot() []byte
}

// Recorder is a Machine whose entries hold batches.
type Recorder interface {
	Machine
	// Attach comes before each Restore. A batch is readable just before it is applied.
	Attach(segments *segment.Log)
	// Lead says that the replica leads, and has applied every entry of earlier terms.
	Lead()
	// Follow ends that: whatever was prepared and is not applied must be forgotten.
	Follow()
}
