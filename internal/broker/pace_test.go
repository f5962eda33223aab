package broker

import (
	"testing"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/quota"
	"caudal/internal/storage/vfs"
)

func TestAFloodOfChangesStopsOnlyChangesOfItsNamespace(t *testing.T) {
	b, stop := openOccupied(clustertest.Open(t, vfs.NewMem()).Cluster)
	defer stop()
	busy, calm := newOccupant(t, b, cluster.Namespace{Name: "busy"}), newOccupant(t, b, cluster.Namespace{Name: "calm"})
	busy.service, calm.service = false, false
	// An hour's worth, in the small steps that clients take.
	for range 3600 {
		busy.owe(changesPerSecond)
	}
	_, err := busy.ChangeTopic(t.Context(), "orders", 50, nil)
	busy.want(err, quota.ErrThrottled)
	busy.want(busy.store(1), nil)
	busy.want(b.ServiceSession(busy.Home(), "test").Authorize(access.CreateTopic, "new"), nil)
	_, err = calm.ChangeTopic(t.Context(), "orders", 50, nil)
	calm.want(err, nil)

	began := time.Now()
	calm.owe(changesPerSecond)
	calm.owe(changesPerSecond / 10)
	if calm.Audit("something changed"); time.Since(began) < time.Second/10 {
		t.Errorf("a change past the rate took only %v", time.Since(began))
	}
}
