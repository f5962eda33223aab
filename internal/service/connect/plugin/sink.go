package plugin

import "context"

// Sink takes events out, each at least once. It is given committed events only, in each partition's order.
type Sink interface {
	// Put takes 1 to batch.size records, which it may keep. After an error marked with Retry,
	// it is given the same records again, and what it has rejected of them is forgotten.
	Put(ctx context.Context, records []Record, reject Reject) error
	// Flush returns once all that was put is durable. Only then are the offsets committed.
	// After an error marked with Retry, it is called again.
	Flush(ctx context.Context) error
	// Close releases what the sink holds. It need not flush.
	Close() error
}

// Reject refuses records[i] for good. With nil, the record will go to the dead-letter topic, and Put goes on with
// the others. An error means that the task must stop: Put returns it. It is then given the records before
// that one once more, so that the task stops exactly there.
type Reject func(i int, reason error) error
