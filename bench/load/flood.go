package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const keyBytes = 8

// A flight is a place for one unacknowledged event.
type flight struct {
	record  kgo.Record
	landed  func(*kgo.Record, error)
	sent    time.Duration // since the sender was made
	latency time.Duration
	err     error
}

// A sender is one client with a fixed number of flights.
type sender struct {
	workload  Workload
	client    *kgo.Client
	born      time.Time
	flights   []flight
	landed    chan *flight
	latencies []time.Duration
}

func newSender(w Workload, client *kgo.Client) *sender {
	s := &sender{
		workload: w, client: client, born: time.Now(),
		flights: make([]flight, w.InFlight), landed: make(chan *flight, w.InFlight),
	}
	for i := range s.flights {
		f := &s.flights[i]
		f.landed = func(_ *kgo.Record, err error) {
			f.latency, f.err = time.Since(s.born)-f.sent, err
			s.landed <- f
		}
	}
	return s
}

func (g *Generator) newFlood() (func(context.Context, Limit) (Result, error), error) {
	senders := make([]*sender, g.workload.Clients)
	for i := range senders {
		// The client frees an event's place only after its callback, so it gets room to spare.
		client, err := g.connectProducer(2 * g.workload.InFlight)
		if err != nil {
			return nil, err
		}
		senders[i] = newSender(g.workload, client)
	}
	return func(ctx context.Context, limit Limit) (Result, error) {
		quota := limit.Bytes / int64(g.workload.ValueBytes*len(senders))
		start := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for _, s := range senders {
			group.Go(func() error { return s.flood(ctx, start.Add(limit.Time), quota) })
		}
		if err := group.Wait(); err != nil {
			return Result{}, err
		}
		result := Result{Elapsed: time.Since(start)}
		for _, s := range senders {
			result.Latencies = append(result.Latencies, s.latencies...)
		}
		result.Events = int64(len(result.Latencies))
		g.acknowledged += result.Events
		return result, nil
	}, nil
}

// flood sends at least one event, and stops at the deadline or the quota.
func (s *sender) flood(ctx context.Context, deadline time.Time, quota int64) error {
	s.latencies = s.latencies[:0]
	end := deadline.Sub(s.born)
	var sent int64
	for now := time.Duration(0); sent == 0 || sent < quota && now < end; sent++ {
		var f *flight
		if sent < int64(len(s.flights)) {
			f = &s.flights[sent]
		} else {
			var err error
			if f, err = s.await(ctx); err != nil {
				return err
			}
		}
		f.record = kgo.Record{Value: randomBytes(s.workload.ValueBytes)}
		if s.workload.Keyed {
			f.record.Key = randomBytes(keyBytes)
		}
		now = time.Since(s.born)
		f.sent, f.record.Timestamp = now, s.born.Add(now)
		s.client.Produce(context.Background(), &f.record, f.landed)
	}
	for int64(len(s.latencies)) < sent {
		if _, err := s.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// await counts the next acknowledgement, and returns its flight for reuse.
func (s *sender) await(ctx context.Context) (*flight, error) {
	var f *flight
	select {
	case f = <-s.landed: // the usual case, and much cheaper than waiting on two channels
	default:
		select {
		case f = <-s.landed:
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for an acknowledgement: %w", ctx.Err())
		}
	}
	if f.err != nil {
		return nil, fmt.Errorf("produce: %w", f.err)
	}
	s.latencies = append(s.latencies, f.latency)
	return f, nil
}
