package simulation

import (
	"slices"
	"time"

	"caudal/internal/record"
)

// A size says how much a seed runs. Most mistakes need few things to go wrong, and
// show sooner in many small worlds, each with some kinds of fault, than in one large one.
type size struct {
	name                string
	nodes               [3]int
	twoGroups, allKinds bool
	faults              int
	// A fault lasts up to one of these times, and the next comes within gap.
	lengths []time.Duration
	gap     time.Duration
}

var (
	large = size{
		name: "large", nodes: [3]int{3, 4, 5}, twoGroups: true, allKinds: true,
		faults: 25, lengths: []time.Duration{time.Second, 4 * time.Second, 12 * time.Second}, gap: 1500 * time.Millisecond,
	}
	small = size{
		name: "small", nodes: [3]int{3, 3, 4},
		faults: 16, lengths: []time.Duration{300 * time.Millisecond, time.Second, 4 * time.Second}, gap: time.Second,
	}
)

// A target is what a fault may strike: a node, a second one, and a group.
type target struct {
	*world
	n, other *node
	g        *group
	lasts    time.Duration
}

type fault struct {
	name string
	// needs, if set, says whether the fault can strike now.
	needs  func(target) bool
	strike func(target)
}

func running(t target) bool { return t.n.host != nil && !t.n.paused() }

var (
	trim = fault{"the log's start moves", func(t target) bool { return t.g.leader() != nil }, func(t target) {
		t.g.deleteBefore(t.g.start + record.Offset(t.rng.Int64N(int64(max(t.g.end-t.g.start, 0))+1)))
	}}
	blackout = fault{"power cut on all nodes", nil, func(t target) {
		for _, n := range t.nodes {
			n.cutPower()
			t.after(t.upTo(time.Second), n.start)
		}
	}}
	// With a replica lost for good, a second move could leave no majority.
	move = fault{"replicas move", func(t target) bool { return len(t.g.lost) == 0 || t.g.settled() }, func(t target) {
		nodes := t.someNodes(1 + t.rng.IntN(len(t.nodes)))
		voters := min(len(nodes), []int{1, 2, 3, 3, 3, 5}[t.rng.IntN(6)])
		t.g.place(nodes[:voters], nodes[voters:])
	}}
)

var faults = []fault{
	trim, trim, move, move, blackout,
	{"kill", func(t target) bool { return t.n.host != nil }, func(t target) {
		t.n.kill()
		t.after(t.lasts, t.n.start)
	}},
	{"power cut", nil, func(t target) {
		t.n.cutPower()
		t.after(t.lasts, t.n.start)
	}},
	{"power cut set for a coming write", running, func(t target) { t.n.fuse = 1 + t.rng.IntN(40) }},
	{"node cut off", nil, func(t target) {
		t.isolate(t.n)
		t.after(t.lasts, t.mend)
	}},
	{"link cut one way", nil, func(t target) {
		t.note("node %d cannot reach node %d", t.n.id, t.other.id)
		t.n.links[t.other.id].cut = true
		t.after(t.lasts, t.mend)
	}},
	{"frames lost and reordered", nil, func(t target) {
		t.note("frames from and to node %d are lost and reordered", t.n.id)
		for _, peer := range t.nodes {
			t.n.links[peer.id].jumbledUntil, peer.links[t.n.id].jumbledUntil = t.now.Add(t.lasts), t.now.Add(t.lasts)
		}
	}},
	{"pause", running, func(t target) {
		t.note("node %d is paused", t.n.id)
		t.n.pausedUntil = t.now.Add(t.lasts / 2)
	}},
	{"false suspicion", running, func(t target) { t.n.suspect(t.other) }},
	{"wiped disk", canLoseItsDisk, func(t target) {
		t.wipe(t.n)
		t.after(t.lasts, t.n.start)
	}},
	{"clean stop, cut short", running, func(t target) {
		t.n.drain()
		t.killsDue++
		t.after(t.upTo(time.Second), func() {
			t.killsDue--
			t.n.kill()
		})
		t.after(time.Second+t.lasts, t.n.start)
	}},
	{"failing sync", running, func(t target) {
		t.note("the syncs of node %d fail", t.n.id)
		t.n.syncsFail = true
		t.after(t.lasts, t.n.repair)
	}},
	{"full disk", running, func(t target) {
		t.note("the disk of node %d is full", t.n.id)
		t.n.full = true
		t.n.disk.SetFreeBytes(1000)
		t.after(t.lasts, t.n.makeRoom)
	}},
}

func canLoseItsDisk(t target) bool {
	return !slices.ContainsFunc(t.groups, func(g *group) bool {
		return !g.settled() || len(g.leaving) > 0 || (len(g.plan.Voters) < 3 && slices.Contains(nodesOf(g.plan.Voters), t.n.id))
	})
}

// suffer lets faults overlap, and then ends them all.
func (w *world) suffer(size size) {
	kinds := slices.Clone(faults)
	if !size.allKinds {
		w.rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		// Images, and what a power cut leaves of them, need these.
		kinds = append(kinds[:3+w.rng.IntN(len(kinds)-3)], trim, move, blackout)
	}
	for range size.faults {
		w.run(w.upTo(size.gap))
		if f, t := kinds[w.rng.IntN(len(kinds))], w.aim(size); f.needs == nil || f.needs(t) {
			w.covered["faults"]++
			w.covered["faults: "+f.name]++
			f.strike(t)
		}
		for _, g := range w.groups {
			for _, c := range g.copies() {
				// The second may meet a late answer to the first.
				c.sync().then = func() { c.sync() }
			}
		}
	}
	w.await("every fault has struck", time.Minute, func() bool { return w.killsDue == 0 })
	w.mend()
	w.slowDisks = false
	for _, n := range w.nodes {
		n.fuse = 0
		n.makeRoom()
		n.repair()
		n.start()
	}
	w.await("no node is paused", time.Minute, func() bool { return !slices.ContainsFunc(w.nodes, (*node).paused) })
}

// aim takes a leader half of the time.
func (w *world) aim(size size) target {
	pair := w.someNodes(2)
	t := target{w, w.node(pair[0]), w.node(pair[1]), w.groups[w.rng.IntN(len(w.groups))], w.upTo(size.lengths[w.rng.IntN(len(size.lengths))])}
	if leader := t.g.leader(); leader != nil && leader.node != t.other && w.rng.IntN(2) == 0 {
		t.n = leader.node
	}
	return t
}

func (w *world) someNodes(n int) (nodes []int32) {
	for _, i := range w.rng.Perm(len(w.nodes))[:n] {
		nodes = append(nodes, int32(i+1))
	}
	return nodes
}

// drain is the start of a clean stop.
func (n *node) drain() {
	n.w.note("node %d drains", n.id)
	_ = n.host.HandOver(impatient) // It is only started.
	n.turn(n.host.Turn)
}

// repair restarts a node whose syncs fail. What they did not save may be gone.
func (n *node) repair() {
	if n.syncsFail {
		n.cutPower()
		n.start()
	}
}

func (n *node) makeRoom() {
	n.full = false
	n.disk.SetFreeBytes(1 << 40)
}
