package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// writeBytes is how much a writer gathers before it appends.
const writeBytes = 1 << 20

// writer packs records into the attempt's transaction.
type writer struct {
	*attempt
	view    *cluster.View // in which topics were found
	topics  map[string]*cluster.Topic
	pending map[place]*record.Builder
	size    int
	// tally is what the transaction has done so far.
	tally tally
}

type place struct {
	topic     cluster.ID
	name      string
	partition int32
}

func newWriter(a *attempt) writer {
	return writer{attempt: a, topics: map[string]*cluster.Topic{}, pending: map[place]*record.Builder{}}
}

// topic finds a topic to write to, and creates it if it may.
func (w *writer) topic(ctx context.Context, name string) (*cluster.Topic, error) {
	if view := w.cluster.View(); view != w.view {
		w.view = view
		clear(w.topics)
	}
	if t := w.topics[name]; t != nil {
		return t, nil
	}
	t, err := w.session.Topic(broker.TopicRef{Name: name})
	if errors.Is(err, cluster.ErrUnknownTopic) && (w.isDeadLetterTopic(name) || w.config.Bool(createSetting)) {
		wanted := broker.NewTopic{Name: name, Partitions: 1, ReplicationFactor: int16(max(w.config.Int(deadFactorSetting), 0))}
		if !w.isDeadLetterTopic(name) {
			wanted = newTopic(name, w.config)
		}
		if t, err = w.session.CreateTopic(ctx, wanted); errors.Is(err, cluster.ErrTopicExists) {
			t, err = w.session.Topic(broker.TopicRef{Name: name})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write to the topic %s: %w", name, err)
	}
	w.topics[name] = t
	return t, nil
}

func (w *writer) isDeadLetterTopic(name string) bool { return name == w.config[deadTopicSetting] }

// add copies the record.
func (w *writer) add(ctx context.Context, t *cluster.Topic, r record.Record) error {
	key := r.Key
	if key == nil {
		key = []byte(w.Name) // which keeps the records without a key in order
	}
	at, size := place{t.ID, t.Name, w.broker.Place(t, key)}, storedSize(&r)
	if b := w.pending[at]; w.size >= writeBytes || b != nil && b.Size()+size > t.Config.MaxMessageBytes {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	if w.pending[at] == nil {
		w.pending[at] = new(record.Builder)
	}
	w.pending[at].Add(r)
	w.size += size
	return nil
}

// flush appends what is pending, and the dead letters that this leads to.
func (w *writer) flush(ctx context.Context) error {
	for len(w.pending) > 0 {
		places := slices.Collect(maps.Keys(w.pending))
		batches := make([]broker.Packed, len(places))
		for i, at := range places {
			batches[i] = at.packed(w.pending[at].Batch())
		}
		clear(w.pending)
		w.size = 0
		if err := w.transactor.Append(ctx, batches); err != nil {
			return err
		}
		for i, at := range places {
			if err := w.conclude(ctx, at, batches[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (at place) packed(batch record.Batch) broker.Packed {
	return broker.Packed{Topic: broker.TopicRef{ID: at.topic}, Partition: at.partition, Batch: batch}
}

// conclude counts a batch, or halves one that its topic has refused until the records at fault are alone.
func (w *writer) conclude(ctx context.Context, at place, sent broker.Packed) error {
	switch count := sent.Batch.Count(); {
	case sent.Refusal == nil && w.isDeadLetterTopic(at.name):
		return nil
	case sent.Refusal == nil:
		w.tally.records += int64(count)
		w.use(at.name)
		return nil
	case !isAboutRecords(sent.Refusal) || w.isDeadLetterTopic(at.name):
		return fmt.Errorf("write to the topic %s: %w", at.name, sent.Refusal)
	}
	var halves [2]record.Builder
	for r, err := range sent.Batch.Records() {
		if err != nil {
			return err
		}
		if sent.Batch.Count() == 1 {
			return w.reject(ctx, rejection{Record: r, topic: at.name, stage: produceStage, by: w.class.Class, reason: sent.Refusal})
		}
		halves[2*int(r.Offset)/sent.Batch.Count()].Add(r)
	}
	for i := range halves {
		half := []broker.Packed{at.packed(halves[i].Batch())}
		if err := w.transactor.Append(ctx, half); err != nil {
			return err
		}
		if err := w.conclude(ctx, at, half[0]); err != nil {
			return err
		}
	}
	return nil
}

func isAboutRecords(refusal error) bool {
	return errors.Is(refusal, record.ErrInvalid) || errors.Is(refusal, record.ErrTooLarge) ||
		errors.Is(refusal, broker.ErrBatchTooLarge) || errors.Is(refusal, broker.ErrTimestamp)
}
