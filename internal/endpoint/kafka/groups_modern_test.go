package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) groupType(name string) string {
	for _, g := range c.roundTrip(&kmsg.ListGroupsRequest{Version: 5}).(*kmsg.ListGroupsResponse).Groups {
		if g.Group == name {
			return g.GroupType
		}
	}
	return ""
}

func TestConsumersOfBothProtocolsShareAGrowingTopic(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 4)
	var owners partitionOwners
	// Once it leads again, it assigns the partitions that it knows of.
	owners.consumer(t, n.addr, "classic", kgo.MetadataMinAge(50*time.Millisecond), kgo.MetadataMaxAge(200*time.Millisecond))
	owners.await(t, map[string]int{"classic": 4})

	modern := owners.consumer(t, n.addr, "modern", kgo.ServerSideBalancer(), kgo.MetadataMinAge(50*time.Millisecond))
	owners.await(t, map[string]int{"classic": 2, "modern": 2})
	equal(t, "type", c.groupType("billing"), "consumer")

	grow := &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "orders", Count: 6}}}
	wantCode(t, c.roundTrip(grow).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode, nil)
	owners.await(t, map[string]int{"classic": 3, "modern": 3})

	modern.Close()
	owners.await(t, map[string]int{"classic": 6})
	equal(t, "type", c.groupType("billing"), "classic")
}

func TestAModernGroupOutlivesItsCoordinatorInMidRevocation(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2, 3}, {2, 3, 1}})
	group, at := c.groupAt(c.Nodes[0]), c.dial(c.Nodes[0])
	send := func(r kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
		r.Version, r.Group, r.RebalanceTimeoutMillis = 1, group, 60_000
		return at.roundTrip(&r).(*kmsg.ConsumerGroupHeartbeatResponse)
	}
	join := func(id string) *kmsg.ConsumerGroupHeartbeatResponse {
		return send(kmsg.ConsumerGroupHeartbeatRequest{
			MemberID: id, SubscribedTopicRegex: new("ord.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
	}
	a := kmsg.ConsumerGroupHeartbeatRequest{MemberID: "a", MemberEpoch: join("a").MemberEpoch}
	b := kmsg.ConsumerGroupHeartbeatRequest{MemberID: "b", MemberEpoch: join("b").MemberEpoch}
	kept := send(a).Assignment.Topics[0]
	equal(t, "a keeps", fmt.Sprint(kept.Partitions), "[0]")

	c.Nodes[0].Kill()
	at = c.dial(c.coordinator(group))
	c.awaitCode(nil, func() int16 { return send(a).ErrorCode })
	if early := send(b); early.ErrorCode != 0 || early.Assignment != nil {
		t.Fatalf("before a has revoked, b is told %+v", early)
	}
	a.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: kept.TopicID, Partitions: kept.Partitions}}
	equal(t, "a's epoch", send(a).MemberEpoch, b.MemberEpoch)
	equal(t, "b gets", fmt.Sprint(send(b).Assignment.Topics[0].Partitions), "[1]")
	b.MemberEpoch++
	wantCode(t, send(b).ErrorCode, kerr.FencedMemberEpoch)
}
