package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"caudal/internal/load"
)

const (
	// NATS has no partitions, and syncs a stream's events one by one. So each partition is a subject,
	// and the subjects are divided among as many streams as the usual topic has partitions.
	natsStreams = 32
	// natsWindow is the client's default for unacknowledged events. Far more would be refused.
	natsWindow = 4000
	// natsRun is how many events without a key go to one subject in a row, as franz-go has it.
	natsRun = 64
)

// natsLoad is load.Generator for JetStream, through its own client.
type natsLoad struct {
	load.Workload
	server            *natsServer
	tls               bool
	streams, subjects []string
	clients           []jetstream.JetStream
	acknowledged      int64
}

func (c *contest) openNATS(ctx context.Context, s *server, w load.Workload, useTLS bool) (*lane, error) {
	n := &natsLoad{Workload: w, server: s.nats, tls: useTLS}
	l := &lane{name: natsName, server: s, verify: n.verify, close: n.close}
	c.lanes = append(c.lanes, l)
	if err := n.create(ctx, newTopic(w)); err != nil {
		return nil, fmt.Errorf("%s: %w", natsName, err)
	}
	run := map[load.Kind]func(context.Context, load.Limit) (load.Result, error){load.Flood: n.flood, load.Pace: n.pace, load.Drain: n.drain}[w.Kind]
	l.run = func(ctx context.Context, limit load.Limit) (load.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, limit.Time+2*time.Minute)
		defer cancel()
		result, err := run(ctx, limit)
		result.Bytes = result.Events * int64(w.ValueBytes)
		slices.Sort(result.Latencies)
		return result, err
	}
	if w.Kind != load.Drain {
		return l, nil
	}
	// The whole backlog would take minutes to write.
	_, err := n.flood(ctx, load.Limit{Time: 3 * c.round, Bytes: c.backlog()})
	return l, err
}

func (n *natsLoad) connect() (jetstream.JetStream, error) {
	conn, err := n.server.connect(n.tls)
	if err != nil {
		return nil, err
	}
	// The workloads keep their own windows.
	return jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<30))
}

func (n *natsLoad) create(ctx context.Context, topic string) error {
	for range max(1, n.Clients) {
		client, err := n.connect()
		if err != nil {
			return err
		}
		n.clients = append(n.clients, client)
	}
	for i := range natsStreams {
		name := fmt.Sprint(topic, "-", i)
		if _, err := n.clients[0].CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}, Storage: jetstream.FileStorage}); err != nil {
			return err
		}
		n.streams = append(n.streams, name)
	}
	for p := range int(n.Partitions) {
		n.subjects = append(n.subjects, fmt.Sprint(n.streams[p%natsStreams], ".", p))
	}
	return nil
}

func (n *natsLoad) subject(event int64) string {
	if n.Keyed {
		return n.subjects[rand.IntN(len(n.subjects))]
	}
	return n.subjects[int(event/natsRun)%len(n.subjects)]
}

func awaitAck(ctx context.Context, future jetstream.PubAckFuture) error {
	select {
	case <-future.Ok():
		return nil
	case err := <-future.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flood times no event: acknowledgements are awaited in order, though they come from different streams.
func (n *natsLoad) flood(ctx context.Context, limit load.Limit) (load.Result, error) {
	end, quota := time.Now().Add(limit.Time), limit.Bytes/int64(n.ValueBytes*n.Clients)
	result, err := eachPartition(ctx, int32(n.Clients), func(ctx context.Context, client int32) (sent int64, err error) {
		window := make([]jetstream.PubAckFuture, min(n.InFlight, natsWindow))
		for ; err == nil && (sent == 0 || sent < quota && time.Now().Before(end)); sent++ {
			place := &window[sent%int64(len(window))]
			if *place != nil {
				err = awaitAck(ctx, *place)
			}
			if err == nil {
				*place, err = n.clients[client].PublishAsync(n.subject(sent), load.RandomBytes(n.ValueBytes))
			}
		}
		for _, future := range window {
			if err == nil && future != nil {
				err = awaitAck(ctx, future)
			}
		}
		return sent, err
	})
	n.acknowledged += result.Events
	return result, err
}

// read shows so many events to visit, one at a time, on a new connection. It calls begin once it is listening.
func (n *natsLoad) read(ctx context.Context, from jetstream.DeliverPolicy, events int64, begin func() error, visit func([]byte)) error {
	client, err := n.connect()
	if err != nil {
		return err
	}
	defer client.Conn().Close()
	var mu sync.Mutex
	done := make(chan struct{})
	for _, stream := range n.streams {
		consumer, err := client.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{DeliverPolicy: from, InactiveThreshold: time.Second})
		if err != nil {
			return err
		}
		reading, err := consumer.Consume(func(m jetstream.Msg) {
			mu.Lock()
			defer mu.Unlock()
			visit(m.Data())
			if events--; events == 0 {
				close(done)
			}
		}, jetstream.PullMaxMessages(1000))
		if err != nil {
			return err
		}
		defer reading.Stop()
	}
	if err := begin(); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("read the events: %w", ctx.Err())
	}
}

func (n *natsLoad) drain(ctx context.Context, _ load.Limit) (load.Result, error) {
	began := time.Now()
	err := n.read(ctx, jetstream.DeliverAllPolicy, n.acknowledged, func() error { return nil }, func([]byte) {})
	return load.Result{Events: n.acknowledged, Elapsed: time.Since(began)}, err
}

// pace begins each value with the time at which it was due.
func (n *natsLoad) pace(ctx context.Context, limit load.Limit) (result load.Result, _ error) {
	result.Events = max(1, int64(limit.Time.Seconds()*float64(n.Rate)))
	clock := time.Now()
	var began time.Duration
	err := n.read(ctx, jetstream.DeliverNewPolicy, result.Events, func() (err error) {
		futures := make([]jetstream.PubAckFuture, result.Events)
		began = time.Since(clock)
		for i := 0; i < len(futures) && err == nil && ctx.Err() == nil; i++ {
			due := began + time.Duration(i)*time.Second/time.Duration(n.Rate)
			time.Sleep(due - time.Since(clock))
			value := slices.Clone(load.RandomBytes(n.ValueBytes))
			binary.BigEndian.PutUint64(value, uint64(due))
			futures[i], err = n.clients[0].PublishAsync(n.subject(0), value)
		}
		for err = errors.Join(err, ctx.Err()); len(futures) > 0 && err == nil; futures = futures[1:] {
			err = awaitAck(ctx, futures[0])
		}
		return err
	}, func(value []byte) {
		result.Latencies = append(result.Latencies, time.Since(clock)-time.Duration(binary.BigEndian.Uint64(value)))
	})
	if err != nil {
		return load.Result{}, err
	}
	result.Elapsed, n.acknowledged = time.Since(clock)-began, n.acknowledged+result.Events
	return result, nil
}

func (n *natsLoad) verify(ctx context.Context) error {
	var stored int64
	for _, name := range n.streams {
		stream, err := n.clients[0].Stream(ctx, name)
		if err != nil {
			return err
		}
		stored += int64(stream.CachedInfo().State.Msgs)
	}
	if stored != n.acknowledged {
		return fmt.Errorf("the streams hold %d events, and %d were acknowledged", stored, n.acknowledged)
	}
	return nil
}

func (n *natsLoad) close(ctx context.Context) (err error) {
	for _, name := range n.streams {
		if ctx.Err() == nil {
			err = errors.Join(err, n.clients[0].DeleteStream(ctx, name))
		}
	}
	for _, client := range n.clients {
		client.Conn().Close()
	}
	return err
}
