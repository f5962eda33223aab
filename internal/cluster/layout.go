package cluster

import (
	"cmp"
	"slices"
)

// load counts the wanted copies on a node, and how many of them it should lead.
type load struct{ replicas, leaders int }

// health names the nodes that do not work at present.
type health struct {
	down []int32 // or stopping
	gone []int32 // down for so long that their copies are made again elsewhere
}

// site is a node while partitions are being placed.
type site struct {
	id   int32
	rack string
	// leaving and gone sites give up their copies. Only open ones get more.
	open, leaving, gone bool
	// total counts all topics, and topic the one at hand.
	total, topic load
}

// layout weighs the nodes against each other. Each topic is evened out first,
// since one topic may carry all the traffic, and then all topics together.
//
// Apply calls spread, so what spread chooses is part of the stored format.
type layout []*site

func newLayout(v *View, h health) layout {
	l := make(layout, len(v.Nodes))
	for i, n := range v.Nodes {
		l[i] = &site{
			id: n.ID, rack: n.Rack, total: v.loads[n.ID],
			open: !n.Leaving && !slices.Contains(h.down, n.ID), leaving: n.Leaving, gone: slices.Contains(h.gone, n.ID),
		}
	}
	return l
}

// sites returns those of the nodes, which are members, in their order.
func (l layout) sites(nodes []int32) []*site {
	sites := make([]*site, len(nodes))
	for i, node := range nodes {
		at, _ := slices.BinarySearchFunc(l, node, func(s *site, id int32) int { return cmp.Compare(s.id, id) })
		sites[i] = l[at]
	}
	return sites
}

// focus makes t the topic at hand, with some of its groups moved to other nodes.
func (l layout) focus(t *Topic, moved map[uint64][]int32) {
	for _, s := range l {
		s.topic = load{}
	}
	for _, p := range t.Partitions {
		nodes := moved[p.Group]
		if nodes == nil {
			nodes = p.Wanted()
		}
		for i, s := range l.sites(nodes) {
			s.topic.add(i, 1)
		}
	}
}

// add counts n copies that have this position in their partition's list.
func (l *load) add(position, n int) {
	l.replicas += n
	if position == 0 {
		l.leaders += n
	}
}

// count adds a partition of the topic at hand to its sites, or with -1 takes it away.
func count(holders []*site, n int) {
	for i, s := range holders {
		s.topic.add(i, n)
		s.total.add(i, n)
	}
}

// spread places new partitions of t, whose groups are numbered from first on.
func (l layout) spread(t *Topic, first uint64, partitions, factor int) Assignment {
	l.focus(t, nil)
	assignment := make(Assignment, partitions)
	for i := range assignment {
		var holders []*site
		for range factor {
			holders = append(holders, l.bestFor(first+uint64(i), holders))
		}
		holders = ledBy(holders, slices.MinFunc(holders, byLeaders))
		count(holders, 1)
		assignment[i] = idsOf(holders)
	}
	return assignment
}

// bestFor returns the site that should join a group's holders, or nil if only
// leaving ones are left. It is not open unless an open one is left.
func (l layout) bestFor(group uint64, holders []*site) (best *site) {
	for _, s := range l {
		if s.leaving || slices.Contains(holders, s) {
			continue
		}
		if best == nil || cmp.Or(
			trueFirst(s.open, best.open),
			cmp.Compare(rackmates(s, holders), rackmates(best, holders)),
			byReplicas(s, best),
			cmp.Compare(shuffled(group, s.id), shuffled(group, best.id)),
		) < 0 {
			best = s
		}
	}
	return best
}

func byReplicas(a, b *site) int {
	return cmp.Or(cmp.Compare(a.topic.replicas, b.topic.replicas), cmp.Compare(a.total.replicas, b.total.replicas))
}

func byLeaders(a, b *site) int {
	return cmp.Or(trueFirst(a.open, b.open), cmp.Compare(a.topic.leaders, b.topic.leaders), cmp.Compare(a.total.leaders, b.total.leaders))
}

// rackmates counts the other holders in the rack of s.
func rackmates(s *site, holders []*site) (n int) {
	for _, other := range holders {
		if other != s && other.rack == s.rack {
			n++
		}
	}
	return n
}

// shuffled orders the nodes differently for each group. Were ties broken alike,
// nodes would fall into fixed teams, and only its team could relieve a lost node.
func shuffled(group uint64, node int32) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := (group<<16 | uint64(node)) * odd
	return (x ^ x>>32) * odd
}

func ledBy(holders []*site, leader *site) []*site {
	return append([]*site{leader}, without(holders, []*site{leader})...)
}

func idsOf(sites []*site) []int32 {
	ids := make([]int32, len(sites))
	for i, s := range sites {
		ids[i] = s.id
	}
	return ids
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
