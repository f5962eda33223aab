package group

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ConsumerProtocol is the protocol type of Kafka's consumers, the only one
// whose subscriptions and assignments have a known layout.
const ConsumerProtocol = "consumer"

// subscribedTopics reads only the start of each subscription, which is the same
// in every version. It reports whether it could read all of them.
func (g *group) subscribedTopics() (topics map[string]bool, legible bool) {
	topics = map[string]bool{}
	for _, mem := range g.members {
		for _, p := range mem.Protocols {
			r := kbin.Reader{Src: p.Metadata}
			r.Int16() // the version
			for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
				topics[r.String()] = true
			}
			if !r.Ok() {
				return nil, false
			}
		}
	}
	return topics, true
}

// Partitions decodes a member's assignment into partition numbers by topic. It
// is empty unless the member is a consumer with an assignment that can be read.
func (d Description) Partitions(m Member) map[string][]int32 {
	topics := map[string][]int32{}
	var assignment kmsg.ConsumerMemberAssignment
	if d.ProtocolType == ConsumerProtocol && assignment.ReadFrom(m.Assignment) == nil {
		for _, t := range assignment.Topics {
			topics[t.Topic] = append(topics[t.Topic], t.Partitions...)
		}
	}
	return topics
}
