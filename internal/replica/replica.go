package replica

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

// Limits on what a leader sends to one follower of one group.
const (
	messageBytes     = 1 << 20
	inflightBytes    = 16 << 20
	inflightMessages = 256
)

// Replica is this node's member of one Raft group. Its exported methods are
// safe on any goroutine; its fields belong to the host's.
type Replica struct {
	host      *Host
	id        ID
	group     uint64
	essential bool
	plan      Plan
	log       *storage.Log
	node      *raft.RawNode
	machine   Machine
	recorder  Recorder

	// alone is set while the replica serves as the only voter, so that nobody can have deposed it.
	alone atomic.Bool

	active, awake bool
	// leader is the one that Raft knew of at the last Ready.
	leader ID
	// lead is set while Raft leads.
	lead *lead
	// committed entries wait to be applied.
	committed []raftpb.Entry
	lent      lent
	// held proposals wait for the replica to serve, or for a hand-over to end.
	held []Proposal

	search  search
	syncs   *syncs
	rebuild *rebuild

	// refusal, once set, answers every proposal.
	refusal error
	halted  bool
	damaged bool
}

func (h *Host) open(o Opening) (*Replica, error) {
	if err := h.store.Err(); err != nil {
		return nil, err
	}
	spec := o.Spec
	if h.replicas[spec.ID] != nil {
		return nil, fmt.Errorf("replica %d is already open", spec.ID)
	}
	r := &Replica{
		host: h, id: spec.ID, group: spec.Group, essential: spec.Essential, plan: spec.Plan,
		machine: o.Machine, log: h.store.Log(spec.ID),
	}
	if r.log == nil {
		var founders raftpb.ConfState
		if slices.Contains(spec.Founders, r.id) {
			for _, founder := range spec.Founders {
				founders.Voters = append(founders.Voters, uint64(founder))
			}
		}
		r.log = h.store.Create(r.id, r.group, founders)
	}
	r.recorder, _ = o.Machine.(Recorder)
	if err := Recover(r.log, r.machine); err != nil {
		return nil, fmt.Errorf("restore replica %d: %w", r.id, err)
	}
	r.log.Attach((*logOwner)(r))

	var err error
	if r.node, err = raft.NewRawNode(&raft.Config{
		ID: uint64(r.id), Storage: raftLog{r.log, r}, Applied: r.log.Applied(),
		// Without ticks, CheckQuorum only makes a follower that knows its leader ignore candidates.
		ElectionTick: 2, HeartbeatTick: 1,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: messageBytes, MaxInflightMsgs: inflightMessages, MaxInflightBytes: inflightBytes,
		MaxCommittedSizePerReady: math.MaxUint64,
		Logger:                   raftLogger{h.options.Logger},
	}); err != nil {
		return nil, fmt.Errorf("start replica %d: %w", r.id, err)
	}
	h.replicas[r.id] = r
	// Recovery stops at a change of members, which only Raft can apply.
	r.settle()
	r.recoverAlone()
	r.seekLeader()
	return r, nil
}

// step gives Raft a message. It refuses only those from strangers and those out of season, which need no answer.
func (r *Replica) step(m raftpb.Message) {
	_ = r.node.Step(m)
	r.host.activate(r)
}

// command gives Raft a message that a tick would make.
func (r *Replica) command(kind raftpb.MessageType) {
	r.step(raftpb.Message{Type: kind, From: raft.LocalApplyThread})
}

// tick reports whether the replica still waits for something.
func (r *Replica) tick() (waits bool) {
	switch {
	case r.lead != nil:
		waits = r.tickLeader()
	case r.leader == 0:
		waits = r.tickSearch()
	}
	waits = r.tickRebuild() || waits
	return r.tickSyncs() || waits
}

// others lists the rest of the members. An empty replica knows only the plan's
// voters and those last announced, since its leader may be on its way out.
func (r *Replica) others() []ID {
	members := r.log.Members()
	ids := slices.Concat(toIDs(members.Voters), toIDs(members.Learners), r.plan.Voters, r.host.Leadership(r.group).InSync)
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ID) bool { return id == r.id })
}

// halt stops the replica for good.
func (r *Replica) halt(err error) {
	r.halted = true
	r.stepDown()
	r.refuse(err)
	r.failSyncs(err)
	r.endRebuild()
}

// resign is halt on a node that stays up, so that the others must be told.
func (r *Replica) resign(err error) {
	for _, id := range r.others() {
		r.send(&raftpb.Message{Type: msgAbsent, To: uint64(id)})
	}
	r.halt(err)
}

// Reclaim has the next checkpoint adopt a rewrite of the replica's segments.
func (r *Replica) Reclaim() { r.host.post(r.log.Reclaim) }

// ReportDamage says that the replica's segments cannot be read. It gives up
// leadership if it can, and asks for a successor.
func (r *Replica) ReportDamage(err error) { r.host.post(func() { r.markDamaged(err) }) }

func (r *Replica) markDamaged(err error) {
	if r.damaged || r.halted {
		return
	}
	r.damaged = true
	r.host.options.Logger.Error("a replica is damaged", "replica", r.id, "group", r.group, "error", err)
	if r.lead != nil {
		r.review()
	}
	if broken := r.host.options.Broken; broken != nil {
		broken(r.id, err)
	}
}

// breakDown stops a replica that could harm its group.
func (r *Replica) breakDown(err error) {
	r.markDamaged(err)
	r.resign(ErrNotLeader)
}
