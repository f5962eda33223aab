package group

import (
	"cmp"
	"fmt"
	"time"
)

// MaxShardBytes is the weight at which a shard takes no new group and no position
// in a new partition. What it has may grow to twice that, so that groups at work go on.
const MaxShardBytes = 64 << 20

// What each thing weighs in memory, beside its texts.
const (
	groupWeight    = 1024
	memberWeight   = 512
	positionWeight = 128
	// pendingWeight includes the id.
	pendingWeight = 640
)

// checkGrowth wraps the refusal that the caller's kind of request can carry.
func (m *machine) checkGrowth(isNew bool, refusal error) error {
	if m.weight >= 2*MaxShardBytes || isNew && m.weight >= MaxShardBytes {
		return fmt.Errorf("%w: the groups that are stored with it take over %d bytes; delete some", refusal, MaxShardBytes)
	}
	return nil
}

// admitGroup is ensure for a member that joins.
func (m *machine) admitGroup(id ID) (*group, error) {
	if m.groups[id] == nil {
		if err := cmp.Or(m.checkGrowth(true, ErrFull), m.checkPlace(id)); err != nil {
			return nil, err
		}
	}
	return m.ensure(id), nil
}

func (m *machine) checkCommitGrowth(id ID, c Commit) error {
	var positions map[Partition]committed
	if g := m.groups[id]; g != nil {
		positions = g.positions
	}
	for p, position := range c.Positions {
		if last, known := positions[p]; !known || c.Transaction != nil || len(position.Metadata) > len(last.Metadata) {
			if err := m.checkGrowth(!known, ErrCommitTooLarge); err != nil {
				return err
			}
		}
	}
	return nil
}

func (id ID) weight() int { return groupWeight + len(id.Name) }

// The group's name counts because each record repeats it.
func (g *group) weightOf(c committed) int { return positionWeight + len(g.id.Name) + len(c.Metadata) }

func (g *group) setPosition(in map[Partition]committed, p Partition, c committed) {
	g.clearPosition(in, p)
	in[p] = c
	g.machine.weight += g.weightOf(c)
}

func (g *group) clearPosition(in map[Partition]committed, p Partition) {
	if c, ok := in[p]; ok {
		delete(in, p)
		g.machine.weight -= g.weightOf(c)
	}
}

// expect keeps a member's new id until it joins with it.
func (g *group) expect(id string, lapses time.Time) {
	g.stopExpecting(id)
	g.pending[id] = lapses
	g.machine.weight += pendingWeight
}

func (g *group) stopExpecting(id string) {
	if _, ok := g.pending[id]; ok {
		delete(g.pending, id)
		g.machine.weight -= pendingWeight
	}
}

// reweigh follows each store, which every new assignment leads to.
func (g *group) reweigh() {
	g.machine.weight -= g.assignedWeight
	g.assignedWeight = len(g.stored)
	for _, mem := range g.members {
		g.assignedWeight += len(mem.target) * positionWeight
	}
	g.machine.weight += g.assignedWeight
}

// weigh works out afresh what the machine otherwise keeps count of.
func (m *machine) weigh() (weight int) {
	for _, g := range m.groups {
		weight += g.id.weight() + g.assignedWeight + g.bytes + len(g.members)*memberWeight + len(g.pending)*pendingWeight
		if g.plan != nil {
			weight += g.plan.listed
		}
		for _, c := range g.positions {
			weight += g.weightOf(c)
		}
		for _, positions := range g.undecided {
			for _, c := range positions {
				weight += g.weightOf(c)
			}
		}
	}
	return weight
}
