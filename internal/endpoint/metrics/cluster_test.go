package metrics_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/monitor"
	"caudal/internal/service/usage"
)

// The cases mostly wait for rates, so they share a cluster and run side by side.
func TestThreeNodes(t *testing.T) {
	c := nodetest.Start(t, 3, func(_ int, config *node.Config) {
		config.Dev, config.Units.Prices = false, map[string]float64{"throughput-unit-hour": 0.5, "million-events-in": 1e4}
	})
	one := cluster.Units{Capacity: 1}
	var cases sync.WaitGroup
	for _, one := range []struct {
		run func(*tenant)
		cluster.Namespace
	}{
		{sendersShareOneBudget, cluster.Namespace{Name: "senders", Units: one}},
		{kafkaIsDelayed, cluster.Namespace{Name: "producers", Units: one}},
		{readersAreSlowed, cluster.Namespace{Name: "readers"}},
		{unitsInflate, cluster.Namespace{Name: "inflating", Units: cluster.Units{Capacity: 1, AutoInflate: true, Maximum: 2}}},
		{connectionsAreLimited, cluster.Namespace{Name: "crowded", SKU: cluster.Standard, Units: one}},
		{sumsCountOnce, cluster.Namespace{Name: "counted"}},
		{lagCoversEveryReader, cluster.Namespace{Name: "lagging"}},
	} {
		cases.Go(func() { t.Run(one.Name, func(t *testing.T) { one.run(enter(t, c, one.Namespace)) }) })
	}
	cases.Wait()
	t.Run("a node is lost", func(t *testing.T) {
		nodeIsLost(enter(t, c, cluster.Namespace{Name: "billed", Units: cluster.Units{Capacity: 3}}))
	})
}

func nodeIsLost(x *tenant) {
	for at := range x.nodes {
		x.send(at, 100)
	}
	billed := api[usage.Report](x, "/usage")
	// The test may cross an hour.
	if l := billed.Namespaces[0]; len(billed.Namespaces) != 1 || l.EventsIn != 3 || l.ThroughputUnitHours > 6 || l.Cost != 0.03+0.5*float64(l.ThroughputUnitHours) || l.Cost < 1.5 {
		x.Fatalf("the usage is %+v", billed)
	}
	must(x.admin().CreateTopic(x.ctx, 3, 1, nil, "single"))
	var offsets kadm.Offsets
	for partition := range int32(3) {
		offsets.AddOffset("single", partition, 0, -1)
	}
	x.check(x.admin().CommitAllOffsets(x.ctx, "readers", offsets))
	x.nodes[1].Disk.SetFreeBytes(512 << 20)
	lost := x.nodes[2]
	lost.Kill()
	x.nodes = x.nodes[:2]
	x.await(func() error {
		return x.scrape(x.key).match(map[string]float64{
			"kafka_brokers": 2, "kafka_topic_partition_under_replicated_partition topic=orders": 3,
			"kafka_topic_partition_in_sync_replica topic=orders": 6, "kafka_topic_partition_leader topic=single": 1 + 2 - 1,
		})
	})
	x.await(func() error {
		a := x.request(0, x.key, http.MethodGet, "/api/v1/namespaces/billed/groups/readers", nil)
		if report := string(a.body); strings.Count(report, `"lag":0`) != 2 || strings.Count(report, `"end_offset":-1,"lag":-1`) != 1 {
			return fmt.Errorf("the group is described as %s", report)
		}
		return nil
	})
	names := func(alerts monitor.Alerts) (names []string) {
		for _, a := range alerts.Alerts {
			names = append(names, a.Name+" "+a.Topic)
		}
		return names
	}
	if got := names(api[monitor.Alerts](x, "/alerts")); !slices.Equal(got, []string{"CaudalLeaderlessPartitions single", "CaudalUnderReplicatedPartitions orders"}) {
		x.Errorf("the tenant's alerts are %q", got)
	}
	var all monitor.Alerts
	x.check(json.Unmarshal(x.get(0, x.operator(), "/api/v1/cluster/alerts"), &all))
	if got := names(all); !slices.Contains(got, "CaudalNodeDown ") || !slices.Contains(got, "CaudalDiskLow ") {
		x.Errorf("the operator's alerts are %q", got)
	}
	x.await(func() error {
		after := api[usage.Report](x, "/usage")
		if after.Namespaces[0].Traffic != billed.Namespaces[0].Traffic || !slices.Equal(after.MissingNodes, []int32{lost.ID}) {
			return fmt.Errorf("the usage is now %+v", after)
		}
		return nil
	})
}
