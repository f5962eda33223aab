// Package load generates the benchmark's workloads against any Kafka endpoint.
//
// Producers are idempotent, ask for acks=all and send random values without
// compression. An event counts only once it is acknowledged or read, and any
// failed event fails the run. A generator touches no topic but the one that it
// has created. It may share its cores with the server, so its busiest paths reuse
// their records and start no goroutine of their own.
package load

import (
	"context"
	"fmt"
	"time"
)

// Kind is the way in which a workload uses its topic.
type Kind int

const (
	// Flood sends as fast as acknowledgements allow, and times a sample of them.
	Flood Kind = iota
	// Pace sends on a schedule, and times each event from its turn to a reader.
	Pace
	// Drain fills the topic as Flood does, then reads all of it in every run.
	Drain
)

// Workload is a shape of traffic.
type Workload struct {
	Name       string
	Kind       Kind
	Partitions int32
	ValueBytes int
	Keyed      bool
	// Keys, unless 0, is how many different keys Flood uses. There are at most a million.
	Keys   int
	Linger time.Duration
	// Clients each keep up to InFlight events unacknowledged, except under Pace.
	Clients, InFlight int
	// Rate is in events a second, under Pace.
	Rate int
	// Send, unless nil, carries the events of Flood or Drain in place of Kafka's protocol.
	Send func(ctx context.Context, topic string, limit Limit) (Result, error)
	// Read does the same for Drain. It reads each partition up to its end.
	Read func(ctx context.Context, topic string, ends []int64) (Result, error)
}

// The standard workloads.
var (
	// Each stands for services that wait for every acknowledgement.
	Each = Workload{Name: "each", Partitions: 32, ValueBytes: 100, Keyed: true, Clients: 64, InFlight: 1}
	// Spread stands for many keyed producers, whose batches are small: a client
	// has about one event in flight for each partition.
	Spread = Workload{Name: "spread", Partitions: 1000, ValueBytes: 1024, Keyed: true, Clients: 16, InFlight: 1000}
	// Paced stands for a steady pipeline.
	Paced = Workload{Name: "paced", Kind: Pace, Partitions: 32, ValueBytes: 1024, Keyed: true, Rate: 10_000}
	// Bulk stands for log and change data ingest, with franz-go's default buffer.
	Bulk = Workload{Name: "bulk", Partitions: 32, ValueBytes: 1024, Linger: 5 * time.Millisecond, Clients: 1, InFlight: 50_000}
	// Backlog stands for a consumer that catches up with Bulk.
	Backlog = Bulk.drained()
)

// Standard lists the standard workloads.
var Standard = []Workload{Each, Spread, Paced, Bulk, Backlog}

func (w Workload) drained() Workload {
	w.Name, w.Kind = "drain", Drain
	return w
}

// String describes the traffic.
func (w Workload) String() string {
	events := fmt.Sprintf("%d B events", w.ValueBytes)
	if w.Keyed {
		events = "keyed " + events
	}
	switch w.Kind {
	case Pace:
		return fmt.Sprintf("%d %s a second, %d partitions, one reader", w.Rate, events, w.Partitions)
	case Drain:
		return fmt.Sprintf("one reader from the start, %s, %d partitions", events, w.Partitions)
	default:
		return fmt.Sprintf("%d × %d %s in flight, linger %v, %d partitions", w.Clients, w.InFlight, events, w.Linger, w.Partitions)
	}
}
