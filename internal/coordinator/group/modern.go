package group

import (
	"maps"
	"reflect"
	"slices"
	"time"
)

// plan is the part of a group that only a modern one has (KIP-848). The group's
// generation is its epoch, which rises when the members' targets become outdated.
type plan struct {
	epoch  int32              // the group's, when the targets were worked out
	held   map[Partition]bool // assigned to a member, or not yet given up by it
	lists  map[digest]*matchList
	listed int // the bytes in lists

	metadataVersion uint64    // against which the targets were last checked
	restUntil       time.Time // a large group is not planned again before this
}

// stake is the part of a member that only counts in a modern group.
type stake struct {
	epoch, lastEpoch int32
	target           []Partition // sorted
	// Each partition is held with the epoch in which it was assigned.
	assigned, revoking map[Partition]int32

	matches   digest // of the topics that its pattern stands for
	matchedIn uint64 // the version of the metadata

	actBy   time.Time // it is removed unless it has revoked, joined or synced by then
	unsaved bool
}

func newPlan(epoch int32) *plan {
	return &plan{epoch: epoch, held: map[Partition]bool{}, lists: map[digest]*matchList{}}
}

func newStake() stake {
	return stake{assigned: map[Partition]int32{}, revoking: map[Partition]int32{}, unsaved: true}
}

func (p Profile) classic() bool { return len(p.Protocols) > 0 }

// seat gives a place to a member that joins: a new one, its own, or that of the
// static member that it replaces.
func (g *group) seat(st *step, known *member, who Identity, p Profile) *member {
	if known == nil {
		mem := &member{Identity: who, Profile: p, stake: newStake()}
		g.stopExpecting(who.MemberID)
		g.add(mem)
		g.state = Stable
		g.outdate(st)
		return mem
	}
	if known.MemberID != who.MemberID {
		st.Delete(memberKey(g.id, known.MemberID))
		g.unlist(known)
		known.Identity, known.epoch, known.lastEpoch, known.unsaved = who, JoinEpoch, JoinEpoch, true
		g.add(known)
	}
	known.actBy = time.Time{}
	g.amend(st, known, p)
	return known
}

func (g *group) amend(st *step, mem *member, p Profile) {
	if reflect.DeepEqual(mem.Profile, p) {
		return
	}
	if !slices.Equal(mem.Topics, p.Topics) || mem.Assignor != p.Assignor {
		g.outdate(st)
	}
	g.update(mem, p)
	mem.unsaved = true
}

// unseat frees what a member that has been removed was holding.
func (g *group) unseat(st *step, mem *member) {
	g.release(mem.assigned)
	g.release(mem.revoking)
	g.dropMatches(st, mem)
	st.Delete(memberKey(g.id, mem.MemberID))
}

func (g *group) outdate(st *step) {
	if g.generation == g.plan.epoch {
		g.generation++
		g.store(st)
	}
}

func (g *group) save(st *step, mem *member) {
	if mem.unsaved {
		mem.unsaved = false
		st.Put(memberKey(g.id, mem.MemberID), mem.encode())
	}
}

// replan follows the removal of members.
func (g *group) replan(st *step) {
	if len(g.members) > 0 {
		g.outdate(st)
		g.downgradeIfDue(st)
		return
	}
	g.generation++
	g.state, g.plan = Empty, newPlan(g.plan.epoch)
	g.store(st)
}

// modernState tells apart what the group itself knows only as Stable.
func (g *group) modernState() State {
	if g.state != Empty && g.plan.epoch != g.generation {
		return Assigning
	}
	for _, mem := range g.members {
		if !g.reconciled(mem) {
			return Reconciling
		}
	}
	return g.state
}

func (g *group) standing(mem *member) *Standing {
	held := maps.Clone(mem.assigned)
	maps.Copy(held, mem.revoking)
	return &Standing{
		Subscription: mem.Subscription, Epoch: mem.epoch, Classic: mem.classic(),
		Held: g.namedShares(sortedPartitions(held)), Target: g.namedShares(mem.target),
	}
}

// sharesOf gathers sorted partitions by topic.
func sharesOf(partitions []Partition) (shares []Share) {
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			shares = append(shares, Share{TopicID: p.Topic})
		}
		last := &shares[len(shares)-1]
		last.Partitions = append(last.Partitions, p.Index)
	}
	return shares
}

// namedShares leaves out the topics that are gone.
func (g *group) namedShares(partitions []Partition) (shares []Share) {
	for _, s := range sharesOf(partitions) {
		if t, exists := g.machine.topics.byID(s.TopicID); exists {
			shares = append(shares, Share{t.id, t.name, s.Partitions})
		}
	}
	return shares
}
