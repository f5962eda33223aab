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
	consumer, err := g.connect(kgo.ConsumeTopics(g.topic))
	if err != nil {
		return nil, err
	}
	p := pacer{g.workload, producer, newReader(consumer, g.workload)}
	return func(ctx context.Context, limit Limit) (Result, error) {
		result, err := p.run(ctx, max(1, int64(limit.Time.Seconds()*float64(g.workload.Rate))))
		g.acknowledged += result.Events
		return result, err
	}, nil
}

func (p pacer) run(ctx context.Context, events int64) (Result, error) {
	delays := make([]time.Duration, 0, events)
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.send(ctx, start, events) })
	group.Go(func() error {
		return p.reader.read(ctx, events, func(r *kgo.Record) {
			delays = append(delays, time.Since(start)-time.Duration(binary.BigEndian.Uint64(r.Key)))
		})
	})
	err := group.Wait()
	return Result{Events: events, Elapsed: time.Since(start), Latencies: delays}, err
}

func (p pacer) send(ctx context.Context, start time.Time, events int64) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	landed := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce: %w", err))
		}
	}
	for i := int64(0); i < events && ctx.Err() == nil; i++ {
		due := time.Duration(i) * time.Second / time.Duration(p.workload.Rate)
		time.Sleep(due - time.Since(start))
		key := binary.BigEndian.AppendUint64(nil, uint64(due))
		p.producer.Produce(context.Background(), &kgo.Record{Key: key, Value: randomBytes(p.workload.ValueBytes)}, landed)
	}
	flushErr := p.producer.Flush(ctx)
	return cmp.Or(context.Cause(ctx), flushErr)
}
