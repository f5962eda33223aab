package simulation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caudal/internal/replica"
	"caudal/internal/storage/vfs"
)

const slowRebuild = 20_000

func atSlowRate(w *world) { w.rebuildRate = slowRebuild }

// leaveBehind keeps node 3 away while batches are written, and the first few deleted.
func leaveBehind(w *world, g *group, batches int32) {
	w.node(3).kill()
	for sequence := range batches {
		g.write(1, sequence, 4000)
	}
	g.deleteBefore(7)
	w.run(10 * time.Second)
}

func (g *group) rebuilding() (progress replica.Follower) {
	for _, f := range g.leader().Replica().Report().Followers {
		if f.Rebuilding {
			progress = f
		}
	}
	return progress
}

func TestAReplicaThatWasAwayPastRetentionIsRebuiltAtABoundedRate(t *testing.T) {
	w, g := threeCopies(t, 1, atSlowRate)
	leaveBehind(w, g, 57)
	w.node(3).start()
	took := w.await("it has caught up", time.Minute, func() bool { return g.on(3).Status().End == 57 })
	if due := 50 * 4000 * time.Second / slowRebuild; took < due*9/10 || took > due*13/10 {
		t.Errorf("it took %s where the rate allows %s", took, due)
	}
	w.awaitRest()
	g.checkWhole()

	// The image has brought the producers' state.
	g.place([]int32{3, 1, 2}, nil)
	w.awaitRest()
	if offset := g.write(1, 55, 4000); offset != 55 {
		t.Errorf("a repeated batch has offset %d", offset)
	}
}

func TestARebuildCatchesUpWithWritesAboveItsRateAndWithRetention(t *testing.T) {
	w, g := threeCopies(t, 1, atSlowRate)
	leaveBehind(w, g, 40)
	p := g.produce(2, 20*time.Millisecond)
	w.node(3).start()
	w.await("the rebuild begins", 5*time.Second, func() bool { return g.rebuilding().SentBytes > 0 })
	w.every(500*time.Millisecond, func() {
		if !p.stopped {
			g.deleteBefore(g.end)
		}
	})
	w.await("it is in sync", 15*time.Second, func() bool { return len(w.node(3).host.Leadership(g.id).InSync) == 3 })
	p.finish()
	w.awaitRest()
	w.run(10 * time.Second)
	for _, n := range w.nodes[:3] {
		if folders, err := n.disk.List("/data/logs"); len(folders) != 1 || g.on(n.id).Bytes() > 50_000 {
			t.Errorf("node %d keeps %d bytes in %v: %v", n.id, g.on(n.id).Bytes(), folders, err)
		}
	}
}

func TestARebuildGoesOnWhereItsLastLeaderStopped(t *testing.T) {
	w, g := threeCopies(t, 1, atSlowRate)
	leaveBehind(w, g, 107)
	w.node(3).start()
	w.await("most is sent", time.Minute, func() bool { return g.rebuilding().SentBytes > 350_000 })
	w.node(1).drain()
	if took := w.await("it has caught up", time.Minute, func() bool { return g.on(3).Status().End == 107 }); took > 8*time.Second {
		t.Errorf("the rest took %s", took)
	}
}

func TestInstallingAnImageIsAtomic(t *testing.T) {
	for fuse, installed := 1, false; !installed; fuse++ {
		t.Run(fmt.Sprint("power fails at change ", fuse), func(t *testing.T) {
			w, g := threeCopies(t, 1)
			g.write(2, 0, 4000)
			w.awaitRest()
			leaveBehind(w, g, 12)
			n := w.node(3)
			n.start()
			boot := n.boot
			n.fuse = fuse
			n.watch = func(op vfs.Op) {
				// The old folder's removal is the last step.
				installed = installed || (n.boot == boot && n.fuse > 0 && op.Kind == vfs.OpRemove && strings.HasSuffix(op.Name, fmt.Sprint(g.founders[2])))
			}
			w.run(8 * time.Second)
			n.fuse = 0
			n.start()
			w.awaitRest()
			g.checkWhole()
			if fuse > 500 {
				installed = true
				t.Error("the old folder is never removed")
			}
		})
	}
}

func TestASurvivorGoesOnAloneWhenItIsToldTo(t *testing.T) {
	w, g := threeCopies(t, 2)
	g.write(1, 0, 10)
	w.awaitRest()
	epoch, survivor := g.leader().Status().Epoch, g.on(3).id
	for _, n := range w.nodes[:2] {
		w.wipe(n)
	}
	w.node(1).start()
	w.node(2).start()
	if w.run(20 * time.Second); g.leader() != nil {
		w.fail("a minority has a leader")
	}
	g.plan.Version, g.plan.Sole = g.plan.Version+1, survivor
	g.publish()
	w.await("it leads", 5*time.Second, func() bool { return g.leader() != nil })
	w.node(3).cutPower()
	w.node(3).start()
	w.awaitRest()
	if offset := g.write(1, 1, 10); offset != 1 || g.leader().Status().Epoch < epoch+100 {
		t.Errorf("it goes on at offset %d, in epoch %d after %d", offset, g.leader().Status().Epoch, epoch)
	}
	w.awaitRest()
	g.checkWhole()
}
