package simulation

import (
	"slices"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
)

// view is what the metadata says of a group.
type view struct {
	number  int
	plan    replica.Plan
	leaving []replica.ID
}

// group is a partition: the controller's side of it, and all that has been seen of it.
type group struct {
	view
	w        *world
	id       uint64
	founders []replica.ID
	// lost replicas are never opened again.
	lost map[replica.ID]bool

	events  map[record.Offset]seen
	offsets map[batchName]record.Offset
	leaders map[uint64]replica.ID
	// end is the highest that any client has learnt, and start the highest that any has asked for.
	start, end record.Offset
	// table takes the place of events and offsets in a group that is compacted.
	table *table
}

func (w *world) newID(node int32) replica.ID {
	w.serial++
	return replica.NewID(node, w.serial)
}

func (w *world) addGroup(minInSync int, nodes ...int32) *group {
	g := &group{w: w, id: uint64(len(w.groups) + 1), lost: map[replica.ID]bool{}, leaders: map[uint64]replica.ID{}}
	g.forgetEvents()
	for _, node := range nodes {
		g.founders = append(g.founders, w.newID(node))
	}
	w.groups = append(w.groups, g)
	g.plan = replica.Plan{Version: 1, Voters: g.founders, MinInSync: minInSync}
	g.publish()
	return g
}

// publish brings the view to each node in its own time.
func (g *group) publish() {
	g.number++
	g.w.note("group %d has plan %v, leaving %v", g.id, g.plan, g.leaving)
	v := g.view
	for _, n := range g.w.nodes {
		g.w.after(g.w.upTo(300*time.Millisecond), func() {
			if v.number > n.views[g.id].number {
				if n.views[g.id] = v; n.host != nil {
					n.later(0, n.follow)
				}
			}
		})
	}
}

// place wants voters on some nodes, and learners on others. A node keeps the replica that it has.
func (g *group) place(voters, learners []int32) {
	had := slices.DeleteFunc(slices.Concat(g.plan.Voters, g.plan.Learners, g.leaving), func(id replica.ID) bool { return g.lost[id] })
	ids := func(nodes []int32) (ids []replica.ID) {
		for _, node := range nodes {
			if i := slices.IndexFunc(had, func(id replica.ID) bool { return id.Node() == node }); i >= 0 {
				ids, had = append(ids, had[i]), slices.Delete(had, i, i+1)
			} else {
				ids = append(ids, g.w.newID(node))
			}
		}
		return ids
	}
	g.plan = replica.Plan{Version: g.plan.Version + 1, Voters: ids(voters), Learners: ids(learners), MinInSync: g.plan.MinInSync}
	g.leaving = had
	g.publish()
}

func nodesOf(ids []replica.ID) (nodes []int32) {
	for _, id := range ids {
		nodes = append(nodes, id.Node())
	}
	return nodes
}

// replace gives the group's replica on a node a new id.
func (g *group) replace(node int32) {
	for _, id := range slices.Concat(g.plan.Voters, g.plan.Learners) {
		if id.Node() == node {
			g.lost[id] = true
			g.place(nodesOf(g.plan.Voters), nodesOf(g.plan.Learners))
		}
	}
}

func (w *world) wipe(n *node) {
	w.note("node %d is wiped", n.id)
	n.kill()
	n.replaceDisk()
	for _, g := range w.groups {
		g.replace(n.id)
	}
}

func (g *group) settled() bool {
	return slices.ContainsFunc(g.w.nodes, func(n *node) bool {
		return n.host != nil && n.host.Leadership(g.id).Settled == g.plan.Version
	})
}

// control lets the replicas go that have left.
func (w *world) control() {
	for _, g := range w.groups {
		if len(g.leaving) > 0 && g.settled() {
			g.leaving = nil
			g.publish()
		}
	}
}

func (g *group) copies() (copies []*replicaCopy) {
	for _, n := range g.w.nodes {
		for _, c := range n.copies {
			if c.group == g {
				copies = append(copies, c)
			}
		}
	}
	return copies
}

func (g *group) on(node int32) *replicaCopy {
	for _, c := range g.w.node(node).copies {
		if c.group == g {
			return c
		}
	}
	return nil
}

// leader returns the replica that leads in the highest term, or nil.
func (g *group) leader() (leader *replicaCopy) {
	for _, c := range g.copies() {
		if status := c.Status(); status.Leading && (leader == nil || status.Epoch > leader.Status().Epoch) {
			leader = c
		}
	}
	return leader
}

// atRest reports whether the group is as planned, all its copies are alike, and every node knows.
func (g *group) atRest() bool {
	leader := g.leader()
	if leader == nil || leader.id != g.plan.Voters[0] || len(g.copies()) != len(g.plan.Voters)+len(g.plan.Learners) {
		return false
	}
	want := leader.Status()
	for _, c := range g.copies() {
		if got := c.Status(); got.Start != want.Start || got.End != want.End || got.Epoch != want.Epoch {
			return false
		}
	}
	return !slices.ContainsFunc(g.w.nodes, func(n *node) bool {
		if n.host == nil {
			return false
		}
		known := n.host.Leadership(g.id)
		return known.Leader != leader.id || len(known.InSync) != len(g.plan.Voters) || known.Settled != g.plan.Version
	})
}

func (w *world) awaitRest() {
	w.t.Helper()
	w.await("every group is as planned, and asleep", 2*time.Minute, func() bool {
		return !slices.ContainsFunc(w.groups, func(g *group) bool { return !g.atRest() }) &&
			!slices.ContainsFunc(w.nodes, func(n *node) bool { return n.host != nil && n.host.Awake() > 0 })
	})
}
