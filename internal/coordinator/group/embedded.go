package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ConsumerProtocol is the protocol type of Kafka's consumers, the only one
// whose subscriptions and assignments have a known layout.
const ConsumerProtocol = "consumer"

// subscribedTopics reads only the start of each subscription, which is the same
// in every version. It reports whether it could read all of them.
func (g *group) subscribedTopics() (topics map[string]bool, legible bool) {
	if g.plan != nil {
		return g.modernTopics(), true
	}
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
	if m.Standing != nil {
		for _, s := range m.Standing.Held {
			topics[s.Topic] = s.Partitions
		}
		return topics
	}
	var assignment kmsg.ConsumerMemberAssignment
	if d.ProtocolType == ConsumerProtocol && assignment.ReadFrom(m.Assignment) == nil {
		for _, t := range assignment.Topics {
			topics[t.Topic] = append(topics[t.Topic], t.Partitions...)
		}
	}
	return topics
}

// newestConsumerVersion is the last layout of subscriptions and assignments that is known here.
const newestConsumerVersion = 3

func (g *group) readSubscription(metadata []byte) (_ Subscription, owned []Share, legible bool) {
	var s kmsg.ConsumerMemberMetadata
	if s.ReadFrom(metadata) != nil {
		return Subscription{}, nil, false
	}
	subscription := Subscription{Topics: sortedSet(s.Topics)}
	if s.Rack != nil {
		subscription.Rack = *s.Rack
	}
	for _, t := range s.OwnedPartitions {
		owned = g.addShare(owned, t.Topic, t.Partitions)
	}
	return subscription, owned, true
}

// readAssignment reports whether the shares are all that the assignment says.
func (g *group) readAssignment(assignment []byte) (shares []Share, whole bool) {
	var a kmsg.ConsumerMemberAssignment
	if len(assignment) > 0 && a.ReadFrom(assignment) != nil {
		return nil, false
	}
	for _, t := range a.Topics {
		shares = g.addShare(shares, t.Topic, t.Partitions)
	}
	// librdkafka repeats the subscription's data here, where its own assignors never read it.
	return shares, len(a.UserData) == 0 || slices.Contains([]string{"range", "roundrobin", "cooperative-sticky"}, g.protocol)
}

// addShare leaves out what does not exist.
func (g *group) addShare(shares []Share, name string, partitions []int32) []Share {
	t, exists := g.machine.topics.byName(g.id.Namespace, name)
	if !exists {
		return shares
	}
	missing := func(index int32) bool { return index < 0 || index >= t.partitions }
	return append(shares, Share{t.id, t.name, slices.DeleteFunc(partitions, missing)})
}

// encodeAssignment answers a classic member in the version of its subscription.
func (g *group) encodeAssignment(mem *member) []byte {
	subscription := kbin.Reader{Src: mem.Protocols[0].Metadata}
	a := kmsg.ConsumerMemberAssignment{Version: min(subscription.Int16(), newestConsumerVersion)}
	for _, s := range g.namedShares(sortedPartitions(mem.assigned)) {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: s.Topic, Partitions: s.Partitions})
	}
	return a.AppendTo(nil)
}
