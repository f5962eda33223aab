package event

import (
	"fmt"

	"caudal/internal/memory"
	"caudal/internal/record"
)

// A message can grow as it is stored, since a batch's key is repeated and a typed
// property also has its text. It may grow to this many times the limit on messages.
const maxGrowth = 4

// Batcher packs messages into one record batch.
type Batcher struct {
	packer    Packer
	builder   record.Builder
	timestamp int64
	maxBytes  int
}

// Room is about how many bytes the batch for messages of that size takes.
func Room(size int) int { return size + size/16 + 2*record.HeaderSize }

// NewBatcher begins a batch for size bytes of messages, which a topic has allowed by
// its limit. The events get the timestamp.
func NewBatcher(azure bool, size, limit int, timestamp int64) *Batcher {
	return &Batcher{Packer{Azure: azure}, record.NewBuilder(memory.Get(Room(size))), timestamp, maxGrowth * Room(limit)}
}

// Add copies a message into the batch. batchKey, unless nil, is the key of one that names none.
func (b *Batcher) Add(m *Message, batchKey []byte) error {
	r, err := b.packer.Pack(m, batchKey)
	if err != nil {
		return err
	}
	r.Timestamp = b.timestamp
	if b.builder.Add(r); b.builder.Size() > b.maxBytes {
		return fmt.Errorf("%w: its events would take more than %d bytes to store", ErrTooLarge, b.maxBytes)
	}
	return nil
}

// Batch hands over the batch, which needs an event. memory.Put may take it afterwards.
func (b *Batcher) Batch() record.Batch { return b.builder.Batch() }
