package cluster

import (
	"cmp"
	"slices"
)

// balancer works out the moves that bring the placements nearer to what they
// should be. It does no I/O. Every move that is not forced lowers a sum of
// squares (copies in a rack, then of a topic on a node, then of all topics, and
// the same for leaders), so repeating it ends.
type balancer struct {
	view   *View
	health health
	// leader tells who leads a partition. One without a leader cannot change.
	leader func(Placement) Leader
	// room is how many more partitions may start to copy or drop replicas.
	room int

	layout layout
	moves  []move
	moved  map[uint64][]int32 // where each group goes
}

// plan puts what safety needs ahead of what only evens the load.
func (b *balancer) plan() []move {
	b.layout, b.moved = newLayout(b.view, b.health), map[uint64][]int32{}
	b.pass(b.mend)
	// A node that is only restarting must find its partitions where it left them.
	if !slices.ContainsFunc(b.layout, func(s *site) bool { return !s.open && !s.leaving && !s.gone }) {
		b.pass(b.evenReplicas)
		b.pass(b.evenLeaders)
	}
	return b.moves
}

// pass lets a rule choose new holders, or nil, for each partition.
func (b *balancer) pass(rule func(t *Topic, p Placement, holders []*site) []*site) {
	for t := range b.view.topics.all() {
		b.layout.focus(t, b.moved)
		for i, p := range t.Partitions {
			if b.moved[p.Group] != nil {
				continue
			}
			holders := b.layout.sites(p.Wanted())
			next := rule(t, p, holders)
			if next == nil || slices.Equal(next, holders) || b.leader(p).Node == NoNode {
				continue
			}
			if len(next) != len(holders) || len(without(next, holders)) > 0 {
				if b.room <= 0 {
					continue
				}
				b.room--
			}
			count(holders, -1)
			count(next, 1)
			b.moved[p.Group] = idsOf(next)
			b.moves = append(b.moves, move{PartitionRef{t.ID, int32(i)}, p.Replicas, p.Pinned, b.moved[p.Group]})
		}
	}
}

// mend gives a partition the right number of copies, on nodes that stay.
func (b *balancer) mend(t *Topic, p Placement, holders []*site) []*site {
	want := b.view.wantedCopies(t, p)
	if len(holders) == want && !slices.ContainsFunc(holders, func(s *site) bool { return s.leaving || s.gone }) {
		return nil
	}
	next := slices.Clone(holders)
	for len(next) > want {
		next = without(next, []*site{b.leastNeeded(p, next)})
	}
	for _, s := range slices.Clone(next) {
		if !s.leaving && !s.gone {
			continue
		}
		others := without(next, []*site{s})
		switch successor := b.layout.bestFor(p.Group, others); {
		case successor != nil && successor.open:
			next = replaced(next, s, successor)
		case successor == nil && len(others) > 0: // every node that stays has a copy
			next = others
		}
	}
	grown := next
	for len(grown) < want {
		s := b.layout.bestFor(p.Group, grown)
		if s == nil || !s.open {
			break
		}
		grown = append(slices.Clip(grown), s)
	}
	// Two copies stop at the loss of either node, so they are no step towards three.
	if len(grown) == 2 && want > 2 {
		return next
	}
	return grown
}

// Copies is how many the topic's first partition should have.
func (v *View) Copies(t *Topic) int { return v.wantedCopies(t, t.Partitions[0]) }

// wantedCopies follows the topic's factor. When the default falls with the number
// of nodes, the copies that remain are kept.
func (v *View) wantedCopies(t *Topic, p Placement) int {
	switch {
	case p.Pinned:
		return len(p.Replicas)
	case t.RequestedFactor > 0:
		return int(t.RequestedFactor)
	}
	return min(max(len(p.Replicas), v.DefaultFactor()), usualFactor)
}

func (b *balancer) leastNeeded(p Placement, holders []*site) *site {
	inSync := b.leader(p).InSync
	return slices.MaxFunc(holders, func(x, y *site) int {
		return cmp.Or(
			trueFirst(x.open, y.open),
			trueFirst(slices.Contains(inSync, x.id), slices.Contains(inSync, y.id)),
			cmp.Compare(rackmates(x, holders), rackmates(y, holders)),
			byReplicas(x, y),
		)
	})
}

// atRest reports whether a partition may move only to even the load.
func atRest(p Placement, holders []*site) bool {
	return !p.Pinned && !p.Moving() && !slices.ContainsFunc(holders, func(s *site) bool { return !s.open })
}

// evenReplicas moves one copy to a rack or a node that has fewer.
func (b *balancer) evenReplicas(_ *Topic, p Placement, holders []*site) []*site {
	if !atRest(p, holders) {
		return nil
	}
	var best []*site
	bestGain := gain{}
	// From the last, so that of equal moves the one that keeps the leader wins.
	for i, from := range slices.Backward(holders) {
		others := slices.Delete(slices.Clone(holders), i, i+1)
		for _, to := range b.layout {
			if !to.open || slices.Contains(holders, to) {
				continue
			}
			g := gain{
				rackmates(from, others) - rackmates(to, others),
				from.topic.replicas - 1 - to.topic.replicas,
				from.total.replicas - 1 - to.total.replicas,
			}
			if g.exceeds(bestGain) {
				best, bestGain = replaced(holders, from, to), g
			}
		}
	}
	return best
}

// evenLeaders prefers another holder as the leader, which copies nothing.
func (b *balancer) evenLeaders(_ *Topic, p Placement, holders []*site) []*site {
	if !atRest(p, holders) {
		return nil
	}
	from, to := holders[0], slices.MinFunc(holders, byLeaders)
	if g := (gain{0, from.topic.leaders - 1 - to.topic.leaders, from.total.leaders - 1 - to.total.leaders}); !g.exceeds(gain{}) {
		return nil
	}
	return ledBy(holders, to)
}

// gain is what a move does for the racks, for its topic and for all topics, in
// order of weight.
type gain [3]int

func (g gain) exceeds(other gain) bool { return slices.Compare(g[:], other[:]) > 0 }
