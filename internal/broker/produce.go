package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Why a topic refused a batch.
var (
	ErrBatchTooLarge = errors.New("the batch is larger than the topic's max.message.bytes")
	ErrTimestamp     = errors.New("a timestamp is too far from the server's clock")
)

var errNoTransactionalID = fmt.Errorf("%w: the batch is transactional, and its request names no id", access.ErrTransactionDenied)

// Produce checks a.Batch, which is a client's bytes, and starts to append it.
// Calls from one goroutine keep their order. If it returns nil, a.Done is called
// when the append is durable or has failed; otherwise a is not used again.
// Without Admit or AwaitTurn, a session's first append may fail with a quota.Throttled.
func (s *Session) Produce(ref TopicRef, index int32, a *partition.Append) error {
	return s.produce(ref, index, a, checkPlainBatch)
}

// Publish is Produce for a batch that this node has packed from a message within
// MaxMessageSize. It is well formed, and may exceed max.message.bytes.
func (s *Session) Publish(ref TopicRef, index int32, a *partition.Append) error {
	return s.produce(ref, index, a, checkPackedBatch)
}

func (s *Session) produce(ref TopicRef, index int32, a *partition.Append, check func([]byte, *cluster.TopicConfig) error) error {
	topic, err := s.topicWith(access.Produce, ref, index)
	if err == nil && !s.meter.admitted.Load() {
		err = s.admit(topic)
	}
	if err == nil {
		err = s.broker.checkStorage(topic)
	}
	if err == nil {
		err = check(a.Batch, &topic.Config)
	}
	if err == nil {
		err = s.broker.checkSchema(topic, a.Batch)
	}
	if err != nil {
		s.CountRefused(ref, err)
		return err
	}
	s.startAppend(topic, index, a)
	return nil
}

func checkPackedBatch(data []byte, config *cluster.TopicConfig) error {
	if !config.Compaction.Enabled {
		return nil
	}
	_, summary, err := record.Check(data)
	if err == nil && summary.Keyless {
		return fmt.Errorf("%w: the hub is compacted, so each event needs a partition key", event.ErrInvalid)
	}
	return err
}

func checkPlainBatch(data []byte, config *cluster.TopicConfig) error {
	err := checkBatch(data, config)
	if err == nil && record.Batch(data).IsTransactional() {
		return errNoTransactionalID
	}
	return err
}

func checkBatch(data []byte, config *cluster.TopicConfig) error {
	if len(data) > config.MaxMessageBytes {
		return fmt.Errorf("%w: %d bytes, where the limit is %d", ErrBatchTooLarge, len(data), config.MaxMessageBytes)
	}
	batch, summary, err := record.Check(data)
	switch {
	case err != nil:
		return err
	case summary.Keyless && config.Compaction.Enabled:
		return fmt.Errorf("%w: the topic is compacted, so each record needs a key", record.ErrInvalid)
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
