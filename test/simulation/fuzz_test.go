package simulation

import (
	"encoding/binary"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
)

// Raft believes its peers, so the frame comes from a node that is none: it is parsed, and must change nothing.
func FuzzRaftFrame(f *testing.F) {
	message, err := (&raftpb.Message{Type: raftpb.MsgApp, Term: 9, Entries: []raftpb.Entry{{Data: []byte("entry")}}}).Marshal()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	f.Fuzz(func(t *testing.T, frame []byte) {
		w := newWorld(t, 1, 1)
		g := w.addGroup(1, 1)
		g.write(1, 0, 10)
		_ = w.node(1).host.Receive(9, frame)
		g.write(1, 1, 10)
	})
}
