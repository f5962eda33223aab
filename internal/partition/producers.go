package partition

import (
	"errors"
	"fmt"
	"math"
	"time"

	"caudal/internal/record"
)

// Why a batch from an idempotent producer is refused.
var (
	ErrOutOfOrderSequence = errors.New("the batch's sequence number is out of order")
	ErrUnknownProducer    = errors.New("the partition does not know this producer")
	ErrStaleProducerEpoch = errors.New("the producer's epoch is older than one already seen")
)

const (
	// rememberedBatches is as many as a Kafka producer keeps in flight.
	rememberedBatches = 5

	// A producer is forgotten once it has been silent for this many sweeps: a day, as in Kafka.
	sweepInterval = 6 * time.Hour
	silentSweeps  = 4
)

// sequenced is what is remembered of a producer's batch.
type sequenced struct {
	epoch       int16
	first, last int32
	offset      record.Offset
	appendTime  int64
}

func sequenceOf(b record.Batch) sequenced {
	s := sequenced{b.ProducerEpoch(), b.BaseSequence(), b.LastSequence(), b.BaseOffset(), record.NoTimestamp}
	if b.HasAppendTime() {
		s.appendTime = b.MaxTimestamp()
	}
	return s
}

type producer struct {
	// batches has the committed ones, oldest first, and then those that this leader has proposed.
	batches   []sequenced
	committed int
	// settled follows the committed batches and markers. ahead also follows the proposed ones, which inFlight counts.
	settled, ahead standing
	inFlight       int
	// stored means that something of it is committed.
	stored        bool
	lastTimestamp int64
	silence       int
}

// producers is the state behind idempotence.
type producers struct {
	byID map[int64]*producer
	// Producers with an id below forgottenBelow may have been here and expired.
	forgottenBelow int64
	// lastSweep is in Unix milliseconds; 0 before the first.
	lastSweep int64
	// any lets the set's goroutine see, under the partition's mutex, whether to sweep.
	any bool
}

// check says whether a batch or a marker may follow the proposed ones, or repeats one.
func (ps *producers) check(b record.Batch, serial, priorProducers int64) (original sequenced, repeated bool, err error) {
	id := b.ProducerID()
	if id == record.NoProducer {
		return original, false, nil
	}
	var p producer
	if known := ps.byID[id]; known != nil {
		p = *known
	}
	if b.IsControl() {
		repeated, err = p.ahead.admitMarker(b)
		return sequenced{offset: -1, appendTime: record.NoTimestamp}, repeated, err
	}
	next := sequenceOf(b)
	if next.epoch < p.ahead.epoch {
		return original, false, fmt.Errorf("%w: producer %d sent epoch %d after %d", ErrStaleProducerEpoch, id, next.epoch, p.ahead.epoch)
	}
	for _, seen := range p.batches {
		if seen.epoch == next.epoch && seen.first == next.first && seen.last == next.last {
			return seen, true, nil
		}
	}
	if err := p.ahead.admit(b, serial); err != nil {
		return original, false, err
	}
	if len(p.batches) == 0 {
		// Otherwise a producer's second batch could overtake a first one that was lost.
		if next.first != 0 && id >= max(ps.forgottenBelow, priorProducers) {
			err = fmt.Errorf("%w: producer %d starts at sequence %d, not 0", ErrUnknownProducer, id, next.first)
		}
		return original, false, err
	}
	var expected int32
	if newest := p.batches[len(p.batches)-1]; next.epoch == newest.epoch {
		expected = (newest.last + 1) & math.MaxInt32
	}
	if next.first != expected {
		err = fmt.Errorf("%w: producer %d sent %d, and %d is next", ErrOutOfOrderSequence, id, next.first, expected)
	}
	return original, false, err
}

func (ps *producers) get(id int64) *producer {
	p := ps.byID[id]
	if p == nil {
		if ps.byID == nil {
			ps.byID = map[int64]*producer{}
		}
		p = &producer{}
		ps.byID[id] = p
	}
	return p
}

func (ps *producers) propose(b record.Batch) {
	if id := b.ProducerID(); id != record.NoProducer {
		p := ps.get(id)
		p.inFlight++
		p.ahead.advance(b)
		if !b.IsControl() {
			p.batches = append(p.batches, sequenceOf(b))
		}
	}
}

// commit returns the producer's standing after the batch.
func (ps *producers) commit(b record.Batch) standing {
	id := b.ProducerID()
	if id == record.NoProducer {
		return standing{}
	}
	p := ps.get(id)
	if p.inFlight == 0 {
		ps.propose(b)
	}
	p.inFlight--
	p.settled.advance(b)
	switch {
	case b.IsControl():
	case p.committed < rememberedBatches:
		p.committed++
	default:
		p.batches = p.batches[:copy(p.batches, p.batches[1:])]
	}
	p.stored, p.lastTimestamp, p.silence, ps.any = true, b.MaxTimestamp(), 0, true
	return p.settled
}

// forgetProposed leaves the committed state alone.
func (ps *producers) forgetProposed() {
	for id, p := range ps.byID {
		if p.batches, p.ahead, p.inFlight = p.batches[:p.committed], p.settled, 0; !p.stored {
			delete(ps.byID, id)
		}
	}
}

// sweep counts silence by entries of the log, not by any one node's clock, so that replicas agree.
func (ps *producers) sweep(now int64) {
	ps.lastSweep, ps.any = now, false
	for id, p := range ps.byID {
		if !p.stored {
			continue
		}
		if p.silence++; p.silence <= silentSweeps || p.settled.open {
			ps.any = true
			continue
		}
		ps.forgottenBelow = max(ps.forgottenBelow, min(id, math.MaxInt64-1)+1)
		ps.forget(id, p)
	}
}

func (ps *producers) forget(id int64, p *producer) {
	p.batches, p.committed, p.settled, p.stored = p.batches[p.committed:], 0, standing{}, false
	if p.inFlight == 0 {
		delete(ps.byID, id)
	}
}

// forgetAll also forgets which ids have expired, since those were another cluster's.
func (ps *producers) forgetAll() {
	ps.forgottenBelow, ps.any = 0, false
	for id, p := range ps.byID {
		ps.forget(id, p)
	}
}
