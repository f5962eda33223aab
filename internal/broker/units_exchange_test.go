package broker

import (
	"math"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/quota"
)

func TestANodesPartWhenTheNetworkSplits(t *testing.T) {
	greedy := need{Demand: quota.Worth(1000)}
	for _, c := range []struct {
		members int
		others  []need
		want    float64 // MB/s of 6
	}{
		{3, []need{greedy, greedy}, 2},
		{3, []need{greedy}, 3},
		{3, []need{{}}, 6},
		{3, nil, 2},
		{4, []need{{}}, 3},
		{5, []need{greedy}, 1.2},
	} {
		n := &cluster.Namespace{Name: "shop", Units: cluster.Units{Capacity: 6}}
		tenant := newTenant(n)
		share, now := &tenant.shares[cluster.Producing], time.Now()
		tenant.divide(now, n, greedy, c.others, c.members)
		var turn quota.Turn
		share.Charge(now, quota.Amount{Bytes: 100e6}, &turn)
		// A wait is the debt at the whole rate.
		paid := 6 * (share.Wait(now, &turn) - share.Wait(now.Add(time.Second), &turn)).Seconds()
		if math.Abs(paid-c.want) > 0.001 {
			t.Errorf("reaching %d others of %d members, it got %.3f MB/s; want %v", len(c.others), c.members, paid, c.want)
		}
	}
}
