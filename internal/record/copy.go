package record

import (
	"encoding/binary"
	"fmt"

	"caudal/internal/memory"
)

// lastCopiedOffset leaves a promoted log room to grow.
const lastCopiedOffset = 1 << 62

// CheckCopy accepts a whole batch of another cluster's log, which compaction may have thinned or emptied.
// Like Check, it accepts only what every reader can read.
func (b Batch) CheckCopy() error {
	if err := b.checkFraming(); err != nil {
		return err
	}
	switch span := b.NextOffset() - b.BaseOffset(); {
	case b.BaseOffset() < 0 || b.BaseOffset() > lastCopiedOffset || span <= 0:
		return fmt.Errorf("%w: it states offsets %d to %d", ErrInvalid, b.BaseOffset(), b.NextOffset()-1)
	case b.Count() < 0 || Offset(b.Count()) > span:
		return fmt.Errorf("%w: it counts %d records and spans %d offsets", ErrInvalid, b.Count(), span)
	case !b.Codec().known():
		return fmt.Errorf("%w: %d", ErrCodec, b.Codec())
	case b.ProducerID() < NoProducer || b.ProducerID() == NoProducer && b.IsTransactional():
		return fmt.Errorf("%w: its producer id is %d", ErrInvalid, b.ProducerID())
	case b.IsControl() && !b.IsTransactional():
		return fmt.Errorf("%w: it is a control batch outside a transaction", ErrInvalid)
	case b.IsControl():
		if _, err := b.Marker(); err != nil {
			return err
		}
	}
	return b.checkThinnedRecords()
}

// checkThinnedRecords wants the offsets to rise within the batch's.
func (b Batch) checkThinnedRecords() error {
	records := cursor{data: b[HeaderSize:]}
	if b.Codec() != None {
		expanded, turn, err := b.expand()
		if err != nil {
			return err
		}
		defer turn.leave()
		defer memory.Put(expanded)
		records.data = expanded
	}
	var f fields
	next := b.BaseOffset()
	for i := range b.Count() {
		if err := records.record(i, &f); err != nil {
			return err
		}
		offset := b.BaseOffset() + Offset(f.offsetDelta)
		if offset < next || offset >= b.NextOffset() {
			return fmt.Errorf("%w: record %d has offset delta %d", ErrInvalid, i, f.offsetDelta)
		}
		next = offset + 1
	}
	return records.finish()
}

// From returns a new batch with the records from an offset on, which must lie within the batch.
func (b Batch) From(first Offset) (Batch, error) {
	builder := Builder{Codec: b.Codec()}
	for r, err := range b.Records() {
		if err != nil {
			return nil, err
		}
		if r.Offset >= first {
			if builder.count == 0 {
				builder.baseTimestamp = r.Timestamp
			}
			builder.add(r, int64(r.Offset-first))
		}
	}
	if builder.count == 0 {
		return Filler(b.NextOffset()), nil
	}
	tail := builder.Batch()
	tail.Stamp(first, b.LeaderEpoch())
	tail[attributesAt+1] |= b[attributesAt+1] & (appendTimeBit | transactionalBit)
	binary.BigEndian.PutUint32(tail[lastOffsetDeltaAt:], uint32(b.NextOffset()-first-1))
	tail.SetProducer(b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	return tail, nil
}

// Filler returns a batch without records that takes a log's end to an offset above 0.
func Filler(end Offset) Batch {
	var builder Builder
	builder.Add(Record{})
	b := builder.Batch().Emptied()
	b.Stamp(end-1, NoEpoch)
	return b
}

// CheckFormat tells the start of a batch from a message in an older format, which can be shorter than a header.
func CheckFormat(start []byte) error {
	if len(start) > magicAt && start[magicAt] < magic {
		return fmt.Errorf("%w: message format %d is older than Kafka 0.11", ErrInvalid, start[magicAt])
	}
	return nil
}

// Contents is all of a batch that Stamp leaves alone, but its length.
func (b Batch) Contents() []byte { return b[magicAt:] }
