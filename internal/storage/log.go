package storage

import (
	"fmt"
	"math"
	"sort"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage/segment"
)

// maxMarkers bounds a log's side table, which every checkpoint repeats.
const maxMarkers = 64

// Owner is the replica that a log belongs to.
type Owner interface {
	// Stored hands back the responses of an append that is now durable.
	Stored(responses []raftpb.Message)
	// Snapshot encodes the state that the applied entries have built.
	Snapshot() []byte
	// Installed says that a leader's image, with this state, has replaced the log and its segments.
	Installed(state []byte)
}

// Log is one replica's Raft log, and implements all of raft.Storage but Snapshot.
//
// Applied entries with a batch are in the segments, and the others, called
// markers, in a side table. Entry i is then the batch whose number is i less
// the markers before it. Every term starts with a marker, which gives the terms.
type Log struct {
	store    *Store
	id       ReplicaID
	group    uint64
	owner    Owner
	folder   uint64
	segments *segment.Log
	rebuild  *Rebuild
	pins     int
	removed  bool

	hard    raftpb.HardState
	members Members
	base    base
	markers []raftpb.Entry
	applied uint64
	// tail holds the durable entries after applied.
	tail []entry
	// state is the owner's snapshot at applied, until there is an owner.
	state []byte

	appends appends

	flushing bool
	untidy   bool
	// encoded is the log's part of a checkpoint, or nil after a change.
	encoded []byte
}

// base is the snapshot index: the last entry that the log has forgotten.
type base struct {
	index, term uint64
	// batches counts the entries up to index that held a batch.
	batches uint64
}

// Group is the Raft group that the replica belongs to.
func (l *Log) Group() uint64 { return l.group }

// Segments returns the log's batches, for readers on any goroutine.
func (l *Log) Segments() *segment.Log { return l.segments }

// State lends the last snapshot of a log that has no owner yet.
func (l *Log) State() []byte { return l.state }

// Attach gives the log its owner, which has restored State.
func (l *Log) Attach(owner Owner) { l.owner, l.state = owner, nil }

// Applied is the index of the last applied entry.
func (l *Log) Applied() uint64 { return l.applied }

// Recovered returns the next entry that the owner applies before it starts
// Raft. Of a batch, such an entry may hold only the header.
func (l *Log) Recovered() (raftpb.Entry, bool) {
	if len(l.tail) == 0 || !l.isRecovered(l.tail[0].Entry) {
		return raftpb.Entry{}, false
	}
	return l.tail[0].Entry, true
}

// Only Raft can apply a change of members.
func (l *Log) isRecovered(e raftpb.Entry) bool {
	return e.Index <= l.hard.Commit && e.Type == raftpb.EntryNormal
}

// Apply moves the next entry, which is committed, out of the tail, and shows
// its batch to readers. The log keeps no reference to the batch after that.
func (l *Log) Apply(e raftpb.Entry) {
	if e.Index != l.applied+1 || len(l.tail) == 0 || l.tail[0].Term != e.Term {
		panic(fmt.Sprintf("storage: replica %d applies entry %d of term %d after entry %d", l.id, e.Index, e.Term, l.applied))
	}
	l.tail = popFront(l.tail, 1)
	l.applied = e.Index
	l.hard.Commit = max(l.hard.Commit, e.Index)
	l.changed()
	batch, _ := Payload(e)
	if batch == nil {
		l.markers = append(l.markers, e)
	} else if l.segments.Commit(batch) >= flushBytes && !l.flushing && l.store.err == nil {
		l.flushing = true
		l.store.run(l.store.flushes, l.segments.SyncEvents, func() { l.flushing = false })
	}
}

// Reclaim asks for the space of the segments that lie below the log's start or have been rewritten.
func (l *Log) Reclaim() {
	if l.pins == 0 && l.hasWaste() {
		l.changed()
		l.store.checkpoints.soon = true
	}
}

func (l *Log) hasWaste() bool { return l.segments.CanDrop() || l.segments.CanAdopt() }

func (l *Log) changed() {
	l.encoded = nil
	l.store.checkpoints.dirty = true
}

// popFront keeps a queue's space when it empties, as it does after every round.
func popFront[T any](queue []T, n int) []T {
	clear(queue[:n])
	if n == len(queue) {
		return queue[:0]
	}
	return queue[n:]
}

// extendTail replaces the entries from e's index on by e.
func (l *Log) extendTail(e entry) {
	l.tail = append(l.tail[:e.Index-l.applied-1], e)
}

func (l *Log) setHardState(hard raftpb.HardState) {
	// Raft reports a commit index only after it has handed out entries to apply.
	hard.Commit = max(hard.Commit, l.hard.Commit)
	l.hard = hard
}

// compact moves the snapshot index past the batches that are gone, and past
// the markers that do not fit.
func (l *Log) compact(goneBatches uint64) {
	for len(l.markers) > 0 {
		next := l.markers[0]
		batches := l.base.batches + next.Index - l.base.index - 1
		if batches >= goneBatches && len(l.markers) <= maxMarkers {
			break
		}
		l.base, l.markers = base{next.Index, next.Term, batches}, popFront(l.markers, 1)
	}
	if goneBatches > l.base.batches {
		l.base.index += goneBatches - l.base.batches
		l.base.batches = goneBatches
	}
}

// InitialState implements raft.Storage.
func (l *Log) InitialState() (raftpb.HardState, raftpb.ConfState, error) {
	return l.hard, l.members.ConfState, nil
}

// FirstIndex implements raft.Storage.
func (l *Log) FirstIndex() (uint64, error) { return l.base.index + 1, nil }

// LastIndex implements raft.Storage.
func (l *Log) LastIndex() (uint64, error) { return l.lastIndex(), nil }

func (l *Log) lastIndex() uint64 { return l.applied + uint64(len(l.tail)) }

// markersBefore counts the markers with an index below i.
func (l *Log) markersBefore(i uint64) int {
	return sort.Search(len(l.markers), func(m int) bool { return l.markers[m].Index >= i })
}

// Term implements raft.Storage.
func (l *Log) Term(i uint64) (uint64, error) {
	switch {
	case i < l.base.index:
		return 0, raft.ErrCompacted
	case i == 0 && l.members.Plan > 0 && l.applied > 0:
		// No entry names the founders, so a later member must start from an image.
		return 0, raft.ErrCompacted
	case i > l.lastIndex():
		return 0, raft.ErrUnavailable
	case i > l.applied:
		return l.tail[i-l.applied-1].Term, nil
	}
	if m := l.markersBefore(i + 1); m > 0 {
		return l.markers[m-1].Term, nil
	}
	return l.base.term, nil
}

// Entries implements raft.Storage from memory alone: it stops at an applied
// batch, and calls one at low compacted. LoadEntries reads those.
func (l *Log) Entries(low, high, maxSize uint64) (entries []raftpb.Entry, _ error) {
	switch {
	case low <= l.base.index:
		return nil, raft.ErrCompacted
	case high > l.lastIndex()+1:
		return nil, raft.ErrUnavailable
	}
	markers, size := l.markers[l.markersBefore(low):], uint64(0)
	for index := low; index < high; index++ {
		var e raftpb.Entry
		switch {
		case index > l.applied:
			e = l.tail[index-l.applied-1].Entry
		case len(markers) > 0 && markers[0].Index == index:
			e, markers = markers[0], markers[1:]
		case index == low:
			return nil, raft.ErrCompacted
		default:
			return entries, nil
		}
		if maxSize != math.MaxUint64 {
			if size += uint64(e.Size()); size > maxSize && index > low {
				break
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}
