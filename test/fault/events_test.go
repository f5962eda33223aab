package fault

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	topic      = "orders"
	partitions = 4
)

const overKafka, overAMQP, overHTTP, overBridge = "Kafka", "AMQP", "HTTP send", "HTTP bridge"

// A producer sends a burst after every gap, and has got somewhere after a stride.
type producer struct {
	protocol                            string
	valueBytes, inFlight, burst, stride int
	gap                                 time.Duration
}

// producers share the partitions, so that small batches, which go through the
// journal, lie between large ones, which are synced in place.
var producers = []producer{
	{protocol: overKafka, valueBytes: 50, inFlight: 1, burst: 1, stride: 8, gap: 10 * time.Millisecond},
	{protocol: overKafka, valueBytes: 200, inFlight: 50, burst: 25, stride: 250, gap: 15 * time.Millisecond},
	{protocol: overKafka, valueBytes: 4 << 10, inFlight: 8, burst: 2, stride: 40, gap: 20 * time.Millisecond},
	{protocol: overKafka, valueBytes: 140 << 10, inFlight: 4, burst: 2, stride: 2, gap: 400 * time.Millisecond},
	{protocol: overAMQP, valueBytes: 300, stride: partitions, gap: 20 * time.Millisecond},
	{protocol: overHTTP, valueBytes: 300, stride: partitions, gap: 40 * time.Millisecond},
	{protocol: overBridge, valueBytes: 300, stride: partitions, gap: 40 * time.Millisecond},
}

// paced stretches a client's pause outside a campaign, since many clusters then share the machine.
func paced(pause time.Duration) time.Duration {
	if *campaignLength > 0 {
		return pause
	}
	return time.Duration(*ease) * pause
}

var noise = func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func (id eventID) partition() int32 { return int32(id.number % partitions) }

func (id eventID) record() *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: id.partition(), Value: id.value()}
}

func (id eventID) key() []byte { return fmt.Appendf(nil, "%d %d", id.producer, id.number) }

var nobodysEvent = eventID{-1, -1}

func parseKey(key []byte) eventID {
	first, second, _ := strings.Cut(string(key), " ")
	producer, producerErr := strconv.ParseUint(first, 10, 31)
	number, numberErr := strconv.ParseUint(second, 10, 31)
	if producerErr != nil || numberErr != nil {
		return nobodysEvent
	}
	return eventID{int(producer), int(number)}
}

// value names the event, since every protocol carries it unchanged.
func (id eventID) value() []byte {
	return slices.Concat(id.key(), []byte(":"), id.filler(producers[id.producer].valueBytes))
}

func (id eventID) filler(size int) []byte { return noise[id.number%(len(noise)/2):][:size] }

// sightValue takes an event whose bytes have changed for one that nobody sent.
func sightValue(value []byte, partition int32, offset int64) sighting {
	key, filler, _ := bytes.Cut(value, []byte(":"))
	id := parseKey(key)
	if id == nobodysEvent || id.producer >= len(producers) || !bytes.Equal(filler, id.filler(producers[id.producer].valueBytes)) {
		id = nobodysEvent
	}
	return sighting{id, partition, offset}
}

func sight(r *kgo.Record) sighting { return sightValue(r.Value, r.Partition, r.Offset) }
