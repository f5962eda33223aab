package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Reassignment sends a partition to these nodes and pins it there. Without
// nodes, it turns the present move back.
type Reassignment struct {
	PartitionRef
	Nodes []int32 `json:"nodes,omitzero"`
	// KeepFactor refuses a change in the number of copies.
	KeepFactor bool `json:"keep_factor,omitempty"`
}

// Reassign starts the moves that are valid, and returns a refusal or nil for each.
func (c *Cluster) Reassign(ctx context.Context, wanted []Reassignment) []error {
	if err := c.Sync(ctx); err != nil {
		return slices.Repeat([]error{err}, len(wanted))
	}
	var valid reassign
	r, refusals := c.View().revise(), make([]error, len(wanted))
	for i, one := range wanted {
		if refusals[i] = one.applyTo(r); refusals[i] == nil {
			valid.Partitions = append(valid.Partitions, one)
		}
	}
	if len(valid.Partitions) > 0 {
		_, err := c.change(ctx, command{Reassign: &valid}, false)
		for i := range refusals {
			refusals[i] = cmp.Or(refusals[i], err)
		}
	}
	return refusals
}

func (a Reassignment) applyTo(r *revision) error {
	p, ok := r.get(a.PartitionRef)
	if !ok {
		return ErrUnknownPartition
	}
	nodes, copies := a.Nodes, len(p.Replicas)
	if p.Moving() {
		copies = len(p.Before)
	}
	switch {
	case nodes == nil && len(p.Adding())+len(p.Removing()) == 0:
		return ErrNotMoving
	case nodes == nil:
		nodes = p.Before
	case a.KeepFactor && len(nodes) != copies:
		return fmt.Errorf("%w: the partition has %d replicas, and the request does not allow %d", ErrInvalidReplicationFactor, copies, len(nodes))
	}
	if err := r.view.checkNodes(nodes, p.Wanted()); err != nil {
		return err
	}
	if p = r.header.reassign(p, nodes); len(p.voters()) == 0 {
		return fmt.Errorf("%w: the copies on these nodes are being rebuilt", ErrInvalidAssignment)
	}
	p.Pinned = true
	r.set(a.PartitionRef, p)
	return nil
}

type reassign struct {
	Partitions []Reassignment `json:"partitions"`
}

func (c *reassign) plan(v *View) (edit, error) {
	r := v.revise()
	for _, one := range c.Partitions {
		// A move that has ended since it was checked is too late to turn back.
		if err := one.applyTo(r); err != nil && !errors.Is(err, ErrNotMoving) {
			return edit{}, err
		}
	}
	// Kafka's way to change a topic's factor is to reassign all of its partitions.
	for _, t := range r.topics {
		copies := t.ReplicationFactor()
		differs := func(p Placement) bool { return !p.Pinned || len(p.Replicas) != copies }
		if t.Namespace != internalNamespace && copies != v.factorOf(t) && !slices.ContainsFunc(t.Partitions, differs) {
			t.RequestedFactor = int16(copies)
		}
	}
	return r.edit, nil
}

// SetFactor changes the number of copies of all of a topic's partitions, pinned
// ones too. With 0 the topic follows the default. The controller does the moving.
func (c *Cluster) SetFactor(ctx context.Context, t *Topic, factor int16, dryRun bool) (*Topic, error) {
	return c.changeTopic(ctx, command{SetFactor: &setFactor{t.key(), factor}}, dryRun)
}

type setFactor struct {
	topicKey
	Factor int16 `json:"factor"`
}

func (s *setFactor) plan(v *View) (edit, error) {
	if _, err := s.copyFrom(v); err != nil {
		return edit{}, err
	}
	if err := v.checkFactor(int(s.Factor)); err != nil && s.Factor != 0 {
		return edit{}, err
	}
	r := v.revise()
	t := r.topic(s.ID)
	t.RequestedFactor = s.Factor
	for i, p := range t.Partitions {
		t.Partitions[i].Pinned = p.Pinned && len(p.Replicas) == v.factorOf(t)
	}
	return r.edit, nil
}

// unpin hands the partitions that people have placed back to the controller. One
// with more or fewer copies than its topic's factor stays pinned, and so keeps them.
func (c *Cluster) unpin(ctx context.Context) error {
	_, err := c.change(ctx, command{Unpin: &unpin{}}, false)
	return err
}

type unpin struct{}

func (*unpin) plan(v *View) (edit, error) {
	r := v.revise()
	for ref, p := range v.placements() {
		if p.Pinned && len(p.Replicas) == v.factorOf(v.TopicByID(ref.Topic)) {
			p.Pinned = false
			r.set(ref, p)
		}
	}
	return r.edit, nil
}
