package cluster

import (
	"context"
	"errors"
	"slices"
	"time"
)

// EnsureInternal returns an internal topic that is made at its first use, so that a
// cluster pays only for those that it needs. The settings amend those of all internal topics.
func (c *Cluster) EnsureInternal(ctx context.Context, name string, partitions int32, settings ...ConfigChange) (*Topic, error) {
	if t := c.Internal(name); t != nil {
		return t, nil
	}
	topic := NewTopic{Name: name, Partitions: partitions, Settings: slices.Concat(internalSettings, settings)}
	t, err := c.addAndAwait(ctx, command{CreateInternal: &createInternal{topic, newID(), time.Now().UTC(), c.down()}}, 0, false)
	if errors.Is(err, ErrTopicExists) {
		return c.Internal(name), nil
	}
	return t, err
}

type createInternal createTopic

func (c *createInternal) plan(v *View) (edit, error) {
	if v.Topic(internalNamespace, c.Name) != nil {
		return edit{}, ErrTopicExists
	}
	t := &Topic{ID: c.ID, Namespace: internalNamespace, Name: c.Name, Created: c.Time}
	if err := t.reconfigure(c.Settings); err != nil {
		return edit{}, err
	}
	return v.addPartitions(t, growth{total: c.Partitions, factor: v.factorOf(t), down: c.Down})
}
