package txn

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// end decides the ongoing transaction, and answers with the producer for the next.
func (m *machine) end(st *step, id ID, r EndRequest, spare int64, reply producerReply) {
	if t := m.transactions[id]; t != nil && r.NewEpoch && t.replaced(r.Producer) && t.state.isDecided() {
		m.repeatEnd(st, t, r, spare, reply)
		return
	}
	t, err := m.held(id, r.Producer)
	if err != nil {
		reply.Fail(st, err)
		return
	}
	// In the second version a client cannot know whether a failed write has begun a
	// transaction. It may always abort, and the new epoch shuts that write out.
	abortsNothing := r.NewEpoch && !r.Commit && t.state != Ongoing
	switch {
	case abortsNothing && t.state.isEnding():
		m.wait(st, t, reply.Fail, func(st *step) { m.end(st, id, r, spare, reply) })
	case t.state == Ongoing, abortsNothing:
		next, err := t.producer.usable(r.NewEpoch, spare)
		if err != nil {
			reply.Fail(st, err)
			return
		}
		if t.marked = t.producer; r.NewEpoch {
			t.marked, t.previous, t.producer = t.producer.raised(), t.producer, next
		}
		m.decide(st, t, r.Commit)
		reply.Send(st, next, nil)
	case !r.NewEpoch && t.state.isDecided():
		m.repeatEnd(st, t, r, spare, reply)
	default:
		reply.Fail(st, fmt.Errorf("%w: none is ongoing", ErrInvalidState))
	}
}

// repeatEnd answers a request for a transaction that is decided already.
func (m *machine) repeatEnd(st *step, t *transaction, r EndRequest, spare int64, reply producerReply) {
	if r.Commit != t.state.isCommit() {
		reply.Fail(st, fmt.Errorf("%w: its state is %s", ErrInvalidState, t.state))
		return
	}
	next, err := t.producer.usable(false, spare)
	if err == nil && next != t.producer { // a time-out has taken the last epoch
		t.producer = next
		m.store(st, t)
	}
	reply.Send(st, next, err)
}

// fence raises the epoch without being asked by the holder, and aborts what is
// ongoing. Only heir may ask for the new epoch.
func (m *machine) fence(st *step, t *transaction, heir Producer) {
	t.producer, t.previous = t.producer.raised(), heir
	t.marked = t.producer
	m.decide(st, t, false)
}

// evict returns once p can write no more, and what it has written has its markers.
// It reports whether that took an abort.
func (m *machine) evict(st *step, id ID, p Producer, reply coordinator.Reply[bool]) {
	t := m.transactions[id]
	switch {
	case t == nil:
		reply.Send(st, false, nil)
	case t.state.isEnding():
		aborted := !t.state.isCommit()
		m.wait(st, t, reply.Fail, func(st *step) {
			m.evict(st, id, p, func(again bool, err error) { reply(aborted || again, err) })
		})
	case t.producer == p && p.Epoch != spentEpoch:
		m.fence(st, t, p)
		m.evict(st, id, p, reply)
	default:
		reply.Send(st, false, nil)
	}
}

func (m *machine) decide(st *step, t *transaction, commit bool) {
	if t.state != Ongoing {
		t.started = st.Now
	}
	if t.state = PrepareAbort; commit {
		t.state = PrepareCommit
	}
	if len(t.participants) == 0 {
		m.complete(st, t)
		return
	}
	m.sendMarkers(st, t)
	m.store(st, t)
}

func (m *machine) sendMarkers(st *step, t *transaction) {
	t.marking = true
	e := Ending{t.id, record.Marker{
		ProducerID: t.marked.ID, ProducerEpoch: t.marked.Epoch, Commit: t.state.isCommit(), Serial: t.serial,
	}, slices.Concat(t.additions...)}
	st.Effects = append(st.Effects, coordinator.Effect{
		Do: func(ctx context.Context, epoch record.Epoch) {
			e.Marker.CoordinatorEpoch = int32(epoch)
			m.mark(ctx, e)
		},
		Then: func(st *step) {
			if m.transactions[t.id] == t { // or its namespace has been forgotten
				m.complete(st, t)
			}
		},
	})
}

// complete lets the waiting requests go on in the same step, so that they share its write.
func (m *machine) complete(st *step, t *transaction) {
	if t.state == PrepareCommit {
		t.state = CompleteCommit
	} else {
		t.state = CompleteAbort
	}
	waiters := t.waiters
	t.additions, t.participants, t.additionCount, t.marking, t.waiters = nil, nil, 0, false, nil
	m.store(st, t)
	for _, w := range waiters {
		w.resume(st)
	}
}
