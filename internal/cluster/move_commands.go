package cluster

import (
	"slices"

	"caudal/internal/replica"
)

// PartitionRef names a partition.
type PartitionRef struct {
	Topic     ID    `json:"topic"`
	Partition int32 `json:"partition"`
}

func (v *View) placement(ref PartitionRef) (Placement, bool) {
	t := v.TopicByID(ref.Topic)
	if t == nil || ref.Partition < 0 || int(ref.Partition) >= len(t.Partitions) {
		return Placement{}, false
	}
	return t.Partitions[ref.Partition], true
}

// revision builds the edit of a command that changes many placements.
type revision struct {
	edit
	view   *View
	copies map[ID]*Topic
}

func (v *View) revise() *revision { return &revision{edit{header: v.header}, v, map[ID]*Topic{}} }

// get returns a placement as it has been revised so far.
func (r *revision) get(ref PartitionRef) (Placement, bool) {
	p, ok := r.view.placement(ref)
	if t := r.copies[ref.Topic]; ok && t != nil {
		p = t.Partitions[ref.Partition]
	}
	return p, ok
}

func (r *revision) set(ref PartitionRef, p Placement) {
	r.topic(ref.Topic).Partitions[ref.Partition] = p
}

// topic returns the revision's own copy of a topic.
func (r *revision) topic(id ID) *Topic {
	t := r.copies[id]
	if t == nil {
		t = new(*r.view.TopicByID(id))
		t.Partitions = slices.Clone(t.Partitions)
		r.copies[id], r.topics = t, append(r.topics, t)
	}
	return t
}

// steer is one round of the controller's work. It was worked out from an earlier
// view, so what no longer fits is passed over, and the next round sees to it.
type steer struct {
	Settled []settlement `json:"settled,omitempty"`
	Moves   []move       `json:"moves,omitempty"`
}

// settlement says that a group has reached a version of its placement.
type settlement struct {
	PartitionRef
	Group   uint64 `json:"group"`
	Version uint64 `json:"version"`
}

// move sends a partition to other nodes, if From and Pinned still hold.
type move struct {
	PartitionRef
	From   []replica.ID `json:"from"`
	Pinned bool         `json:"pinned,omitempty"`
	To     []int32      `json:"to"`
}

func (s *steer) plan(v *View) (edit, error) {
	r := v.revise()
	for _, done := range s.Settled {
		if p, ok := r.get(done.PartitionRef); ok && p.Group == done.Group && p.Version == done.Version && p.Moving() {
			r.set(done.PartitionRef, p.settled())
		}
	}
	for _, m := range s.Moves {
		p, ok := r.get(m.PartitionRef)
		if !ok || !slices.Equal(p.Replicas, m.From) || p.Pinned != m.Pinned || v.checkNodes(m.To, p.Wanted()) != nil {
			continue
		}
		if p = r.header.reassign(p, m.To); len(p.voters()) > 0 {
			r.set(m.PartitionRef, p)
		}
	}
	return r.edit, nil
}

// replaceReplicas gives new ids to copies that their node cannot trust. Each
// successor starts empty on the same node, and votes only once it has caught up.
type replaceReplicas struct {
	Faults []fault `json:"faults"`
}

type fault struct {
	PartitionRef
	Replica replica.ID `json:"replica"`
	// Lost means that nothing of it is left. A damaged one stays until the group has let it go.
	Lost bool `json:"lost,omitempty"`
}

func (c *replaceReplicas) plan(v *View) (edit, error) {
	r := v.revise()
	for _, f := range c.Faults {
		p, ok := r.get(f.PartitionRef)
		if !ok || !slices.Contains(p.voters(), f.Replica) {
			continue
		}
		leaving, others := p.Leaving, len(p.voters())-1
		if f.Lost {
			others += len(p.Leaving)
		} else {
			leaving = append(slices.Clip(leaving), f.Replica)
		}
		if others > 0 {
			r.set(f.PartitionRef, p.revised(replaced(p.Replicas, f.Replica, r.header.newReplica(f.Replica.Node())), leaving))
		}
	}
	return r.edit, nil
}
