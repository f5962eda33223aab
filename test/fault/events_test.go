package fault

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	topic      = "orders"
	partitions = 4
)

// producers share the partitions, so that small batches, which go through the
// journal, lie between large ones, which are synced in place. Each sends a
// burst after every gap, and has got somewhere after a stride.
var producers = []struct {
	valueBytes, inFlight, burst, stride int
	gap                                 time.Duration
}{
	{valueBytes: 50, inFlight: 1, burst: 1, stride: 8, gap: 10 * time.Millisecond},
	{valueBytes: 200, inFlight: 50, burst: 25, stride: 250, gap: 15 * time.Millisecond},
	{valueBytes: 4 << 10, inFlight: 8, burst: 2, stride: 40, gap: 20 * time.Millisecond},
	{valueBytes: 140 << 10, inFlight: 4, burst: 2, stride: 2, gap: 400 * time.Millisecond},
}

// paced stretches a client's pause outside a campaign, since many clusters then share the machine.
func paced(pause time.Duration) time.Duration {
	if *campaignLength > 0 {
		return pause
	}
	return 2 * pause
}

var noise = func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func (id eventID) record() *kgo.Record {
	return &kgo.Record{
		Topic: topic, Partition: int32(id.number % partitions), Key: id.key(), Value: id.value(),
	}
}

func (id eventID) key() []byte { return fmt.Appendf(nil, "%d %d", id.producer, id.number) }

var nobodysEvent = eventID{-1, -1}

func parseKey(key []byte) (id eventID) {
	if _, err := fmt.Sscan(string(key), &id.producer, &id.number); err != nil || id.producer < 0 || id.number < 0 {
		return nobodysEvent
	}
	return id
}

func (id eventID) value() []byte {
	return noise[id.number%(len(noise)/2):][:producers[id.producer].valueBytes]
}

// sight takes an event whose bytes have changed for one that nobody sent.
func sight(r *kgo.Record) sighting {
	id := parseKey(r.Key)
	if id == nobodysEvent || id.producer >= len(producers) || !bytes.Equal(r.Value, id.value()) {
		id = nobodysEvent
	}
	return sighting{id, r.Partition, r.Offset}
}
