package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// NewTopic describes a topic to create.
type NewTopic struct {
	Name string
	// Partitions and ReplicationFactor are 0 for the defaults.
	Partitions        int32
	ReplicationFactor int16
	// Assignment, unless nil, stands in for those two.
	Assignment cluster.Assignment
	Settings   map[string]string
	// DryRun checks everything and creates nothing.
	DryRun bool
}

// CreateTopic returns the topic once it serves.
func (s *Session) CreateTopic(ctx context.Context, n NewTopic) (*cluster.Topic, error) {
	if err := s.authorize(access.CreateTopic, n.Name); err != nil {
		return nil, err
	}
	switch {
	case n.Assignment != nil:
		n.Partitions = int32(len(n.Assignment))
	case n.Partitions == 0:
		n.Partitions = s.broker.defaultPartitions
	}
	t, err := s.changeTopic(nil, n.DryRun, func(dryRun bool) (*cluster.Topic, error) {
		// The dry run brings the view up to date, and the name may then be another namespace's.
		if err := s.check(access.CreateTopic, n.Name); err != nil {
			return nil, err
		}
		return s.broker.cluster.CreateTopic(ctx, cluster.NewTopic{
			Namespace: s.Namespace(), Name: n.Name, Partitions: n.Partitions, Factor: s.broker.capFactor(n.ReplicationFactor),
			Assignment: n.Assignment, Settings: cluster.SetAll(n.Settings),
		}, dryRun)
	})
	if err == nil && !n.DryRun {
		s.audit("topic created", "topic", t.Name, "partitions", len(t.Partitions), "settings", t.Overrides)
	}
	return t, err
}

// TopicForUse is Topic, except that with Dev it creates a topic that is missing,
// if the session has the right to.
func (s *Session) TopicForUse(ctx context.Context, name string) (*cluster.Topic, error) {
	ref := TopicRef{Name: name}
	t, err := s.Topic(ref)
	if !errors.Is(err, cluster.ErrUnknownTopic) || !s.broker.dev || !s.May(access.CreateTopic, name) {
		return t, err
	}
	t, err = s.CreateTopic(ctx, NewTopic{Name: name})
	if errors.Is(err, cluster.ErrTopicExists) {
		return s.Topic(ref)
	}
	return t, err
}

// Growth describes more partitions for a topic.
type Growth struct {
	Total int32
	// Assignment, unless nil, places the new partitions.
	Assignment cluster.Assignment
	// DryRun checks everything and changes nothing.
	DryRun bool
}

// GrowTopic returns the topic once the new partitions serve.
func (s *Session) GrowTopic(ctx context.Context, name string, g Growth) (*cluster.Topic, error) {
	t, err := s.topic(access.AlterTopic, TopicRef{Name: name})
	if err != nil {
		return nil, err
	}
	if t.Config.Mirrored {
		return nil, fmt.Errorf("%w: %s has the source's until its mirror is promoted", cluster.ErrInvalidPartitions, t.Name)
	}
	t, err = s.broker.cluster.GrowTopic(ctx, t, g.Total, g.Assignment, g.DryRun)
	if err == nil && !g.DryRun {
		s.audit("topic grown", "topic", t.Name, "partitions", len(t.Partitions))
	}
	return t, err
}

// Alteration describes changes to a topic's settings.
type Alteration struct {
	Changes []cluster.ConfigChange
	// Reset returns every other setting to its default.
	Reset bool
	// DryRun checks everything and changes nothing.
	DryRun bool
}

// AlterTopic makes all of the changes or none, and returns the topic once they
// are in force.
func (s *Session) AlterTopic(ctx context.Context, name string, a Alteration) (*cluster.Topic, error) {
	t, err := s.topic(access.AlterTopicSettings, TopicRef{Name: name})
	if err != nil {
		return nil, err
	}
	t, err = s.changeTopic(t, a.DryRun, func(dryRun bool) (*cluster.Topic, error) {
		return s.broker.cluster.AlterTopic(ctx, t, a.Changes, a.Reset, dryRun)
	})
	if err == nil && !a.DryRun {
		s.audit("topic altered", "topic", t.Name, "settings", t.Overrides)
	}
	return t, err
}

// DeleteTopic removes a topic with its events and rules, and returns what it was.
func (s *Session) DeleteTopic(ctx context.Context, ref TopicRef) (*cluster.Topic, error) {
	t, err := s.topic(access.DeleteTopic, ref)
	if err != nil {
		return nil, err
	}
	if err := s.broker.cluster.DeleteTopic(ctx, t); err != nil {
		return nil, err
	}
	s.audit("topic deleted", "topic", t.Name)
	return t, nil
}

// ErrKeepsRecords is DeleteRecords' refusal of a topic that is only compacted.
var ErrKeepsRecords = errors.New("events can be deleted only from a topic whose cleanup.policy includes delete")

// AllRecords, as DeleteRecords' offset, stands for the partition's end.
const AllRecords record.Offset = -1

// DeleteRecords durably drops a partition's events before an offset, and returns
// the partition's start, which never moves back.
func (s *Session) DeleteRecords(ctx context.Context, topic string, index int32, before record.Offset) (record.Offset, error) {
	t, err := s.topicWith(access.DeleteRecords, TopicRef{Name: topic}, index)
	if err != nil {
		return 0, err
	}
	if !t.Config.Delete {
		return 0, ErrKeepsRecords
	}
	start, err := s.broker.trim.CallWithin(ctx, s.reach, t, index, before)
	// Kafka Streams trims its repartition topics twice a minute, which would crowd out all else.
	if err == nil && !strings.HasSuffix(t.Name, "-repartition") {
		s.audit("events deleted", "topic", t.Name, "partition", index, "before", start)
	}
	return start, err
}

func trim(ctx context.Context, p peer.Led, before record.Offset) (record.Offset, error) {
	// A deposed leader's end may be too low.
	if err := p.Sync(ctx); err != nil {
		return 0, err
	}
	end := p.Status().End
	if before == AllRecords {
		before = end
	}
	if before < 0 || before > end {
		return 0, fmt.Errorf("%w: cannot delete before %d in a partition that ends at %d", partition.ErrOutOfRange, before, end)
	}
	return p.DeleteBefore(ctx, before)
}
