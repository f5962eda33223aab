package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Why a topic refused a batch.
var (
	ErrBatchTooLarge  = errors.New("the batch is larger than the topic's max.message.bytes")
	ErrTimestamp      = errors.New("a timestamp is too far from the server's clock")
	ErrNoTransactions = errors.New("transactions are not supported: remove the producer's transactional.id")
)

// Produce checks a.Batch, which is a client's bytes, and starts to append it.
// Calls from one goroutine keep their order. If it returns nil, a.Done is called
// when the append is durable or has failed; otherwise a is not used again.
func (s *Session) Produce(ref TopicRef, index int32, a *partition.Append) error {
	return s.produce(ref, index, a, checkBatch)
}

// Publish is Produce for a batch that this node has packed from a message within
// MaxMessageSize. It needs no checking, and may exceed max.message.bytes.
func (s *Session) Publish(ref TopicRef, index int32, a *partition.Append) error {
	return s.produce(ref, index, a, func([]byte, *cluster.TopicConfig) error { return nil })
}

func (s *Session) produce(ref TopicRef, index int32, a *partition.Append, check func([]byte, *cluster.TopicConfig) error) error {
	topic, err := s.topicWith(access.Produce, ref, index)
	if err != nil {
		return err
	}
	if err := check(a.Batch, &topic.Config); err != nil {
		return err
	}
	s.broker.router.Append(&s.producer, topic, index, a, s.reach)
	return nil
}

func checkBatch(data []byte, config *cluster.TopicConfig) error {
	if len(data) > config.MaxMessageBytes {
		return fmt.Errorf("%w: %d bytes, where the limit is %d", ErrBatchTooLarge, len(data), config.MaxMessageBytes)
	}
	batch, summary, err := record.Check(data)
	switch {
	case err != nil:
		return err
	case batch.IsTransactional():
		return ErrNoTransactions
	case config.AppendTime:
		return nil
	}
	return checkTimestamps(batch, summary, config, time.Now().UnixMilli())
}

func checkTimestamps(batch record.Batch, summary record.Summary, config *cluster.TopicConfig, now int64) error {
	if newest := summary.MaxTimestamp; newest > now && newest-now > config.TimestampAfterMaxMs {
		return fmt.Errorf("%w: %d is more than message.timestamp.after.max.ms (%d) after %d",
			ErrTimestamp, newest, config.TimestampAfterMaxMs, now)
	}
	earliest := now - config.TimestampBeforeMaxMs
	if summary.MinTimestamp >= earliest {
		return nil
	}
	// A record without a timestamp is exempt, and the summary may name just that one.
	for r, err := range batch.Records() {
		if err != nil {
			return err
		}
		if r.Timestamp < earliest && r.Timestamp != record.NoTimestamp {
			return fmt.Errorf("%w: %d is more than message.timestamp.before.max.ms (%d) before %d",
				ErrTimestamp, r.Timestamp, config.TimestampBeforeMaxMs, now)
		}
	}
	return nil
}

// NewProducerID returns an id that no producer has had, for idempotent writes.
func (s *Session) NewProducerID(ctx context.Context) (int64, error) {
	if err := s.authorize(access.NewProducer, ""); err != nil {
		return 0, err
	}
	return s.broker.cluster.NewProducerID(ctx)
}
