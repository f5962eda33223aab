package transport_test

import (
	"encoding/binary"
	"sync"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/replica"
)

// obstacle is a machine that holds its host up.
type obstacle struct{ entered, gate chan struct{} }

func (o obstacle) Restore([]byte) error  { close(o.entered); <-o.gate; return nil }
func (obstacle) Apply(replica.Entry) any { return nil }
func (obstacle) Snapshot() []byte        { return nil }

func TestANodeThatIsBehindStopsTakingEntriesAndStillHearsHeartbeats(t *testing.T) {
	nodes := startCluster(t, 2)
	slow, o := nodes[2], obstacle{make(chan struct{}), make(chan struct{})}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer close(o.gate)
	waiting.Go(func() { _, _ = slow.host.Open(replica.Spec{ID: replica.NewID(2, 2), Group: 9}, o) })
	<-o.entered

	message, err := (&raftpb.Message{Type: raftpb.MsgApp, Entries: []raftpb.Entry{{Data: make([]byte, 33<<20)}}}).Marshal()
	must(t, err)
	must(t, slow.host.Receive(1, append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)))
	taken := make(chan error, 1)
	waiting.Go(func() { taken <- slow.host.Receive(1, nil) })
	// This puts a frame on the stream from node 1, where it has to wait.
	nodes[1].host.PeerUp(2)
	select {
	case err := <-taken:
		t.Fatalf("it took a frame beyond its share of memory: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	nodes[1].Drain()
	await(t, "the heartbeat arrives", func() bool { return slow.Peer(1).Draining })
}
