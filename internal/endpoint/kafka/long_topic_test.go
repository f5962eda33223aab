package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAVastTopicNameClosesItsConnection(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	listing := func(name string) []kmsg.Request {
		partitions := make([]int32, 3000)
		return []kmsg.Request{
			fetchRequest(name, make([]int64, len(partitions))...),
			&kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: name}}},
			&kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: name, Partitions: partitions}}},
			&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{
				{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: name, Partitions: partitions}}},
			}},
		}
	}
	for _, req := range listing(strings.Repeat("x", 1024)) {
		dial(t, n.addr).roundTrip(req)
	}
	for _, req := range listing(strings.Repeat("x", 1025)) {
		c := dial(t, n.addr)
		c.send(req)
		c.wantClosed()
	}
}
