package group

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyAConsumersAssignmentIsDecoded(t *testing.T) {
	assignment := kmsg.ConsumerMemberAssignment{Version: 3, Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 2}}}}
	m := Member{Assignment: assignment.AppendTo(nil)}
	for protocolType, want := range map[string]map[string][]int32{"consumer": {"orders": {0, 2}}, "connect": {}} {
		if got := (Description{Summary: Summary{ProtocolType: protocolType}}).Partitions(m); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", protocolType, got)
		}
	}
}

// Whatever kmsg reads as a subscription must name the same topics here, and no
// bytes may decode to more than they could hold.
func FuzzConsumerBytes(f *testing.F) {
	f.Add((&kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"orders", "refunds"}}).AppendTo(nil))
	f.Add([]byte{0, 0, 0x7f, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		g := newWorld(0).machine.ensure(scenarioGroup)
		g.add(&member{Profile: Profile{Protocols: []Protocol{{"range", data}}}})
		topics, _ := g.subscribedTopics()
		var subscription kmsg.ConsumerMemberMetadata
		if subscription.ReadFrom(data) == nil {
			for _, topic := range subscription.Topics {
				if !topics[topic] {
					t.Errorf("missed the topic %q", topic)
				}
			}
		}
		assigned := Description{Summary: Summary{ProtocolType: ConsumerProtocol}}.Partitions(Member{Assignment: data})
		if len(topics)+len(assigned) > len(data) {
			t.Errorf("%d bytes gave %d and %d topics", len(data), len(topics), len(assigned))
		}
	})
}
