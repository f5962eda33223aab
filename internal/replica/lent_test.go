package replica

import (
	"bytes"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"
)

func TestPooledUnmarshalGivesTheSameMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := raftpb.Message{Type: raftpb.MsgApp, To: 1, From: 2, Term: 3, Index: 4, Commit: rapid.Uint64().Draw(t, "commit"), Context: []byte("c")}
		for i, size := range rapid.SliceOf(rapid.IntRange(0, 3*leastLent)).Draw(t, "sizes") {
			sent.Entries = append(sent.Entries, raftpb.Entry{Term: 3, Index: uint64(5 + i), Data: bytes.Repeat([]byte{byte(i)}, size)})
		}
		encoded, _ := sent.Marshal()
		var got raftpb.Message
		err := unmarshal(&got, encoded)
		if again, _ := got.Marshal(); err != nil || !bytes.Equal(again, encoded) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
