package replica

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

// recoveryLeap puts a survivor's term past those that the lost majority may have reached unseen.
const recoveryLeap = 1000

// planIsCurrent is false on a node whose metadata is older than the group's members.
func (r *Replica) planIsCurrent() bool {
	return r.plan.Version >= max(r.log.Members().Plan, 1) && len(r.plan.Voters) > 0
}

// steerMembers proposes the next step towards the plan, if one is safe now.
func (r *Replica) steerMembers() {
	l := r.lead
	if !r.planIsCurrent() || l.changing > r.log.Applied() || l.handOver != nil || r.refusal != nil {
		return
	}
	if change, ok := r.nextChange(); ok {
		change.ID = r.plan.Version
		data, _ := change.Marshal() // It cannot fail.
		r.append(raftpb.Entry{Type: raftpb.EntryConfChange, Data: data})
		l.changing = l.last
	}
}

func (r *Replica) nextChange() (raftpb.ConfChange, bool) {
	l, plan, members := r.lead, r.plan, r.log.Members()
	change := func(kind raftpb.ConfChangeType, id ID) (raftpb.ConfChange, bool) {
		return raftpb.ConfChange{Type: kind, NodeID: uint64(id)}, true
	}
	wanted := slices.Concat(plan.Voters, plan.Learners)
	for _, id := range wanted {
		if id != r.id && l.follower(id) == nil {
			return change(raftpb.ConfChangeAddLearnerNode, id)
		}
	}
	var waiting, ready []ID
	var surplus *follower
	for _, f := range l.followers {
		switch shouldVote := slices.Contains(plan.Voters, f.id); {
		case !f.voter && !slices.Contains(wanted, f.id):
			return change(raftpb.ConfChangeRemoveNode, f.id)
		case !f.voter && shouldVote:
			if waiting = append(waiting, f.id); f.current() {
				ready = append(ready, f.id)
			}
		case f.voter && !shouldVote && (surplus == nil || surplus.current()):
			surplus = f
		}
	}
	// A voter goes only once its successor votes, and only if a majority of the rest keeps up.
	if voters := len(members.Voters); surplus != nil && voters > len(plan.Voters) &&
		r.countVoters(func(f *follower) bool { return f != surplus && f.current() }) >= majority(voters-1) {
		if slices.Contains(plan.Learners, surplus.id) {
			return change(raftpb.ConfChangeAddLearnerNode, surplus.id)
		}
		return change(raftpb.ConfChangeRemoveNode, surplus.id)
	}
	// Two voters fail with either, so one voter waits until it can go on to three.
	if len(ready) > 0 && (len(members.Voters) > 1 || len(ready) >= min(len(waiting), 2)) {
		return change(raftpb.ConfChangeAddNode, ready[0])
	}
	if len(waiting) > 0 || surplus != nil || !slices.Contains(plan.Voters, r.id) {
		return raftpb.ConfChange{}, false
	}
	// An empty change closes the move. Once it is committed, a majority durably
	// knows that the last real one is, and so needs no replica that has left.
	return raftpb.ConfChange{}, members.Moving || plan.Version > max(members.Plan, 1)
}

func (r *Replica) applyChange(e raftpb.Entry) {
	var change raftpb.ConfChange
	if err := change.Unmarshal(e.Data); err != nil {
		panic(fmt.Sprintf("replica %d cannot read the change of members at index %d: %v", r.id, e.Index, err))
	}
	// A recovery has overruled what was proposed before it.
	if change.ID < r.log.Members().Plan {
		return
	}
	r.log.SetMembers(storage.Members{ConfState: *r.node.ApplyConfChange(change), Plan: change.ID, Moving: change.NodeID != 0})
	if l := r.lead; l != nil {
		r.listFollowers()
		l.reviewDue = true
		r.host.wake(r)
	}
}

// recoverAlone makes this replica the only voter, if the plan says so.
func (r *Replica) recoverAlone() {
	members := r.log.Members()
	if r.plan.Sole != r.id || r.plan.Version <= members.Plan {
		return
	}
	// An image that is being installed would bring the old members back. The search for a leader tries again.
	if r.settle(); r.log.Installing() {
		return
	}
	r.host.options.Logger.Warn("a replica goes on without its majority", "replica", r.id, "group", r.group)
	term := max(r.node.BasicStatus().Term, r.host.Leadership(r.group).Term) + recoveryLeap
	r.step(raftpb.Message{Type: raftpb.MsgUnreachable, From: raft.LocalApplyThread, Term: term})
	r.settle()
	state := r.node.ApplyConfChange(raftpb.ConfChange{Type: raftpb.ConfChangeAddNode, NodeID: uint64(r.id)})
	for _, id := range slices.Concat(state.Voters, state.Learners) {
		if id != uint64(r.id) {
			state = r.node.ApplyConfChange(raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode, NodeID: id})
		}
	}
	r.log.ForceMembers(storage.Members{ConfState: *state, Plan: r.plan.Version, Moving: true})
	r.seekLeader()
}
