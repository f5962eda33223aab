package simulation

import (
	"errors"
	"strings"
	"testing"
	"time"

	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

func TestAWipedReplicaCannotHelpTheGroupForget(t *testing.T) {
	w, g := threeCopies(t, 1)
	// The event is on nodes 1 and 2 alone. Then one is away and the other is empty.
	w.node(3).kill()
	g.write(1, 0, 10)
	w.node(1).kill()
	w.wipe(w.node(2))
	w.node(2).start()
	w.node(3).start()
	if w.run(30 * time.Second); g.leader() != nil {
		w.fail("there is a leader without the event")
	}
	w.node(1).start()
	w.awaitRest()
	g.checkWhole()
}

func TestAReplicaThatHasForgottenEntriesIsRevealed(t *testing.T) {
	w, g := threeCopies(t, 1)
	n, id := w.node(2), g.on(2).id
	backup := n.disk.Clone()
	g.write(1, 0, 10)
	w.awaitRest()
	n.stop(backup)
	n.start()
	w.await("it is reported", 10*time.Second, func() bool { return n.broken[id] != nil })
	g.write(1, 1, 10)
	g.replace(2)
	w.awaitRest()
	g.checkWhole()
}

func TestADamagedLeaderGivesWayAndIsRebuilt(t *testing.T) {
	w, g := threeCopies(t, 1)
	g.write(1, 0, 4000)
	w.run(10 * time.Second)
	n := w.node(1)
	n.kill()
	folders, err := n.disk.List("/data/logs")
	w.must(err)
	file, err := n.disk.OpenWrite("/data/logs/" + folders[0] + "/00000000000000000000.seg")
	w.must(err)
	_, err = file.WriteAt([]byte("rot"), 2000)
	w.must(err)
	w.unread = true
	n.start()
	w.awaitRest()

	damaged := g.on(1)
	if _, _, err := damaged.Read(0, 1<<20, true); !errors.As(err, new(*segment.DamageError)) {
		t.Fatalf("the read gave %v", err)
	}
	w.await("it is reported, and another leads", time.Second, func() bool {
		return n.broken[damaged.id] != nil && g.leader() != nil && g.leader() != damaged
	})
	g.replace(1)
	w.awaitRest()
	w.unread = false
	g.checkWhole()
}

func manyGroups(t *testing.T) *world {
	w := newWorld(t, 1, 3)
	for i := range int32(60) {
		w.addGroup(1, i%3+1, (i+1)%3+1, (i+2)%3+1)
	}
	for _, g := range w.groups {
		g.write(1, 0, 10)
	}
	w.awaitRest()
	return w
}

func TestAnIdleClusterIsSilent(t *testing.T) {
	w := manyGroups(t)
	w.run(10 * time.Second)
	before := w.frames
	for _, n := range w.nodes {
		n.watch = func(op vfs.Op) { t.Errorf("an idle node does %v", op) }
	}
	if w.run(time.Minute); w.frames != before {
		t.Errorf("it sent %d frames", w.frames-before)
	}
}

func TestALeaderSleepsOnlyOnceItsFollowersHoldTheCommit(t *testing.T) {
	w, g := threeCopies(t, 1)
	leader, follower := w.node(1), w.node(2)
	// Node 2 acknowledges the batch, and the frame with the commit index is lost without a reconnect.
	w.node(3).kill()
	w.run(2 * time.Second)
	last := g.on(2).Replica().Report().LastIndex
	o := g.on(1).send(1, 0, 10)
	for g.on(2).Replica().Report().LastIndex == last {
		w.step()
	}
	for leader.links[2].cut = true; !o.done; {
		w.step()
	}
	leader.links[2].cut, leader.links[2].broken = false, false
	if g.on(follower.id).Status().End != 0 {
		t.Fatal("the commit index was not lost")
	}
	w.await("the follower shows the event", 2*time.Second, func() bool { return g.on(2).Status().End == 1 })
}

func TestAFailureWakesTheGroupsThatItsNodeLed(t *testing.T) {
	for name, fail := range map[string]func(*node){
		"it stays down": (*node).kill,
		"it restarts":   func(n *node) { n.kill(); n.start() },
	} {
		t.Run(name, func(t *testing.T) {
			w := manyGroups(t)
			terms := map[*group]uint64{}
			for _, g := range w.groups {
				terms[g] = w.node(2).host.Leadership(g.id).Term
			}
			fail(w.node(1))
			w.run(2 * time.Second)
			for g, term := range terms {
				if led := g.founders[0].Node() == 1; g.leader() == nil || (uint64(g.leader().Status().Epoch) != term) != led {
					w.fail("group %d was in term %d, and node 1 led it: %t", g.id, term, led)
				}
			}
		})
	}
}

func TestElectionsAfterARestartShareRoundsAndOpenNoPartition(t *testing.T) {
	w := manyGroups(t)
	w.run(10 * time.Second)
	w.unread = true
	rounds := 0
	for _, n := range w.nodes {
		n.cutPower()
	}
	for _, n := range w.nodes {
		n.opens = 0
		n.watch = func(op vfs.Op) {
			if strings.Contains(op.Name, "logs") {
				t.Errorf("node %d does %v", n.id, op)
			} else if op.Kind == vfs.OpSync && n.id == 1 {
				rounds++
			}
		}
		n.start()
	}
	w.await("every group has a leader", 3*time.Second, func() bool {
		for _, g := range w.groups {
			if g.leader() == nil {
				return false
			}
		}
		return true
	})
	if opens := w.node(1).opens + w.node(2).opens + w.node(3).opens; rounds > len(w.groups)/3 || opens > 0 {
		t.Errorf("%d elections took %d syncs on one node, and opened %d files", len(w.groups), rounds, opens)
	}
}

func TestAMinimumAboveTheMajorityHoldsEventsBack(t *testing.T) {
	w, g := threeCopies(t, 3)
	w.node(3).kill()
	o := g.on(1).send(1, 0, 10)
	expect(w, o, replica.ErrNotEnoughReplicasAfterAppend)
	last := g.on(1).Replica().Report().LastIndex
	expect(w, g.on(1).send(1, 1, 10), replica.ErrNotEnoughReplicas)
	expect(w, g.on(2).sync(), nil)
	if w.run(5 * time.Second); g.end != 0 || g.on(1).Replica().Report().LastIndex != last {
		w.fail("readers have seen %d events, or a refused one was proposed", g.end)
	}
	w.node(3).start()
	w.awaitRest()
	if offset := g.write(1, 0, 10); offset != 0 || g.end != 1 {
		t.Errorf("the retry has offset %d in a log of %d", offset, g.end)
	}
}

func TestAGroupBelowItsMinimumCanStillReplaceAReplica(t *testing.T) {
	w, g := threeCopies(t, 3)
	w.node(3).kill()
	w.run(2 * time.Second)
	g.place([]int32{1, 2, 4}, nil)
	w.awaitRest()
	g.write(1, 0, 10)
}

func TestOneVoterDoesNotStopAtTwo(t *testing.T) {
	w := newWorld(t, 1, 3)
	g := w.addGroup(1, 1)
	g.write(1, 0, 10)
	w.node(3).kill()
	g.place([]int32{1, 2, 3}, nil)
	w.await("node 2 has the event", 10*time.Second, func() bool { return g.on(2) != nil && g.on(2).Status().End == 1 })
	w.run(5 * time.Second)
	w.node(2).kill()
	w.run(2 * time.Second)
	g.write(1, 1, 10)
	w.node(2).start()
	w.node(3).start()
	w.awaitRest()
	g.checkWhole()
}

func TestAFullFollowerFallsBehindAndItsNodeLivesOn(t *testing.T) {
	w, g := threeCopies(t, 1)
	w.node(3).disk.SetFreeBytes(1000)
	g.write(1, 0, 10)
	w.await("it is out of sync", 15*time.Second, func() bool { return len(w.node(3).host.Leadership(g.id).InSync) == 2 })
	w.node(3).makeRoom()
	w.awaitRest()
	g.checkWhole()
}

func TestALeaderRefusesWhatItsFollowersHaveNoRoomFor(t *testing.T) {
	w, g := threeCopies(t, 1)
	for _, n := range w.nodes[1:3] {
		n.disk.SetFreeBytes(100 << 20)
	}
	g.write(1, 0, 10)
	expect(w, g.on(1).send(1, 1, 10), storage.ErrDiskFull)
	g.deleteBefore(1)
	w.await("retention goes on", time.Second, func() bool { return g.on(3).Status().Start == 1 })
	w.node(3).makeRoom()
	w.run(time.Second)
	g.write(1, 1, 10)
}

func TestADiskThatHangsMakesItsNodeUnhealthy(t *testing.T) {
	for name, size := range map[string]int{"journalled": 10, "in place": 5000} {
		t.Run(name, func(t *testing.T) {
			w, g := threeCopies(t, 1)
			n := w.node(1)
			n.hung = true
			g.on(1).send(1, 0, size)
			w.run(9 * time.Second)
			w.must(n.host.Health(w.now))
			if w.run(2 * time.Second); n.host.Health(w.now) == nil {
				t.Error("the node is healthy")
			}
		})
	}
}

func TestANodeWhoseDiskFailsGivesUpItsGroups(t *testing.T) {
	w, g := threeCopies(t, 1)
	w.node(1).disk.SetHook(func(vfs.Op) error { return errors.New("bad sector") })
	g.on(1).send(1, 0, 10)
	w.await("another leader", 5*time.Second, func() bool { return g.leader() != nil && g.leader().node.id != 1 })
	if offset := g.write(1, 0, 10); offset != 0 {
		t.Errorf("the retry has offset %d", offset)
	}
}

func TestAReplicaThatOpensLateFindsALeaderOutsideItsPlan(t *testing.T) {
	w := newWorld(t, 1, 2)
	g := w.addGroup(1, 1)
	g.write(1, 0, 10)
	// Node 2 hears of the move only after the leader has looked for its replica.
	w.node(2).views[g.id] = view{number: g.number + 1}
	g.place([]int32{2}, nil)
	w.run(5 * time.Second)
	g.publish()
	w.awaitRest()
	g.checkWhole()
}
