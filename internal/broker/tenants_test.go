package broker

import (
	"context"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

type appendDone chan struct{}

func (d appendDone) Done() { close(d) }

func (s occupant) store(bytes int) error {
	var b record.Builder
	b.Add(record.Record{Timestamp: record.NoTimestamp, Value: make([]byte, bytes)})
	done := make(appendDone)
	a := partition.Append{Batch: b.Batch(), Done: done}
	if err := s.Produce(TopicRef{Name: "orders"}, 0, &a); err != nil {
		return err
	}
	<-done
	return a.Err
}

func TestANamespaceThatStoresTooMuchTakesNoEvents(t *testing.T) {
	b, stop := openOccupied(clustertest.Open(t, vfs.NewMem()).Cluster)
	defer stop()
	full := newOccupant(t, b, cluster.Namespace{Name: "full", SKU: cluster.Standard})
	free := newOccupant(t, b, cluster.Namespace{Name: "free"})
	full.want(full.store(10_000), nil)
	free.want(free.store(50_000), nil)
	id, stored := full.Home().ID, b.storedBytes(context.Background())
	if len(stored) != 1 || stored[id] < 10_000 || stored[id] > 11_000 {
		t.Fatalf("measured %v", stored)
	}

	const allowed = 84 << 30
	b.judgeStorage(map[cluster.ID]int64{id: allowed + 1, free.Home().ID: 1 << 60})
	full.want(full.store(1), cluster.ErrLimit)
	free.want(free.store(1), nil)
	b.judgeStorage(map[cluster.ID]int64{id: allowed})
	full.want(full.store(1), nil)
	b.judgeStorage(map[cluster.ID]int64{id: allowed + 1})
	full.want(errOf(b.cluster.UpdateNamespace(t.Context(), "full", func(n *cluster.Namespace) error { n.Units.Capacity = 2; return nil })), nil)
	full.want(full.store(1), nil)
}
