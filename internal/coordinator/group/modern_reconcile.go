package group

import (
	"fmt"
	"slices"
	"time"
)

// advance takes a member that has called, and said what it owns if that has
// changed, as far towards its target as it can go. It reports whether the
// member's assignment changed.
func (g *group) advance(st *step, mem *member, owned Optional[[]Share]) bool {
	g.retarget(st)
	changed := g.reconcile(st.Now, mem, owned)
	g.save(st, mem)
	g.renew(st.Now, mem)
	return changed
}

// reconciled relies on this: once in the plan's epoch, a member is assigned
// nothing outside its target.
func (g *group) reconciled(mem *member) bool {
	return mem.epoch == g.plan.epoch && len(mem.assigned) == len(mem.target)
}

// reconcile keeps a member in its epoch until it has given up all that is no longer
// its own. Only then does it get the partitions of its target that no one holds.
func (g *group) reconcile(now time.Time, mem *member, owned Optional[[]Share]) (changed bool) {
	if g.reconciled(mem) || !g.revoked(mem, owned) {
		return false
	}
	for p, epoch := range mem.assigned {
		if _, wanted := slices.BinarySearchFunc(mem.target, p, Partition.compare); !wanted {
			delete(mem.assigned, p)
			mem.revoking[p] = epoch
			mem.unsaved, changed = true, true
		}
	}
	if !g.revoked(mem, owned) {
		g.awaitAction(now, mem)
		return true
	}
	for _, p := range mem.target {
		if !g.plan.held[p] {
			g.plan.held[p] = true
			mem.assigned[p] = g.plan.epoch
			mem.unsaved, changed = true, true
		}
	}
	if mem.epoch != g.plan.epoch {
		mem.lastEpoch, mem.epoch, mem.unsaved = mem.epoch, g.plan.epoch, true
	}
	return changed
}

// revoked frees what a member had to give up once it owns none of that, and
// reports whether it has nothing left to give up.
func (g *group) revoked(mem *member, owned Optional[[]Share]) bool {
	if len(mem.revoking) == 0 {
		return true
	}
	if !owned.Given || anyPartition(owned.Value, func(p Partition) bool { return has(mem.revoking, p) }) {
		return false
	}
	g.release(mem.revoking)
	mem.actBy, mem.unsaved = time.Time{}, true
	return true
}

func (g *group) release(partitions map[Partition]int32) {
	for p := range partitions {
		delete(g.plan.held, p)
	}
	clear(partitions)
}

func (g *group) awaitAction(now time.Time, mem *member) {
	if mem.actBy.IsZero() {
		mem.actBy = g.deadline(now, mem.RebalanceTimeout)
	}
}

func (mem *member) holdsAll(shares []Share) bool {
	return !anyPartition(shares, func(p Partition) bool { return !has(mem.assigned, p) && !has(mem.revoking, p) })
}

func has(partitions map[Partition]int32, p Partition) bool {
	_, found := partitions[p]
	return found
}

func anyPartition(shares []Share, test func(Partition) bool) bool {
	return slices.ContainsFunc(shares, func(s Share) bool {
		return slices.ContainsFunc(s.Partitions, func(index int32) bool { return test(Partition{s.TopicID, index}) })
	})
}

// checkModernCommit accepts an older epoch for partitions that the member has held
// ever since, as a commit may cross the answer that raises its epoch (KIP-1251).
func (g *group) checkModernCommit(c Commit) error {
	mem := g.members[c.MemberID]
	switch {
	case mem == nil:
		return ErrUnknownMember
	case c.Classic && !mem.classic():
		return ErrClassicCommit
	case c.Generation == mem.epoch:
		return nil
	case c.Generation > mem.epoch:
		return mem.wrongEpoch(c.Generation)
	}
	for p := range c.Positions {
		since, held := mem.assigned[p]
		if !held {
			since, held = mem.revoking[p]
		}
		if !held || c.Generation < since {
			return mem.wrongEpoch(c.Generation)
		}
	}
	return nil
}

func (g *group) checkModernQuery(c Caller) error {
	switch mem := g.members[c.MemberID]; {
	case mem == nil:
		return ErrUnknownMember
	case c.Generation != mem.epoch:
		return mem.wrongEpoch(c.Generation)
	}
	return nil
}

func (mem *member) wrongEpoch(given int32) error {
	if mem.classic() {
		return ErrIllegalGeneration
	}
	return fmt.Errorf("%w: it is in epoch %d, not %d", ErrStaleEpoch, mem.epoch, given)
}
