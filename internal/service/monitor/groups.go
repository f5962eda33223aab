package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// peerPatience is for the calls that a snapshot makes. Without their answers it still has most of its figures.
const peerPatience = 2 * time.Second

// GroupFigures is a Kafka group, or those partitions of a hub's consumer group that the node leads.
type GroupFigures struct {
	Namespace, Name, Protocol string
	Members                   int // of a Kafka group
	// Lags are in order of topic and partition.
	Lags []PartitionLag
}

// PartitionLag is a group's place in a partition. Events and Seconds are -1 where they are unknown.
type PartitionLag struct {
	Topic     string
	Partition int32
	Offset    record.Offset
	Events    int64
	Seconds   float64

	topic cluster.ID
}

func (s *Service) groups(ctx context.Context, view *cluster.View, scope Scope) []GroupFigures {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	hubGroups := make(chan []GroupFigures, 1)
	go func() {
		groups := s.hubGroups(ctx, view, scope)
		s.measure(ctx, view, groups)
		hubGroups <- groups
	}()
	groups := s.kafkaGroups(view, scope)
	s.measure(ctx, view, groups)
	groups = append(groups, <-hubGroups...)
	for i := range groups {
		g := &groups[i]
		slices.SortFunc(g.Lags, func(a, b PartitionLag) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		if scope.Brief {
			g.Lags = ByTopic(g.Lags)
		}
	}
	return groups
}

// ByTopic joins sorted lags: it adds up offsets and events, and takes the oldest age.
func ByTopic(lags []PartitionLag) (sums []PartitionLag) {
	for _, lag := range lags {
		if len(sums) == 0 || sums[len(sums)-1].Topic != lag.Topic {
			sums = append(sums, PartitionLag{Topic: lag.Topic})
		}
		sum := &sums[len(sums)-1]
		sum.Offset, sum.Events, sum.Seconds = sum.Offset+lag.Offset, sum.Events+max(lag.Events, 0), max(sum.Seconds, lag.Seconds)
	}
	return sums
}

// kafkaGroups are those that this node coordinates, with or without members.
func (s *Service) kafkaGroups(view *cluster.View, scope Scope) (groups []GroupFigures) {
	for _, survey := range s.Broker.SurveyGroups(scope.Namespace) {
		g := GroupFigures{Namespace: survey.ID.Namespace, Name: survey.ID.Name, Protocol: Kafka, Members: survey.Members}
		for p, offset := range survey.Offsets {
			if t := view.TopicByID(p.Topic); t != nil && offset >= 0 && t.CheckPartition(p.Index) == nil {
				g.Lags = append(g.Lags, PartitionLag{Topic: t.Name, Partition: p.Index, Offset: offset, topic: t.ID})
			}
		}
		if view.Namespace(g.Namespace) != nil && g.Members+len(g.Lags) > 0 {
			groups = append(groups, g)
		}
	}
	return groups
}

// readersHere gives the positions of this node's readers in a namespace or, with "", in all.
func (s *Service) readersHere(_ context.Context, namespace string) ([]broker.ReaderPosition, error) {
	view := s.cluster.View()
	return slices.DeleteFunc(s.Broker.ReaderPositions(), func(p broker.ReaderPosition) bool {
		t := view.TopicByID(p.Topic)
		return t == nil || !Scope{Namespace: namespace}.has(t.Namespace)
	}), nil
}

// hubGroups asks every node, since a reader may be connected to any.
func (s *Service) hubGroups(ctx context.Context, view *cluster.View, scope Scope) (groups []GroupFigures) {
	type seat struct {
		topic *cluster.Topic
		group string
		index int32
	}
	seats := map[seat]broker.ReaderPosition{}
	answers, _ := s.readers.askAll(ctx, scope.Namespace)
	for _, p := range slices.Concat(answers...) {
		t := view.TopicByID(p.Topic)
		if t == nil || t.CheckPartition(p.Partition) != nil || s.cluster.Leader(t.Partitions[p.Partition]).Node != s.cluster.Self() {
			continue
		}
		if g, err := t.ConsumerGroup(p.Group); err == nil {
			at := seat{t, g.Name, p.Partition}
			if other, taken := seats[at]; !taken || speaksFor(p, other) {
				seats[at] = p
			}
		}
	}
	index := map[seat]int{}
	for at, p := range seats {
		key := seat{topic: at.topic, group: at.group}
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, GroupFigures{Namespace: at.topic.Namespace, Name: at.group, Protocol: AMQP})
		}
		g := &groups[index[key]]
		g.Lags = append(g.Lags, PartitionLag{Topic: at.topic.Name, Partition: at.index, Offset: p.Next, topic: at.topic.ID})
	}
	return groups
}

// speaksFor prefers the slowest of the readers that are there, or else the last to leave.
func speaksFor(p, other broker.ReaderPosition) bool {
	if p.Left.IsZero() {
		return !other.Left.IsZero() || p.Next < other.Next
	}
	return !other.Left.IsZero() && p.Left.After(other.Left)
}
