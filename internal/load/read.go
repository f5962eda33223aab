package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A reader consumes a topic from its start, and fails on any event that is
// skipped, repeated or of the wrong size.
type reader struct {
	client     *kgo.Client
	valueBytes int
	next       []int64 // by partition
	progress   *atomic.Int64
}

func (g *Generator) newReader(client *kgo.Client) *reader {
	return &reader{client, g.workload.ValueBytes, make([]int64, g.workload.Partitions), g.Progress}
}

// read shows the next events to visit. The topic must hold no more than that many.
func (r *reader) read(ctx context.Context, events int64, visit func(*kgo.Record)) error {
	var seen int64
	for seen < events {
		fetches := r.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read event %d of %d: %w", seen+1, events, err)
		}
		for record := range fetches.RecordsAll() {
			if want := r.next[record.Partition]; record.Offset != want || len(record.Value) != r.valueBytes {
				return fmt.Errorf("partition %d gave %d bytes at offset %d, not %d at %d",
					record.Partition, len(record.Value), record.Offset, r.valueBytes, want)
			}
			r.next[record.Partition]++
			seen++
			visit(record)
		}
		r.progress.Add(int64(fetches.NumRecords()))
	}
	if seen > events {
		return fmt.Errorf("read %d events, and %d were sent", seen, events)
	}
	return nil
}

// drain reads everything that was acknowledged, with a new client.
func (g *Generator) drain(ctx context.Context, _ Limit) (Result, error) {
	start := time.Now()
	client, err := g.newClient(kgo.ConsumeTopics(g.Topic))
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	err = g.newReader(client).read(ctx, g.acknowledged, func(*kgo.Record) {})
	return Result{Events: g.acknowledged, Elapsed: time.Since(start)}, err
}
