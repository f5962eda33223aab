package replica

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

// Proposal is a change on its way through a leader.
type Proposal interface {
	// Prepare runs on the host's goroutine, in the order of the log, and returns
	// the entry's data. With neither data nor error, the proposal adds no entry
	// and finishes once all before it are applied.
	Prepare(p Proposing) ([]byte, error)
	// Finish is called once, on any goroutine, and does not block. The result is
	// that of Apply. After an error, the data may still be in use.
	Finish(result any, err error)
}

// Proposing is what a leader offers to Prepare.
type Proposing struct {
	Now     time.Time
	replica *Replica
}

// waiter is a proposal that waits for the entry at index, of its leader's term.
type waiter struct {
	index    uint64
	proposal Proposal
	hasEntry bool
}

// Submit queues a proposal without blocking. Those from one goroutine keep their order.
func (r *Replica) Submit(p Proposal) { r.host.submit(r, p) }

// Command appends an entry that takes no offset, and returns what Apply made of it.
func (r *Replica) Command(ctx context.Context, command []byte) (any, error) {
	return r.await(ctx, storage.CommandData(command))
}

// AwaitLeader returns once the replica has applied all that was proposed before.
// Only a lone voter waits to lead: any other that does not lead refuses.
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
	l := r.lead
	switch {
	case r.refusal != nil:
		p.Finish(nil, r.refusal)
		return
	case l == nil && !r.isLoneVoter():
		p.Finish(nil, ErrNotLeader)
		return
	case l == nil || !l.serving || l.handOver != nil:
		r.held = append(r.held, p)
		return
	case l.starved:
		p.Finish(nil, ErrNotEnoughReplicas)
		return
	}
	data, err := p.Prepare(Proposing{Now: r.host.now, replica: r})
	switch {
	case err != nil, data == nil && l.last <= r.log.Applied():
		p.Finish(nil, err)
	case data == nil:
		l.waiters = append(l.waiters, waiter{l.last, p, false})
	default:
		r.append(raftpb.Entry{Data: data})
		l.waiters = append(l.waiters, waiter{l.last, p, true})
	}
}

func (r *Replica) isLoneVoter() bool {
	voters := r.log.Members().Voters
	return len(voters) == 1 && has(voters, r.id)
}

func (r *Replica) append(e raftpb.Entry) {
	l := r.lead
	l.last++
	l.unsent = append(l.unsent, e)
	l.appended += int64(len(e.Data))
	r.host.activate(r)
}

func (r *Replica) acceptHeld() {
	held := r.held
	r.held = nil
	for _, p := range held {
		r.accept(p)
	}
}

// propose gives Raft the new entries as one message.
func (r *Replica) propose() {
	l := r.lead
	if l == nil || len(l.unsent) == 0 {
		return
	}
	if err := r.node.Step(raftpb.Message{Type: raftpb.MsgProp, From: uint64(r.id), Entries: l.unsent}); err != nil {
		// What Prepare has done is only undone with leadership.
		r.abdicate()
		return
	}
	// Raft numbers the entries in place, and keeps its own copy of the slice.
	if index := l.unsent[len(l.unsent)-1].Index; index != l.last {
		panic(fmt.Sprintf("replica %d expected its proposal at index %d, and Raft put it at %d", r.id, l.last, index))
	}
	clear(l.unsent)
	l.unsent = l.unsent[:0]
	if len(l.followers) > 0 {
		r.host.wake(r)
	}
}

// release finishes the waiters of an entry of this leader's term.
func (l *lead) release(index uint64, result any) {
	done := 0
	for ; done < len(l.waiters) && l.waiters[done].index == index; done++ {
		w := l.waiters[done]
		l.waiters[done] = waiter{}
		if w.hasEntry {
			w.proposal.Finish(result, nil)
		} else {
			w.proposal.Finish(nil, nil)
		}
	}
	if done == len(l.waiters) {
		l.waiters = l.waiters[:0]
	} else {
		l.waiters = l.waiters[done:]
	}
}

func (l *lead) abandon(err error) {
	for _, w := range l.waiters {
		w.proposal.Finish(nil, err)
	}
	l.waiters = nil
}

// refuse answers the proposals that wait, and all later ones, with err.
func (r *Replica) refuse(err error) {
	r.refusal = err
	if r.lead != nil {
		r.lead.abandon(err)
	}
	r.acceptHeld()
}
