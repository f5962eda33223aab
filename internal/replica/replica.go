package replica

import (
	"context"
	"fmt"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

// Replica is this node's member of one Raft group. Its exported methods are
// safe on any goroutine; its fields belong to the host's.
type Replica struct {
	host     *Host
	id       ID
	log      *storage.Log
	node     *raft.RawNode
	machine  Machine
	recorder Recorder

	active bool
	// elected is the term that Raft leads in, and serving is set once an entry of it is applied.
	elected uint64
	serving bool
	// refusal, once set, answers every proposal.
	refusal error
	halted  bool

	// last is the index of the newest proposal; unsent are those that Raft has not seen yet.
	last    uint64
	unsent  []raftpb.Entry
	waiters []waiter
	// early proposals wait for the replica to serve.
	early []Proposal
}

type waiter struct {
	index    uint64
	proposal Proposal
	hasEntry bool
}

func (h *Host) open(o Opening) (*Replica, error) {
	if err := h.store.Err(); err != nil {
		return nil, err
	}
	if h.replicas[o.Spec.ID] != nil {
		return nil, fmt.Errorf("replica %d is already open", o.Spec.ID)
	}
	r := &Replica{host: h, id: o.Spec.ID, machine: o.Machine, log: h.store.Log(o.Spec.ID)}
	if r.log == nil {
		var members raftpb.ConfState
		for _, voter := range o.Spec.Voters {
			members.Voters = append(members.Voters, uint64(voter))
		}
		r.log = h.store.Create(r.id, o.Spec.Group, members)
	}
	r.recorder, _ = o.Machine.(Recorder)
	if err := Recover(r.log, r.machine); err != nil {
		return nil, fmt.Errorf("restore replica %d: %w", r.id, err)
	}
	r.log.Attach((*logOwner)(r))

	var err error
	r.node, err = raft.NewRawNode(&raft.Config{
		ID: uint64(r.id), Storage: r.log, Applied: r.log.Applied(),
		ElectionTick: 10, HeartbeatTick: 1,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, DisableProposalForwarding: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 64, MaxCommittedSizePerReady: math.MaxUint64,
		Logger: raftLogger{h.logger},
	})
	if err == nil {
		// A lone voter has nobody to wait for, and is never ticked.
		err = r.node.Campaign()
	}
	if err != nil {
		return nil, fmt.Errorf("start replica %d: %w", r.id, err)
	}
	h.replicas[r.id] = r
	h.activate(r)
	return r, nil
}

// Submit queues a proposal without blocking. Those from one goroutine keep their order.
func (r *Replica) Submit(p Proposal) { r.host.submit(r, p) }

// Command appends an entry that takes no offset, and returns what Apply made of it.
func (r *Replica) Command(ctx context.Context, command []byte) (any, error) {
	return r.await(ctx, storage.CommandData(command))
}

// AwaitLeader returns once the replica leads and has applied all that was proposed before.
func (r *Replica) AwaitLeader(ctx context.Context) error {
	_, err := r.await(ctx, nil)
	return err
}

func (r *Replica) await(ctx context.Context, data []byte) (any, error) {
	c := &call{data: data, done: make(chan struct{})}
	r.Submit(c)
	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// call is a proposal that a goroutine waits for.
type call struct {
	data   []byte
	done   chan struct{}
	result any
	err    error
}

func (c *call) Prepare(Proposing) ([]byte, error) { return c.data, nil }

func (c *call) Finish(result any, err error) {
	c.result, c.err = result, err
	close(c.done)
}

// accept checks, stamps and queues a proposal in one step, so that nothing comes between.
func (r *Replica) accept(p Proposal) {
	switch {
	case r.refusal != nil:
		p.Finish(nil, r.refusal)
		return
	case !r.serving:
		r.early = append(r.early, p)
		return
	}
	data, err := p.Prepare(Proposing{Now: r.host.now, host: r.host})
	switch {
	case err != nil, data == nil && len(r.waiters) == 0:
		p.Finish(nil, err)
	case data == nil:
		r.waiters = append(r.waiters, waiter{r.last, p, false})
	default:
		r.last++
		r.unsent = append(r.unsent, raftpb.Entry{Data: data})
		r.waiters = append(r.waiters, waiter{r.last, p, true})
		r.host.activate(r)
	}
}

// refuse answers the proposals that wait, and all later ones, with err.
func (r *Replica) refuse(err error) {
	r.refusal = err
	r.abandon(err)
	for _, p := range r.early {
		p.Finish(nil, err)
	}
	r.early = nil
}

func (r *Replica) abandon(err error) {
	for _, w := range r.waiters {
		w.proposal.Finish(nil, err)
	}
	r.waiters, r.unsent = nil, nil
}

// stepDown ends a term of leading.
func (r *Replica) stepDown(err error) {
	if r.serving && r.recorder != nil {
		r.recorder.Follow()
	}
	r.serving, r.elected = false, 0
	r.abandon(err)
}

// halt stops the replica for good.
func (r *Replica) halt(err error) {
	r.halted = true
	r.stepDown(err)
	r.refuse(err)
}
