package cluster

import (
	"context"
	"fmt"
)

// Origin makes a topic a mirror's read-only copy.
type Origin struct {
	// Mirror is that mirror's serial.
	Mirror int64 `json:"mirror"`
	// Topic is the id at the source, if that has topic ids.
	Topic ID `json:"topic,omitzero"`
	// Starts are where the source's partitions began when the topic was created, unless all began at 0.
	Starts []int64 `json:"starts,omitempty"`
	// Adopted says that the topic was an ordinary one before, whose events may differ from the source's.
	Adopted bool `json:"adopted,omitempty"`
}

// MirroredTopics returns a mirror's read-only topics in order of name.
func (v *View) MirroredTopics(m *Mirror) (topics []*Topic) {
	for t := range v.Topics(m.Namespace) {
		if t.Origin != nil && t.Origin.Mirror == m.Serial {
			topics = append(topics, t)
		}
	}
	return topics
}

// checkOrigin keeps a topic from joining a mirror whose promotion would miss it.
func (v *View) checkOrigin(t *Topic) error {
	if t.Origin == nil {
		return nil
	}
	if m := v.MirrorBySerial(t.Origin.Mirror); m == nil || m.Namespace != t.Namespace || !m.State.Follows() {
		return fmt.Errorf("%w: the mirror takes no more topics", ErrConflict)
	}
	return nil
}

// AdoptTopic makes an ordinary topic a mirror's.
func (c *Cluster) AdoptTopic(ctx context.Context, t *Topic, origin Origin) (*Topic, error) {
	origin.Adopted = true
	return c.changeTopic(ctx, command{AdoptTopic: &adoptTopic{t.key(), origin}}, false)
}

type adoptTopic struct {
	topicKey
	Origin Origin `json:"origin"`
}

func (a *adoptTopic) plan(v *View) (edit, error) {
	t, err := a.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if t.Origin != nil {
		return edit{}, fmt.Errorf("%w: %s belongs to a mirror", ErrConflict, t.Name)
	}
	t.Origin, t.Config.Mirrored = new(a.Origin), true
	t.Frozen, t.Config.Frozen = false, false
	return edit{header: v.header, topics: []*Topic{t}}, v.checkOrigin(t)
}
