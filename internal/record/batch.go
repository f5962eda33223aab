// Package record reads, checks and builds Kafka record batches (magic 2), the
// one form in which Caudal stores events.
//
// A batch stays encoded from the socket to the segment. Accessors read its
// fixed header in place, so they need at least HeaderSize bytes and trust them:
// bytes from a client pass Check first, and bytes from disk pass Verify.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// Offset names one event in a partition. Offsets rise, and may have gaps.
type Offset int64

// Epoch is a partition's leader epoch, which is its Raft term.
type Epoch int32

// Values that the format uses for "none".
const (
	NoEpoch     Epoch = -1
	NoProducer  int64 = -1
	NoTimestamp int64 = -1
)

// Where each field of the header starts.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// HeaderSize is the length of a batch without its records.
	HeaderSize = 61
)

const (
	magic = 2

	codecMask        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

// ErrCorrupt marks bytes that are not one whole batch with a matching checksum.
var ErrCorrupt = errors.New("corrupt record batch")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one encoded record batch, or at least its header.
type Batch []byte

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

// Size is the length of the whole batch, as its header states it.
func (b Batch) Size() int { return int(b.int32At(lengthAt)) + leaderEpochAt }

// BaseOffset is the offset from which the records count.
func (b Batch) BaseOffset() Offset { return Offset(b.int64At(baseOffsetAt)) }

// NextOffset is the first offset after the batch.
func (b Batch) NextOffset() Offset {
	return b.BaseOffset() + Offset(b.int32At(lastOffsetDeltaAt)) + 1
}

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() Epoch { return Epoch(b.int32At(leaderEpochAt)) }

// MaxTimestamp is the largest timestamp of any record, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// HasAppendTime reports whether MaxTimestamp stands for every record's own.
func (b Batch) HasAppendTime() bool { return b.int16At(attributesAt)&appendTimeBit != 0 }

// IsTransactional reports whether the batch belongs to a transaction.
func (b Batch) IsTransactional() bool { return b.int16At(attributesAt)&transactionalBit != 0 }

// IsControl reports whether the batch holds a marker instead of events.
func (b Batch) IsControl() bool { return b.int16At(attributesAt)&controlBit != 0 }

// ProducerID is NoProducer unless an idempotent producer wrote the batch.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch fences older incarnations of the same producer.
func (b Batch) ProducerEpoch() int16 { return b.int16At(producerEpochAt) }

// BaseSequence is the producer's sequence number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the sequence number of the last record. Sequences wrap to 0.
func (b Batch) LastSequence() int32 {
	return (b.BaseSequence() + b.int32At(lastOffsetDeltaAt)) & math.MaxInt32
}

// Count is the number of records, as the header states it.
func (b Batch) Count() int { return int(b.int32At(countAt)) }

// Stamp places the batch in a log. The checksum covers neither field.
func (b Batch) Stamp(base Offset, epoch Epoch) {
	binary.BigEndian.PutUint64(b[baseOffsetAt:], uint64(base))
	binary.BigEndian.PutUint32(b[leaderEpochAt:], uint32(epoch))
}

// SetAppendTime gives every record the server's time, in Unix milliseconds.
func (b Batch) SetAppendTime(timestamp int64) {
	b[attributesAt+1] |= appendTimeBit
	binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(timestamp))
	b.seal()
}

func (b Batch) seal() {
	binary.BigEndian.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}

// Verify reports ErrCorrupt unless b is exactly one batch whose checksum holds.
// It does not look inside the records.
func (b Batch) Verify() error {
	switch {
	case len(b) < HeaderSize:
		return fmt.Errorf("%w: %d bytes are too few for a header", ErrCorrupt, len(b))
	case b.Size() != len(b):
		return fmt.Errorf("%w: it states %d bytes and has %d", ErrCorrupt, b.Size(), len(b))
	case b[magicAt] != magic:
		return fmt.Errorf("%w: magic is %d", ErrCorrupt, b[magicAt])
	case uint32(b.int32At(crcAt)) != crc32.Checksum(b[attributesAt:], castagnoli):
		return fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	return nil
}
