package simulation

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	// impatient makes a call that would wait only start its work.
	impatient = func() context.Context {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx
	}()
)

// node is one machine. Its limits are so small that a few batches fill the journal, roll segments and go in place.
type node struct {
	w    *world
	id   int32
	disk *vfs.Mem
	// host is nil while the node is down.
	host *replica.Host
	set  *partition.Set
	boot int

	links []link
	// views are the node's copy of the metadata, which may lag.
	views  map[uint64]view
	copies []*replicaCopy
	broken map[replica.ID]error

	pausedUntil  time.Time
	inTurn, hung bool
	// fuse counts down the changes to the disk before the power fails. remains is the disk from then on.
	fuse    int
	remains *vfs.Mem
	// These are troubles of the disk, which excuse errors.
	syncsFail, full bool
	// watch sees each change to the disk.
	watch              func(vfs.Op)
	opens, diskChanges int
}

func newNode(w *world, id int32, nodes int) *node {
	n := &node{w: w, id: id, links: make([]link, nodes+1), views: map[uint64]view{}, broken: map[replica.ID]error{}}
	n.replaceDisk()
	return n
}

func (n *node) replaceDisk() {
	n.disk = vfs.NewMem()
	n.w.must(n.disk.MkdirAll("/data"))
}

// guardedDisk fails the test if the scheduler waits for a file.
type guardedDisk struct {
	vfs.FS
	node *node
}

func (d guardedDisk) Open(name string) (vfs.File, error) {
	if d.node.inTurn {
		d.node.w.fail("node %d reads %s on the scheduler's goroutine", d.node.id, name)
	}
	if strings.Contains(name, "logs") {
		d.node.opens++
	}
	return d.FS.Open(name)
}

func (n *node) start() {
	if n.host != nil {
		return
	}
	w := n.w
	w.note("node %d starts", n.id)
	n.boot++
	n.pausedUntil, n.fuse, n.remains, n.syncsFail = time.Time{}, 0, nil, false
	n.disk.SetHook(func(op vfs.Op) error {
		if n.diskChanges++; n.watch != nil {
			n.watch(op)
		}
		if n.fuse--; n.fuse == 0 {
			n.remains = n.disk.Crash(w.rng, w.rng.Float64())
		}
		if n.syncsFail && (op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir) {
			return syscall.EIO
		}
		return nil
	})
	store, err := storage.Open(storage.Options{
		FS: guardedDisk{n.disk, n}, Dir: "/data", Memory: 256 << 10, InPlaceBytes: 3000, Logger: quiet, Schedule: n.schedule,
	})
	w.must(err)
	n.host = replica.NewHost(store, replica.Options{
		Logger: quiet, Seed: w.rng.Uint64() | 1, RebuildRate: w.rebuildRate,
		Broken: func(id replica.ID, err error) { n.broken[id] = err },
	})
	n.host.Connect(n)
	n.host.Turn(w.now)
	n.set = partition.NewSet(n.host, quiet)
	n.set.Close()
	n.follow()

	var tick func()
	tick = func() {
		n.turn(n.host.Tick)
		n.later(replica.TickInterval, tick)
	}
	n.later(w.upTo(replica.TickInterval), tick)
}

func (n *node) schedule(job func()) {
	if n.hung {
		return
	}
	delay := n.w.upTo(3 * time.Millisecond)
	if n.w.slowDisks && n.w.rng.IntN(30) == 0 {
		delay = n.w.upTo(700 * time.Millisecond)
	}
	n.later(delay, func() {
		if job(); n.remains != nil {
			n.w.note("node %d loses power in a write", n.id)
			n.stop(n.remains)
			n.w.after(n.w.upTo(3*time.Second), n.start)
		}
	})
}

// later runs something in this run of the node, once it is not paused, and lets the host react.
func (n *node) later(delay time.Duration, run func()) {
	boot := n.boot
	n.w.after(delay, func() {
		switch {
		case n.host == nil || n.boot != boot:
		case n.paused():
			n.later(n.pausedUntil.Sub(n.w.now), run)
		default:
			if run(); n.host != nil {
				n.turn(n.host.Turn)
			}
		}
	})
}

func (n *node) paused() bool { return n.w.now.Before(n.pausedUntil) }

func (n *node) turn(turn func(time.Time)) {
	n.inTurn = true
	turn(n.w.now)
	n.inTurn = false
	for _, c := range n.copies {
		c.observe()
	}
}

func (n *node) stop(disk *vfs.Mem) {
	n.disk, n.host, n.copies = disk, nil, nil
	for i := range n.links {
		n.links[i].up, n.links[i].peerBoot = false, 0
	}
}

func (n *node) kill() {
	if n.host != nil {
		n.w.note("node %d is killed", n.id)
		n.stop(n.disk.Clone())
	}
}

func (n *node) cutPower() {
	n.w.note("node %d loses power", n.id)
	n.stop(n.disk.Crash(n.w.rng, n.w.rng.Float64()))
}

// follow brings the node's replicas in line with its views.
func (n *node) follow() {
	var specs []partition.Spec
	var wanted []replica.ID
	for _, g := range n.w.groups {
		v := n.views[g.id]
		for _, id := range slices.Concat(v.plan.Voters, v.plan.Learners, v.leaving) {
			if id.Node() == n.id && !g.lost[id] {
				wanted = append(wanted, id)
				specs = append(specs, partition.Spec{
					Replica: replica.Spec{ID: id, Group: g.id, Founders: g.founders, Plan: v.plan},
					Config:  n.w.config,
				})
			}
		}
	}
	n.set.Remove(slices.DeleteFunc(n.host.Stored(), func(id replica.ID) bool { return slices.Contains(wanted, id) }))
	if err := n.set.Ensure(impatient, specs); err != impatient.Err() && !n.syncsFail { //nolint:errorlint // Only the wait may fail.
		n.w.must(err)
	}
	known := n.copies
	n.copies = nil
	for _, spec := range specs {
		c := &replicaCopy{Partition: n.set.Get(spec.Replica.ID), id: spec.Replica.ID, node: n, group: n.w.groups[spec.Replica.Group-1]}
		if i := slices.IndexFunc(known, func(k *replicaCopy) bool { return k.id == c.id }); i >= 0 {
			c = known[i]
		}
		if c.Partition != nil || !n.syncsFail {
			n.copies = append(n.copies, c)
		}
	}
	n.turn(n.host.Turn)
}
