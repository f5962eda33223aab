package replica

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
)

const syncLimit = 5 * time.Second

// syncs are the callers that wait for a ReadIndex. One request serves all that
// came before it was made.
type syncs struct {
	waiting, asked, confirmed []syncer
	// Any request from firstRead on answers the asked. Repeating one would let its
	// old confirmations vouch for other callers' later requests.
	firstRead uint64
	askedAt   time.Time
	repeat    bool
}

type syncer struct {
	done     func(error)
	deadline time.Time
	index    uint64
}

// Sync returns once this replica has applied all that its group had committed
// before the call. So no deposed leader, or follower of one, passes it.
func (r *Replica) Sync(ctx context.Context) error {
	if r.alone.Load() {
		return nil
	}
	done := make(chan error, 1)
	r.SyncThen(func(err error) { done <- err })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Alone reports that the replica leads as the only voter, so that Sync has nothing to do.
func (r *Replica) Alone() bool { return r.alone.Load() }

// SyncThen is Sync without waiting. done is called once, on any goroutine, and must not block.
func (r *Replica) SyncThen(done func(error)) {
	if !r.host.post(func() {
		if r.halted {
			done(r.refusal)
			return
		}
		if r.syncs == nil {
			r.syncs = new(syncs)
		}
		r.syncs.waiting = append(r.syncs.waiting, syncer{done: done, deadline: r.host.now.Add(syncLimit)})
		r.host.activate(r)
		r.host.wake(r)
	}) {
		done(ErrClosed)
	}
}

// askReadIndex reports whether it has given Raft a request.
func (r *Replica) askReadIndex() bool {
	s := r.syncs
	if s == nil || r.leader == 0 || (r.lead != nil && !r.lead.serving) {
		return false
	}
	h := r.host
	if len(s.asked) == 0 && len(s.waiting) > 0 {
		s.asked, s.waiting, s.firstRead = s.waiting, nil, h.reads+1
	} else if len(s.asked) == 0 || !s.repeat {
		return false
	}
	h.reads++
	s.askedAt, s.repeat = h.now, false
	r.node.ReadIndex(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, h.reads), uint64(r.id)))
	return true
}

func (r *Replica) repeatReadIndex() {
	if r.syncs != nil {
		r.syncs.repeat = true
		r.host.activate(r)
	}
}

func (r *Replica) confirmRead(state raft.ReadState) {
	s := r.syncs
	if read := binary.BigEndian.Uint64(state.RequestCtx); s == nil || read < s.firstRead || read > r.host.reads {
		return
	}
	for _, caller := range s.asked {
		caller.index = min(state.Index, r.visible())
		s.confirmed = append(s.confirmed, caller)
	}
	s.asked = nil
	r.releaseSyncs()
}

func (r *Replica) releaseSyncs() {
	if r.syncs != nil {
		r.endSyncs(nil, func(s syncer) bool { return s.index != 0 && s.index <= r.log.Applied() })
	}
}

func (r *Replica) failSyncs(err error) {
	if r.syncs != nil {
		r.endSyncs(err, func(syncer) bool { return true })
	}
}

// tickSyncs reports whether any caller still waits.
func (r *Replica) tickSyncs() bool {
	if r.syncs == nil {
		return false
	}
	if r.host.now.Sub(r.syncs.askedAt) >= TickInterval {
		r.repeatReadIndex()
	}
	r.endSyncs(ErrNoLeader, func(s syncer) bool { return r.host.now.After(s.deadline) })
	return r.syncs != nil
}

func (r *Replica) endSyncs(err error, over func(syncer) bool) {
	s := r.syncs
	for _, list := range []*[]syncer{&s.waiting, &s.asked, &s.confirmed} {
		*list = slices.DeleteFunc(*list, func(caller syncer) bool {
			if !over(caller) {
				return false
			}
			caller.done(err)
			return true
		})
	}
	if len(s.waiting)+len(s.asked)+len(s.confirmed) == 0 {
		r.syncs = nil
	}
}
