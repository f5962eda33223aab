package storage

import (
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// commandTag starts the data of a command. A batch starts with its offset,
// which is never negative.
const commandTag = 0xFF

// CommandData wraps a command, which takes no offset, as the data of a Raft entry.
func CommandData(command []byte) []byte {
	return append([]byte{commandTag}, command...)
}

// Payload returns what a Raft entry holds: a batch, a command or neither.
func Payload(e raftpb.Entry) (batch record.Batch, command []byte) {
	switch {
	case e.Type != raftpb.EntryNormal || len(e.Data) == 0:
		return nil, nil
	case e.Data[0] == commandTag:
		return nil, e.Data[1:]
	}
	return e.Data, nil
}

// entry is a Raft entry that is not applied yet.
type entry struct {
	raftpb.Entry
	how segment.Placement
}
