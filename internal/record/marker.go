package record

import (
	"encoding/binary"
	"fmt"
)

// serialHeader carries what Kafka's marker lacks. Clients pass over a marker's headers.
const serialHeader = "caudal.txn"

// Marker ends a transaction in one partition (KIP-98).
type Marker struct {
	ProducerID    int64
	ProducerEpoch int16
	Commit        bool
	// CoordinatorEpoch is only shown to operators, since Serial does the fencing.
	CoordinatorEpoch int32
	// Serial counts the producer's transactions from 1. It is 0 in an operator's abort.
	Serial int64
}

// Batch encodes the marker as a control batch, at a time in Unix milliseconds.
func (m Marker) Batch(now int64) Batch {
	// The key and the value each start with a 2-byte version, which is 0.
	key := []byte{0, 0, 0, 0}
	if m.Commit {
		key[3] = 1
	}
	var builder Builder
	builder.Add(Record{
		Timestamp: now, Key: key, Value: binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch)),
		Headers: []Header{{serialHeader, binary.BigEndian.AppendUint64(nil, uint64(m.Serial))}},
	})
	b := builder.Batch()
	b[attributesAt+1] |= transactionalBit | controlBit
	b.SetProducer(m.ProducerID, m.ProducerEpoch, -1)
	return b
}

// Marker decodes a whole control batch. One that was mirrored from Kafka has no serial. Kafka's
// compaction empties it once its events are gone, and it then counts as a commit of nothing.
func (b Batch) Marker() (Marker, error) {
	m := Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Commit: true}
	if b.IsControl() && b.Count() == 0 {
		return m, nil
	}
	for r, err := range b.Records() {
		if err != nil {
			return Marker{}, err
		}
		if b.IsControl() && len(r.Key) == 4 && r.Key[3] <= 1 && len(r.Value) >= 6 {
			m.Commit, m.CoordinatorEpoch = r.Key[3] == 1, int32(binary.BigEndian.Uint32(r.Value[2:]))
			if len(r.Headers) == 1 && len(r.Headers[0].Value) == 8 {
				m.Serial = int64(binary.BigEndian.Uint64(r.Headers[0].Value))
			}
			return m, nil
		}
	}
	return Marker{}, fmt.Errorf("%w: it holds no transaction marker", ErrInvalid)
}

// SetTransactional makes a whole batch part of its producer's transaction.
func (b Batch) SetTransactional() {
	b[attributesAt+1] |= transactionalBit
	b.seal()
}
