package load

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// A pacer never waits for the server. Each event's key is the time at which it
// was due, so a stall anywhere, the sender's own included, counts as delay.
// That time is negative for an event that is not to be timed.
type pacer struct {
	workload Workload
	producer *kgo.Client
	reader   *reader
}

func (g *Generator) newPacer() (func(context.Context, Limit) (Result, error), error) {
	producer, err := g.connectProducer(math.MaxInt32)
	if err != nil {
		return nil, err
	}
	consumer, err := g.connect(kgo.ConsumeTopics(g.Topic))
	if err != nil {
		return nil, err
	}
	p := pacer{g.workload, producer, g.newReader(consumer)}
	return func(ctx context.Context, limit Limit) (Result, error) {
		events := min(int64(limit.Time.Seconds()*float64(g.workload.Rate)), limit.Bytes/int64(g.workload.ValueBytes))
		result, err := p.run(ctx, max(1, events), limit.Timed)
		g.acknowledged += result.Events
		return result, err
	}, nil
}

func (p pacer) run(ctx context.Context, events int64, timed func() bool) (Result, error) {
	delays := make([]time.Duration, 0, events)
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.send(ctx, start, events, timed) })
	group.Go(func() error {
		return p.reader.read(ctx, events, func(r *kgo.Record) {
			if due := time.Duration(binary.BigEndian.Uint64(r.Key)); due >= 0 {
				delays = append(delays, time.Since(start)-due)
			}
		})
	})
	err := group.Wait()
	return Result{Events: events, Elapsed: time.Since(start), Latencies: delays}, err
}

func (p pacer) send(ctx context.Context, start time.Time, events int64, timed func() bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	landed := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce: %w", err))
		}
	}
	type event struct {
		record kgo.Record
		key    [keyBytes]byte
	}
	var spare []event
	for i := int64(0); i < events && ctx.Err() == nil; i++ {
		due := time.Duration(i) * time.Second / time.Duration(p.workload.Rate)
		time.Sleep(due - time.Since(start))
		if len(spare) == 0 {
			spare = make([]event, 128)
		}
		e := &spare[0]
		spare = spare[1:]
		e.record.Timestamp, e.record.Value = start.Add(due), RandomBytes(p.workload.ValueBytes)
		if timed != nil && !timed() {
			due = -due - 1
		}
		e.record.Key = binary.BigEndian.AppendUint64(e.key[:0], uint64(due))
		p.producer.Produce(context.Background(), &e.record, landed)
	}
	flushErr := p.producer.Flush(ctx)
	return cmp.Or(context.Cause(ctx), flushErr)
}
