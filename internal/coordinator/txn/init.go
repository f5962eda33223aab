package txn

import (
	"errors"
	"fmt"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

type producerReply = coordinator.Reply[Producer]

// errNeedsID asks for the operation again, with a spare producer id. Claiming one
// may wait, so a machine cannot do it.
var errNeedsID = errors.New("the operation needs a new producer id")

var notStarted = time.UnixMilli(record.NoTimestamp)

func (r InitRequest) check(id ID) error {
	if err := id.check(); err != nil {
		return err
	}
	longest := MaxTimeout
	if r.Own {
		longest = MaxOwnTimeout
	}
	if r.Timeout <= 0 || r.Timeout > longest {
		return fmt.Errorf("%w: %s is not between 1ms and %s", ErrInvalidTimeout, r.Timeout, longest)
	}
	return nil
}

func (id ID) check() error {
	if id.Name == "" || len(id.Name) > MaxNameBytes {
		return fmt.Errorf("%w: it must have 1 to %d bytes", ErrInvalidName, MaxNameBytes)
	}
	return nil
}

// init gives the caller an epoch in which nothing has been written, and so fences
// every other producer with the id. An ongoing transaction is aborted first.
func (m *machine) init(st *step, id ID, r InitRequest, spare int64, reply producerReply) {
	t := m.transactions[id]
	if t == nil {
		if m.counts[id.Namespace] >= MaxShardIDs {
			reply.Fail(st, fmt.Errorf("%w: %d are stored with this one, each for %s after its last use", ErrTooMany, MaxShardIDs, Retention))
			return
		}
		// A client whose id has expired starts afresh too.
		if spare == record.NoProducer {
			reply.Fail(st, errNeedsID)
			return
		}
		t = &transaction{id: id, status: status{producer: Producer{spare, 0}, previous: r.Current, marked: NoProducer}}
		m.transactions[id] = t
		m.counts[id.Namespace]++
		m.reset(st, t, r, reply)
		return
	}
	repeated := t.replaced(r.Current)
	if _, err := m.held(id, r.Current); err != nil && r.Current != NoProducer && !repeated {
		reply.Fail(st, ErrFenced)
		return
	}
	if t.state == Ongoing {
		m.fence(st, t, r.Current)
	}
	if t.state.isEnding() {
		m.wait(st, t, reply.Fail, func(st *step) { m.init(st, id, r, spare, reply) })
		return
	}
	next, err := t.producer.usable(!repeated, spare)
	if err != nil {
		reply.Fail(st, err)
		return
	}
	t.producer, t.previous = next, r.Current
	m.reset(st, t, r, reply)
}

func (m *machine) reset(st *step, t *transaction, r InitRequest, reply producerReply) {
	t.state, t.timeout, t.started = Empty, r.Timeout, notStarted
	m.store(st, t)
	reply.Send(st, t.producer, nil)
}

// replaced reports whether p is the holder, and has yet to learn of its new epoch.
func (t *transaction) replaced(p Producer) bool { return p != NoProducer && p == t.previous }

// raised is p in its next epoch, which may be the spent one.
func (p Producer) raised() Producer {
	return Producer{p.ID, min(p.Epoch, spentEpoch-1) + 1}
}

// usable is p, perhaps raised, as a client may have it.
func (p Producer) usable(raise bool, spare int64) (Producer, error) {
	if raise {
		p = p.raised()
	}
	switch {
	case p.Epoch < spentEpoch:
		return p, nil
	case spare == record.NoProducer:
		return p, errNeedsID
	}
	return Producer{spare, 0}, nil
}
