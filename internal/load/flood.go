package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	keyBytes = 8
	// timedEvery is the share of a client's flights that read the clock.
	timedEvery = 16
	offerEvery = 2 * time.Millisecond
)

// A flight is a place for one unacknowledged event.
type flight struct {
	record kgo.Record
	landed func(*kgo.Record, error)
	timed  bool
	sent   time.Duration // since the round began
}

// A sender is one client with a fixed number of flights. An acknowledgement's callback
// sends the next event itself, which spares a hand-off between goroutines.
type sender struct {
	*Generator
	client  *kgo.Client
	flights []flight
	round   *floodRound
}

// floodRound is one sender's part in one run.
type floodRound struct {
	began time.Time
	limit Limit
	// now is the time of the last reading of the clock, since began.
	now atomic.Int64
	// unsent is what is left of the quota. busy counts the flights under way, and the starter.
	unsent, busy atomic.Int64
	// free takes the flights that land, if events are offered on a schedule.
	free chan *flight
	end  context.CancelCauseFunc
	// The client runs one callback at a time, and these belong to it.
	acknowledged int64
	latencies    []time.Duration
	// dropped belongs to the starter.
	dropped int64
}

func (g *Generator) newSender() (*sender, error) {
	// The client frees an event's place only after its callback, so it gets room to spare.
	client, err := g.connectProducer(2*g.workload.InFlight + 1)
	s := &sender{Generator: g, client: client, flights: make([]flight, g.workload.InFlight)}
	for i := range s.flights {
		f := &s.flights[i]
		f.timed, f.landed = i%timedEvery == 0, func(_ *kgo.Record, err error) { s.land(f, err) }
	}
	return s, err
}

func (g *Generator) newFlood() (_ func(context.Context, Limit) (Result, error), err error) {
	senders := make([]*sender, g.workload.Clients)
	for i := range senders {
		if senders[i], err = g.newSender(); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, limit Limit) (Result, error) {
		limit.Bytes /= int64(len(senders))
		limit.Offer /= float64(len(senders))
		began := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for _, s := range senders {
			group.Go(func() error { return s.flood(ctx, began, limit) })
		}
		if err := group.Wait(); err != nil {
			return Result{}, err
		}
		result := Result{Elapsed: time.Since(began)}
		for _, s := range senders {
			result.Events += s.round.acknowledged
			result.Dropped += s.round.dropped
			result.Latencies = append(result.Latencies, s.round.latencies...)
		}
		g.acknowledged += result.Events
		return result, nil
	}, nil
}

// flood sends at least one event, and stops at the limit.
func (s *sender) flood(ctx context.Context, began time.Time, limit Limit) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	r := &floodRound{began: began, limit: limit, end: end}
	r.unsent.Store(max(1, limit.Bytes/int64(s.workload.ValueBytes)))
	r.busy.Store(1)
	if s.round = r; limit.Offer > 0 {
		s.offer(ctx)
	} else {
		for i := 0; i < len(s.flights) && (i == 0 || r.inTime()) && r.unsent.Add(-1) >= 0; i++ {
			r.busy.Add(1)
			s.send(&s.flights[i])
		}
	}
	r.rest()
	<-ctx.Done()
	r.unsent.Store(0)
	if cause := context.Cause(ctx); r.busy.Load() > 0 {
		return fmt.Errorf("produce: %w", cause)
	}
	return nil
}

// offer keeps to the schedule, and drops what finds no free flight.
func (s *sender) offer(ctx context.Context) {
	r := s.round
	r.free = make(chan *flight, len(s.flights))
	for i := range s.flights {
		r.free <- &s.flights[i]
	}
	var offered int64
	for now := time.Duration(0); now < r.limit.Time && r.unsent.Load() > 0 && ctx.Err() == nil; {
		time.Sleep(offerEvery)
		now = min(time.Since(r.began), r.limit.Time)
		due := max(1, int64(now.Seconds()*r.limit.Offer)) - offered
		offered += due
		for ; due > 0 && len(r.free) > 0 && r.unsent.Add(-1) >= 0; due-- {
			r.busy.Add(1)
			s.send(<-r.free)
		}
		r.dropped += due
	}
}

func (s *sender) send(f *flight) {
	r := s.round
	if f.timed {
		f.sent = time.Since(r.began)
		r.now.Store(int64(f.sent))
	}
	f.record = kgo.Record{Value: RandomBytes(s.workload.ValueBytes), Timestamp: r.began.Add(time.Duration(r.now.Load()))}
	if s.workload.Keyed {
		f.record.Key = randomKey(s.workload.Keys)
	}
	s.client.Produce(context.Background(), &f.record, f.landed)
}

// land leaves a failed flight busy, which is how flood knows of it.
func (s *sender) land(f *flight, err error) {
	r := s.round
	if err != nil {
		r.end(err)
		return
	}
	r.acknowledged++
	s.Progress.Add(1)
	if f.timed {
		now := time.Since(r.began)
		r.now.Store(int64(now))
		r.latencies = append(r.latencies, now-f.sent)
	}
	if r.free != nil {
		r.free <- f
	} else if r.inTime() && r.unsent.Add(-1) >= 0 {
		s.send(f)
		return
	}
	r.rest()
}

func (r *floodRound) inTime() bool { return time.Duration(r.now.Load()) < r.limit.Time }

func (r *floodRound) rest() {
	if r.busy.Add(-1) == 0 {
		r.end(nil)
	}
}
