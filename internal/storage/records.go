package storage

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// The kinds of record in a journal round. docs/format.md gives their layout.
const (
	createRecord = iota + 1
	hardStateRecord
	entryRecord
	membersRecord
	installRecord
)

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = kbin.AppendVarlong(dst, int64(n))
	}
	return dst
}

func readNumber(r *kbin.Reader) uint64 { return uint64(r.Varlong()) }

func appendCreate(dst []byte, l *Log) []byte {
	return appendMembers(appendNumbers(dst, createRecord, uint64(l.id), l.group), l.members)
}

func appendHardState(dst []byte, id ReplicaID, hard raftpb.HardState) []byte {
	return appendNumbers(dst, hardStateRecord, uint64(id), hard.Term, hard.Vote, hard.Commit)
}

func readHardState(r *kbin.Reader) raftpb.HardState {
	return raftpb.HardState{Term: readNumber(r), Vote: readNumber(r), Commit: readNumber(r)}
}

func appendEntry(dst []byte, id ReplicaID, e entry) []byte {
	return appendEntryFields(appendNumbers(dst, entryRecord, uint64(id)), e)
}

func appendEntryFields(dst []byte, e entry) []byte {
	data := e.Data
	// Recovery applies what the journal holds, and a control batch's meaning is past its header.
	if e.how&segment.InPlace != 0 && !record.Batch(data).IsControl() {
		data = data[:record.HeaderSize]
	}
	return kbin.AppendVarintBytes(appendNumbers(dst, e.Index, e.Term, uint64(e.Type), uint64(e.how)), data)
}

func readEntry(r *kbin.Reader) (e entry) {
	e.Index, e.Term, e.Type = readNumber(r), readNumber(r), raftpb.EntryType(readNumber(r))
	e.how, e.Data = segment.Placement(readNumber(r)), r.VarintBytes()
	return e
}

// replayRound repeats the records of one round. Those of replicas that no longer exist are passed over.
func (s *Store) replayRound(payload []byte) error {
	r := &kbin.Reader{Src: payload}
	for len(r.Src) > 0 {
		kind, id := readNumber(r), ReplicaID(readNumber(r))
		l := s.logs[id]
		var err error
		switch kind {
		case createRecord:
			group := readNumber(r)
			var members Members
			if members, err = readMembers(r); err == nil && l == nil {
				s.addLog(id, group, members, 0, segment.State{})
			}
		case hardStateRecord:
			if hard := readHardState(r); l != nil {
				l.setHardState(hard)
			}
		case entryRecord:
			if e := readEntry(r); l != nil && r.Ok() {
				err = l.replayEntry(e)
			}
		case membersRecord:
			var members Members
			if members, err = readMembers(r); l != nil {
				l.members = members
			}
		case installRecord:
			err = s.replayInstall(l, r)
		default:
			err = fmt.Errorf("unknown kind of record %d", kind)
		}
		if err == nil {
			err = r.Complete()
		}
		if err != nil {
			return fmt.Errorf("replay the journal for replica %d: %w", id, err)
		}
	}
	return nil
}

func (l *Log) replayEntry(e entry) error {
	if e.Index <= l.applied || e.Index > l.lastIndex()+1 {
		return fmt.Errorf("entry %d does not follow entries %d to %d", e.Index, l.applied, l.lastIndex())
	}
	if batch, _ := Payload(e.Entry); batch == nil {
		// A copy, so that a marker does not keep a whole round in memory.
		e.Data = slices.Clone(e.Data)
	} else if len(batch) < record.HeaderSize {
		return fmt.Errorf("entry %d has %d bytes, which are too few for a batch", e.Index, len(batch))
	}
	l.extendTail(e)
	l.segments.Truncate(e.Index)
	if batch, _ := Payload(e.Entry); batch != nil {
		return l.segments.Restage(e.Index, batch, e.how, l.store.now)
	}
	return nil
}
