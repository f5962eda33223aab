package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"caudal/internal/record"
)

var (
	onlySeed = flag.Uint64("seed", 0, "run this seed alone, and tell its story")
	seeds    = flag.Uint64("seeds", 80, "how many seeds to run")
)

func TestFaultsLoseNothing(t *testing.T) {
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runFaults(t, seed) })
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(3) {
		if first, second := runFaults(t, seed), runFaults(t, seed); first != second {
			t.Errorf("seed %d told two stories", seed)
		}
	}
	if first, second := runCompaction(t, 1), runCompaction(t, 1); first.group.w.history.Sum64() != second.group.w.history.Sum64() {
		t.Error("a seed told two stories of compaction")
	}
}

// runFaults returns a hash of all that happened.
func runFaults(t *testing.T, seed uint64) uint64 {
	w := newWorld(t, seed, 3+int(seed%3), func(w *world) {
		w.verbose, w.slowDisks, w.rebuildRate = *onlySeed != 0, seed%2 == 0, 20_000<<(seed%5)
	})
	w.addGroup(2, w.someNodes(3)...)
	w.addGroup(1+2*w.rng.IntN(2), w.someNodes(1+2*w.rng.IntN(2))...)
	var producers []*producer
	for _, g := range w.groups {
		producers = append(producers, g.produce(1, 130*time.Millisecond), g.produce(2, 470*time.Millisecond))
	}

	for range 25 {
		w.run(w.upTo(1500 * time.Millisecond))
		w.injectFault()
		for _, g := range w.groups {
			for _, c := range g.copies() {
				c.sync()
			}
		}
	}

	w.mend()
	w.slowDisks = false
	for _, n := range w.nodes {
		n.fuse = 0
		n.start()
	}
	for _, p := range producers {
		p.finish()
	}
	w.awaitRest()
	for _, g := range w.groups {
		g.checkWhole()
		g.write(3, 0, 10)
	}
	for _, n := range w.nodes {
		if len(n.broken) > 0 {
			w.fail("sound replicas call themselves broken: %v", n.broken)
		}
	}
	return w.history.Sum64()
}

func (w *world) someNodes(n int) (nodes []int32) {
	for _, i := range w.rng.Perm(len(w.nodes))[:n] {
		nodes = append(nodes, int32(i+1))
	}
	return nodes
}

func (w *world) injectFault() {
	pair, g := w.someNodes(2), w.groups[w.rng.IntN(len(w.groups))]
	n, other := w.node(pair[0]), w.node(pair[1])
	if leader := g.leader(); leader != nil && leader.node != other && w.rng.IntN(2) == 0 {
		n = leader.node
	}
	lasts := w.upTo([]time.Duration{time.Second, 4 * time.Second, 12 * time.Second}[w.rng.IntN(3)])
	switch w.rng.IntN(15) {
	case 0:
		n.kill()
		w.after(lasts, n.start)
	case 1:
		n.cutPower()
		w.after(lasts, n.start)
	case 2:
		n.fuse = 1 + w.rng.IntN(40)
	case 3:
		for _, n := range w.nodes {
			n.cutPower()
			w.after(w.upTo(time.Second), n.start)
		}
	case 4:
		w.isolate(n)
		w.after(lasts, w.mend)
	case 5:
		w.note("node %d cannot reach node %d", n.id, other.id)
		n.links[other.id].cut = true
		w.after(lasts, w.mend)
	case 6:
		w.note("frames from and to node %d are lost and reordered", n.id)
		for _, peer := range w.nodes {
			n.links[peer.id].jumbledUntil, peer.links[n.id].jumbledUntil = w.now.Add(lasts), w.now.Add(lasts)
		}
	case 7:
		if !n.paused() {
			w.note("node %d is paused", n.id)
			n.pausedUntil = w.now.Add(lasts / 2)
		}
	case 8:
		if n.host != nil && !n.paused() {
			n.suspect(other)
		}
	case 9, 10:
		g.deleteBefore(g.start + record.Offset(w.rng.Int64N(int64(max(g.end-g.start, 0))+1)))
	case 11, 12:
		// With a replica lost for good, a second move could leave no majority.
		if len(g.lost) == 0 || g.settled() {
			nodes := w.someNodes(1 + w.rng.IntN(len(w.nodes)))
			voters := min(len(nodes), []int{1, 2, 3, 3, 3, 5}[w.rng.IntN(6)])
			g.place(nodes[:voters], nodes[voters:])
		}
	case 13:
		if !slices.ContainsFunc(w.groups, func(g *group) bool {
			return !g.settled() || len(g.leaving) > 0 || (len(g.plan.Voters) < 3 && slices.Contains(nodesOf(g.plan.Voters), n.id))
		}) {
			w.wipe(n)
			w.after(lasts, n.start)
		}
	case 14:
		if n.host != nil && !n.paused() {
			n.drain()
			w.after(w.upTo(time.Second), n.kill)
			w.after(time.Second+lasts, n.start)
		}
	}
}

// drain is the start of a clean stop.
func (n *node) drain() {
	n.w.note("node %d drains", n.id)
	_ = n.host.HandOver(impatient) // It is only started.
	n.turn(n.host.Turn)
}
