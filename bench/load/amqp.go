package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"
)

// These follow Azure's SDK for Go, which stands on the same library.
const (
	amqpBatchFormat = 0x80013700
	amqpBatchBytes  = 1_000_000
	amqpCredit      = 300
)

// prepareAMQP is prepare for Flood and Drain over AMQP. Each partition has a link
// with one batch in flight, or with a reader.
func (g *Generator) prepareAMQP(ctx context.Context, backlog int64) error {
	if g.run = g.floodAMQP; g.workload.Kind == Flood {
		return nil
	}
	g.run = g.drainAMQP
	_, err := g.floodAMQP(ctx, Limit{Time: time.Hour, Bytes: backlog})
	return err
}

// eachPartition runs work on one new connection, and adds up the events that it reports.
func (g *Generator) eachPartition(ctx context.Context, work func(context.Context, *amqp.Session, int32) (int64, error)) (Result, error) {
	conn, err := g.workload.DialAMQP(ctx)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = conn.Close() }()
	var total atomic.Int64
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for partition := range g.workload.Partitions {
		group.Go(func() error {
			session, err := conn.NewSession(ctx, nil)
			if err != nil {
				return err
			}
			events, err := work(ctx, session, partition)
			total.Add(events)
			return err
		})
	}
	err = group.Wait()
	return Result{Events: total.Load(), Elapsed: time.Since(began)}, err
}

func (g *Generator) floodAMQP(ctx context.Context, limit Limit) (Result, error) {
	batch := &amqp.Message{Format: amqpBatchFormat}
	for range amqpBatchBytes / g.workload.ValueBytes {
		event, err := amqp.NewMessage(randomBytes(g.workload.ValueBytes)).MarshalBinary()
		if err != nil {
			return Result{}, err
		}
		batch.Data = append(batch.Data, event)
	}
	var sent atomic.Int64
	end := time.Now().Add(limit.Time)
	result, err := g.eachPartition(ctx, func(ctx context.Context, session *amqp.Session, partition int32) (events int64, _ error) {
		sender, err := session.NewSender(ctx, fmt.Sprintf("%s/Partitions/%d", g.topic, partition), nil)
		for more := true; err == nil && more; more = time.Now().Before(end) && sent.Add(amqpBatchBytes) < limit.Bytes {
			err = sender.Send(ctx, batch, nil)
			events += int64(len(batch.Data))
		}
		return events, err
	})
	g.acknowledged += result.Events
	return result, err
}

func (g *Generator) drainAMQP(ctx context.Context, _ Limit) (Result, error) {
	ends, err := g.admin.ListEndOffsets(ctx, g.topic)
	if err != nil {
		return Result{}, err
	}
	return g.eachPartition(ctx, func(ctx context.Context, session *amqp.Session, partition int32) (events int64, _ error) {
		address := fmt.Sprintf("%s/ConsumerGroups/$Default/Partitions/%d", g.topic, partition)
		receiver, err := session.NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: -1})
		if err == nil {
			err = receiver.IssueCredit(amqpCredit / 2)
		}
		for ; err == nil && events < ends[g.topic][partition].Offset; events++ {
			if events%(amqpCredit/2) == 0 {
				err = receiver.IssueCredit(amqpCredit / 2)
			}
			if err == nil {
				_, err = receiver.Receive(ctx, nil)
			}
		}
		return events, err
	})
}
