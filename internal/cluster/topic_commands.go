package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// NewTopic describes a topic to create.
type NewTopic struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	// Factor is 0 to follow the cluster's default.
	Factor int16 `json:"factor,omitempty"`
	// Assignment, unless nil, places every partition and sets the factor.
	Assignment Assignment     `json:"assignment,omitzero"`
	Settings   []ConfigChange `json:"settings,omitempty"`
	Origin     *Origin        `json:"origin,omitempty"`
}

// CreateTopic returns the topic once its partitions serve. A dry run returns
// what would be created.
func (c *Cluster) CreateTopic(ctx context.Context, topic NewTopic, dryRun bool) (*Topic, error) {
	return c.addAndAwait(ctx, command{CreateTopic: &createTopic{topic, newID(), time.Now().UTC(), c.down()}}, 0, dryRun)
}

type createTopic struct {
	NewTopic
	ID   ID        `json:"id"`
	Time time.Time `json:"time"`
	Down []int32   `json:"down,omitempty"` // nodes to avoid
}

func (c *createTopic) plan(v *View) (edit, error) {
	t := &Topic{ID: c.ID, Namespace: c.Namespace, Name: c.Name, Created: c.Time, RequestedFactor: c.Factor, Origin: c.Origin}
	if err := cmp.Or(v.checkNameIsFree(t.path()), v.checkOrigin(t)); err != nil {
		return edit{}, err
	}
	t.PriorProducers = v.Deleted.priorProducers(t)
	if err := t.reconfigure(c.Settings); err != nil {
		return edit{}, err
	}
	if len(c.Assignment) > 0 {
		t.RequestedFactor = int16(len(c.Assignment[0]))
	}
	return v.addPartitions(t, growth{c.Partitions, v.factorOf(t), c.Assignment, c.Down})
}

func (v *View) checkNameIsFree(p path) error {
	if !slices.Contains(v.Namespaces, p.namespace) {
		return fmt.Errorf("%w: %q", ErrUnknownNamespace, p.namespace)
	}
	if err := CheckTopicName(p.topic); err != nil {
		return err
	}
	if v.topics.get(p) != nil {
		return fmt.Errorf("%w: %s", ErrTopicExists, p.topic)
	}
	lookalike, _ := lookalikeOf(p)
	if other := v.lookalikes.get(lookalike); other != "" {
		return fmt.Errorf("%w: %s differs from the topic %s only in '.' and '_'", ErrInvalidTopic, p.topic, other)
	}
	return nil
}

// topicKey names the topic that a command changes. It holds the id, so that the
// command cannot strike a successor of the same name.
type topicKey struct {
	Namespace string `json:"namespace"`
	ID        ID     `json:"id"`
}

func (t *Topic) key() topicKey { return topicKey{t.Namespace, t.ID} }

// copyFrom returns a copy of the topic, whose own fields the caller may set.
func (k topicKey) copyFrom(v *View) (*Topic, error) {
	t := v.TopicByID(k.ID)
	if t == nil || t.Namespace != k.Namespace {
		return nil, ErrUnknownTopic
	}
	return new(*t), nil
}

// GrowTopic raises the number of partitions to total. The assignment, unless
// nil, places the new ones.
func (c *Cluster) GrowTopic(ctx context.Context, t *Topic, total int32, assignment Assignment, dryRun bool) (*Topic, error) {
	return c.addAndAwait(ctx, command{GrowTopic: &growTopic{t.key(), total, assignment, c.down()}}, len(t.Partitions), dryRun)
}

type growTopic struct {
	topicKey
	Total      int32      `json:"total"`
	Assignment Assignment `json:"assignment,omitzero"`
	Down       []int32    `json:"down,omitempty"` // nodes to avoid
}

func (g *growTopic) plan(v *View) (edit, error) {
	t, err := g.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if int(g.Total) <= len(t.Partitions) {
		return edit{}, fmt.Errorf("%w: %s has %d and can only gain more, so it cannot go to %d",
			ErrInvalidPartitions, t.Name, len(t.Partitions), g.Total)
	}
	return v.addPartitions(t, growth{g.Total, v.factorOf(t), g.Assignment, g.Down})
}

// AlterTopic makes all of the changes to a topic's settings, or none. With
// reset, it starts from the defaults.
func (c *Cluster) AlterTopic(ctx context.Context, t *Topic, changes []ConfigChange, reset, dryRun bool) (*Topic, error) {
	return c.changeTopic(ctx, command{AlterTopic: &alterTopic{t.key(), reset, changes}}, dryRun)
}

type alterTopic struct {
	topicKey
	Reset   bool           `json:"reset,omitempty"`
	Changes []ConfigChange `json:"changes,omitempty"`
}

func (a *alterTopic) plan(v *View) (edit, error) {
	t, err := a.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if a.Reset {
		t.Overrides = nil
	}
	if err := t.reconfigure(a.Changes); err != nil {
		return edit{}, err
	}
	return edit{header: v.header, topics: []*Topic{t}}, nil
}

// DeleteTopic removes a topic with its events, its rules and the roles on it.
func (c *Cluster) DeleteTopic(ctx context.Context, t *Topic) error {
	_, err := c.change(ctx, command{DeleteTopic: &deleteTopic{t.key()}}, false)
	return err
}

type deleteTopic struct{ topicKey }

func (d *deleteTopic) plan(v *View) (edit, error) {
	t, err := d.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	e := edit{header: v.header, removeTopics: []*Topic{t}, removeRules: slices.Collect(v.Rules(t.Namespace, t.Name))}
	e.header.Deleted, e.policy.namespace = v.Deleted.with(t, v.NextProducer), v.withoutRoles(t, "")
	return e, nil
}
