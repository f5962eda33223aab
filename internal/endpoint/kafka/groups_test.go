package kafka_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
)

// groupMember is who commits or sends a heartbeat.
type groupMember struct {
	id         string
	generation int32
}

var nonMember = groupMember{generation: -1}

func joinRequest(group string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	}
}

// joinAlone makes a stable group of one.
func (c *conn) joinAlone(group string) groupMember {
	c.t.Helper()
	joined := c.roundTrip(joinRequest(group)).(*kmsg.JoinGroupResponse)
	wantCode(c.t, joined.ErrorCode, nil)
	synced := c.roundTrip(&kmsg.SyncGroupRequest{Group: group, MemberID: joined.MemberID, Generation: joined.Generation, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol})
	wantCode(c.t, synced.(*kmsg.SyncGroupResponse).ErrorCode, nil)
	return groupMember{joined.MemberID, joined.Generation}
}

func (c *conn) heartbeat(group string, m groupMember) int16 {
	req := &kmsg.HeartbeatRequest{Group: group, MemberID: m.id, Generation: m.generation}
	return c.roundTrip(req).(*kmsg.HeartbeatResponse).ErrorCode
}

// commit sets a topic's first partitions to the offsets, and returns the last one's code.
func (c *conn) commit(group string, m groupMember, topic, metadata string, offsets ...int64) int16 {
	req := &kmsg.OffsetCommitRequest{
		Version: 8, Group: group, MemberID: m.id, Generation: m.generation, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic}},
	}
	for i, offset := range offsets {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, Metadata: &metadata})
	}
	return c.roundTrip(req).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[len(offsets)-1].ErrorCode
}

// committed spells all of a group's offsets, such as "orders[5 7]".
func (c *conn) committed(group string) (text string) {
	c.t.Helper()
	resp := c.roundTrip(&kmsg.OffsetFetchRequest{Version: 7, Group: group}).(*kmsg.OffsetFetchResponse)
	wantCode(c.t, resp.ErrorCode, nil)
	for _, t := range resp.Topics {
		var offsets []int64
		for _, p := range t.Partitions {
			offsets = append(offsets, p.Offset)
		}
		text += fmt.Sprintf("%s%v", t.Topic, offsets)
	}
	return text
}

func TestFindCoordinatorNamesTheListener(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	one := c.roundTrip(&kmsg.FindCoordinatorRequest{CoordinatorKey: "billing"}).(*kmsg.FindCoordinatorResponse)
	broker := c.roundTrip(&kmsg.MetadataRequest{Version: 1}).(*kmsg.MetadataResponse).Brokers[0]
	equal(t, "node", one.NodeID, broker.NodeID)
	equal(t, "address", net.JoinHostPort(one.Host, fmt.Sprint(one.Port)), net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)))

	many := c.roundTrip(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{"a", "b", "a"}}).(*kmsg.FindCoordinatorResponse)
	equal(t, "answers", len(many.Coordinators), 2)
	equal(t, "port", many.Coordinators[1].Port, one.Port)

	refused := c.roundTrip(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 2, CoordinatorKey: "t"}).(*kmsg.FindCoordinatorResponse)
	wantCode(t, refused.ErrorCode, kerr.InvalidRequest)
}

func TestOversizedMetadataIsRefusedAndKeepsTheLastOffset(t *testing.T) {
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	wantCode(t, c.commit("billing", nonMember, "orders", strings.Repeat("x", 4096), 5), nil)
	wantCode(t, c.commit("billing", nonMember, "orders", strings.Repeat("x", 4097), 6), kerr.OffsetMetadataTooLarge)
	equal(t, "offsets", c.committed("billing"), "orders[5]")
}

func TestRepeatedEntriesAreAnsweredOnce(t *testing.T) {
	c := dial(t, startNode(t).addr)
	described := c.roundTrip(&kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{"billing"}, 1000)})
	equal(t, "groups", len(described.(*kmsg.DescribeGroupsResponse).Groups), 1)

	g := kmsg.OffsetFetchRequestGroup{Group: "billing", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "orders", Partitions: make([]int32, 1000)}}}
	fetched := c.roundTrip(&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{g, g}}).(*kmsg.OffsetFetchResponse)
	equal(t, "groups", len(fetched.Groups), 1)
	equal(t, "partitions", len(fetched.Groups[0].Topics[0].Partitions), 1)
}

func TestShutdownAnswersAWaitingJoinWithARetriableError(t *testing.T) {
	n := startNode(t)
	first, second := dial(t, n.addr), dial(t, n.addr)
	member := first.joinAlone("billing")
	second.send(joinRequest("billing"))
	eventually(t, "the join waits", func() bool { return first.heartbeat("billing", member) == kerr.RebalanceInProgress.Code })
	n.restart()
	wantCode(t, second.receive(joinRequest("billing")).(*kmsg.JoinGroupResponse).ErrorCode, kerr.NotCoordinator)
}

func TestConsumersShareATopicAndHandItBack(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			n := startNode(t)
			dial(t, n.addr).createTopic("orders", 6)
			var owners partitionOwners
			first := owners.consumer(t, n.addr, "first", kgo.Balancers(balancer))
			owners.await(t, map[string]int{"first": 6})
			owners.consumer(t, n.addr, "second", kgo.Balancers(balancer))
			owners.await(t, map[string]int{"first": 3, "second": 3})
			first.Close()
			owners.await(t, map[string]int{"second": 6})
		})
	}
}

// partitionOwners follows real consumers, and fails if two ever hold one partition.
type partitionOwners struct{ byPartition sync.Map }

func (o *partitionOwners) consumer(t *testing.T, addr, name string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(addr), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
		kgo.HeartbeatInterval(50*time.Millisecond),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			for _, p := range assigned["orders"] {
				if owner, taken := o.byPartition.LoadOrStore(p, name); taken {
					t.Errorf("%s was given partition %d while %s held it", name, p, owner)
				}
			}
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			for _, p := range revoked["orders"] {
				o.byPartition.Delete(p)
			}
		}),
	)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (o *partitionOwners) await(t *testing.T, want map[string]int) {
	t.Helper()
	eventually(t, fmt.Sprint("the shares are ", want), func() bool {
		shares := map[string]int{}
		for _, owner := range o.byPartition.Range {
			shares[owner.(string)]++
		}
		return maps.Equal(shares, want)
	})
}

func TestANewGroupWaitsForTheInitialRebalanceDelay(t *testing.T) {
	const delay = 300 * time.Millisecond
	c := dial(t, startNode(t, func(c *node.Config) { c.InitialRebalanceDelay = delay }).addr)
	c.committed("billing") // The wait for the coordinator must not pass for the delay.
	began := time.Now()
	c.joinAlone("billing")
	if took := time.Since(began); took < delay-time.Millisecond {
		t.Errorf("the first generation began after %v; want at least %v", took, delay)
	}
	shown := c.configs(1, kmsg.ConfigResourceTypeBroker, "1", "group.initial.rebalance.delay.ms").Configs
	if len(shown) != 1 || *shown[0].Value != "300" {
		t.Errorf("DescribeConfigs shows %+v; want 300", shown)
	}
}
