package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"caudal/internal/memory"
)

// ErrInvalid marks a batch that arrived intact and breaks a rule of the format.
var ErrInvalid = errors.New("invalid record batch")

// Summary is what a topic's own rules need to know about a batch's records.
type Summary struct {
	MinTimestamp, MaxTimestamp int64
	// Keyless is set if any record has a null key.
	Keyless bool
}

// Check accepts data only if it is one batch that a client may append and that
// every reader can read. The result is data itself. Like Kafka, Check mends a
// header that claims append time or whose largest timestamp is wrong, since
// some clients leave it at -1.
//
// It allocates nothing for an uncompressed batch. A compressed one may wait for
// its turn to expand. Errors match ErrCorrupt, ErrInvalid, ErrTooLarge or ErrCodec.
func Check(data []byte) (Batch, Summary, error) {
	b := Batch(data)
	if err := b.checkFraming(); err != nil {
		return nil, Summary{}, err
	}
	if err := b.checkHeader(); err != nil {
		return nil, Summary{}, err
	}
	summary, err := b.checkRecords()
	if err != nil {
		return nil, Summary{}, err
	}
	if b.MaxTimestamp() != summary.MaxTimestamp || b.HasAppendTime() {
		b[attributesAt+1] &^= appendTimeBit
		binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(summary.MaxTimestamp))
		b.seal()
	}
	return b, summary, nil
}

// checkFraming picks out the faults that sending again cannot cure, since
// clients retry a corrupt batch.
func (b Batch) checkFraming() error {
	switch {
	case len(b) <= magicAt || b.Size() > len(b):
		return fmt.Errorf("%w: its %d bytes hold no whole batch", ErrInvalid, len(b))
	case b[magicAt] < magic:
		return fmt.Errorf("%w: message format %d is older than Kafka 0.11", ErrInvalid, b[magicAt])
	case b.Size() >= HeaderSize && b.Size() < len(b):
		if err := b[:b.Size()].Verify(); err != nil {
			return err
		}
		return fmt.Errorf("%w: %d bytes follow it, and only one batch is allowed", ErrInvalid, len(b)-b.Size())
	}
	return b.Verify()
}

func (b Batch) checkHeader() error {
	lastDelta := int64(b.int32At(lastOffsetDeltaAt))
	switch {
	case b.BaseOffset() != 0:
		return fmt.Errorf("%w: its base offset is %d, not 0", ErrInvalid, b.BaseOffset())
	case b.Count() <= 0:
		return fmt.Errorf("%w: it counts %d records", ErrInvalid, b.Count())
	case int64(b.Count()) != lastDelta+1:
		return fmt.Errorf("%w: it counts %d records and spans %d offsets", ErrInvalid, b.Count(), lastDelta+1)
	case b.IsControl():
		return fmt.Errorf("%w: only the server writes control batches", ErrInvalid)
	case b.ProducerID() < NoProducer:
		return fmt.Errorf("%w: its producer id is %d", ErrInvalid, b.ProducerID())
	case b.ProducerID() != NoProducer && (b.BaseSequence() < 0 || b.ProducerEpoch() < 0):
		return fmt.Errorf("%w: producer %d has epoch %d and sequence %d",
			ErrInvalid, b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	case b.ProducerID() == NoProducer && b.IsTransactional():
		return fmt.Errorf("%w: it is transactional and has no producer id", ErrInvalid)
	}
	return nil
}

func (b Batch) checkRecords() (Summary, error) {
	records := cursor{data: b[HeaderSize:]}
	if b.Codec() != None {
		expanded, turn, err := b.expand()
		if err != nil {
			return Summary{}, err
		}
		defer turn.leave()
		defer memory.Put(expanded)
		records.data = expanded
	}
	summary := Summary{MinTimestamp: math.MaxInt64, MaxTimestamp: math.MinInt64}
	baseTimestamp := b.int64At(baseTimestampAt)
	var f fields
	for i := range b.Count() {
		if err := records.record(i, &f); err != nil {
			return Summary{}, err
		}
		if f.offsetDelta != i {
			return Summary{}, fmt.Errorf("%w: record %d has offset delta %d", ErrInvalid, i, f.offsetDelta)
		}
		summary.MinTimestamp = min(summary.MinTimestamp, baseTimestamp+f.timestampDelta)
		summary.MaxTimestamp = max(summary.MaxTimestamp, baseTimestamp+f.timestampDelta)
		summary.Keyless = summary.Keyless || f.key == nil
	}
	return summary, records.finish()
}
