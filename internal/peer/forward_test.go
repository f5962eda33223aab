package peer

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

const elsewhere = 2

// loopedBack is a router on a real node, whose appends for another node come back
// to it. Its budget is smaller than any batch.
func loopedBack(t *testing.T) (*Router, address, *partition.Partition) {
	n := clustertest.Open(t, vfs.NewMem())
	topic, err := n.CreateTopic(t.Context(), cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: "orders", Partitions: 1}, false)
	if err != nil {
		t.Fatal(err)
	}
	r := NewRouter(n.Cluster, 2)
	r.appends.open = func(context.Context, int32) (net.Conn, error) { return r.pipeIn(t), nil }
	return r, address{topic.ID, 0}, n.Partition(topic.Partitions[0])
}

func (r *Router) pipeIn(t *testing.T) net.Conn {
	near, far := net.Pipe()
	var served sync.WaitGroup
	served.Go(func() { r.serveAppends(elsewhere, far) })
	t.Cleanup(func() {
		near.Close()
		served.Wait()
	})
	return near
}

func oneEvent() record.Batch {
	var b record.Builder
	b.Add(record.Record{Value: []byte("order")})
	return b.Batch()
}

func TestALeaderTakesForwardedAppendsInOrderAndOnlyForItsEpoch(t *testing.T) {
	r, at, p := loopedBack(t)
	epoch := p.Status().Epoch
	var done sync.WaitGroup
	send := func(at address, epoch record.Epoch, b record.Batch) *partition.Append {
		done.Add(1)
		a := &partition.Append{Batch: b, Done: &done}
		r.deliver(at, route{elsewhere, epoch}, a)
		return a
	}
	damaged := oneEvent()
	damaged[len(damaged)-2]++
	var taken []*partition.Append
	for range 100 {
		taken = append(taken, send(at, epoch, oneEvent()))
	}
	otherEpoch, unknown, corrupt := send(at, epoch+1, oneEvent()), send(address{at.topic, 1}, epoch, oneEvent()), send(at, epoch, damaged)
	done.Wait()

	for i, a := range taken {
		if a.Err != nil || a.Offset != record.Offset(i) {
			t.Fatalf("batch %d has offset %d, %v", i, a.Offset, a.Err)
		}
	}
	if !wasRefused(otherEpoch.Err) || !wasRefused(unknown.Err) || !errors.Is(corrupt.Err, record.ErrCorrupt) {
		t.Errorf("for another epoch: %v; for an unknown partition: %v; damaged: %v", otherEpoch.Err, unknown.Err, corrupt.Err)
	}
	if end := p.Status().End; end != 100 {
		t.Errorf("the log ends at %d", end)
	}
}

func TestANodesNewStreamEndsItsLastOne(t *testing.T) {
	r, _, _ := loopedBack(t)
	var streams []net.Conn
	for range 2 {
		conn, err := r.appends.connect(elsewhere)
		if err != nil {
			t.Fatal(err)
		}
		streams = append(streams, conn)
	}
	if _, err := streams[0].Write([]byte{0}); err == nil {
		t.Error("the old stream can still bring appends")
	}
}
