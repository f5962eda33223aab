package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/connect/convert"
	"caudal/internal/service/connect/plugin"
)

// soundAfter is how long a source that commits nothing must run to count as recovered. It outlasts a try to connect.
const soundAfter = 30 * time.Second

// sourceTask is a source's plugin.Output.
type sourceTask struct {
	*attempt
	positions *sourcePositions
	// err is the first that the source was given. After it, nothing more is taken.
	err error
}

func (a *attempt) runSource() (err error) {
	t := &sourceTask{attempt: a}
	if t.positions, err = a.readSourcePositions(a.stopping, a.session, a.ref); err != nil {
		return err
	}
	source, err := a.class.NewSource(a.stopping, a.env)
	if err != nil {
		return err
	}
	defer time.AfterFunc(soundAfter, a.recovered).Stop()
	err = source.Run(a.stopping, t)
	// The source may have added where the record is from. What a topic has refused can be an earlier one.
	if r, rejected := errors.AsType[rejection](err); rejected && r.stage != produceStage {
		return err
	} else if t.err != nil || err != nil {
		return cmp.Or(t.err, err)
	}
	a.recovered()
	if err := a.transactor.Abort(a.stopping); err != nil {
		return err
	}
	<-a.stopping.Done()
	return nil
}

func (t *sourceTask) Positions() []plugin.Position { return t.positions.list() }

func (t *sourceTask) Emit(ctx context.Context, r plugin.Record) error {
	if t.err == nil {
		t.err = t.emit(ctx, r)
	}
	return t.err
}

func (t *sourceTask) Reject(ctx context.Context, r plugin.Record, reason error) error {
	if t.err == nil {
		t.err = t.refuse(ctx, r, pollStage, t.class.Class, reason)
	}
	return t.err
}

func (t *sourceTask) Commit(ctx context.Context, positions ...plugin.Position) error {
	if t.err != nil {
		return t.err
	}
	var changed broker.Positions
	if changed, t.err = t.positions.set(positions); t.err == nil {
		t.err = t.commit(ctx, changed)
	}
	if t.err == nil {
		t.recovered()
	}
	return t.err
}

func (t *sourceTask) emit(ctx context.Context, original plugin.Record) error {
	if err := t.alive.Err(); err != nil { // A transform can take seconds for each record.
		return err
	}
	if original.Time.IsZero() {
		original.Time = time.Now()
	}
	r := original
	if t.transform != nil {
		if keep, err := t.transform(&r); err != nil {
			return t.refuse(ctx, original, transformStage, transformClass, err)
		} else if !keep {
			t.out.tally.filtered++
			return nil
		}
	}
	if t.out.topics[r.Topic] == nil {
		if err := cluster.CheckTopicName(r.Topic); err != nil {
			return t.refuse(ctx, original, produceStage, t.class.Class, err)
		}
	}
	topic, err := t.out.topic(ctx, r.Topic)
	if err != nil {
		return err
	}
	stored := record.Record{Timestamp: r.Time.UnixMilli(), Headers: r.Headers}
	stage, by := keyStage, t.keys.Name
	if stored.Key, err = t.keys.Encode(ctx, topic, r.Key); err == nil {
		stage, by = valueStage, t.values.Name
		stored.Value, err = t.values.Encode(ctx, topic, r.Value)
	}
	if errors.Is(err, convert.ErrData) {
		return t.refuse(ctx, original, stage, by, err)
	} else if err != nil {
		return err
	}
	return t.out.add(ctx, topic, stored)
}

// transformClass stands where Connect names a transformation's class.
const transformClass = "CEL"

func (t *sourceTask) refuse(ctx context.Context, r plugin.Record, stage, by string, reason error) error {
	letter := record.Record{Timestamp: r.Time.UnixMilli(), Key: asFound(r.Key), Value: asFound(r.Value), Headers: r.Headers}
	return t.out.reject(ctx, rejection{Record: letter, topic: r.Topic, stage: stage, by: by, reason: reason})
}

// asFound keeps as much of a rejected key or value as can be written.
func asFound(d plugin.Data) []byte {
	if d.Bytes != nil {
		return d.Bytes
	}
	data, err := convert.Plain(d.Value)
	if err != nil {
		return fmt.Append(nil, d.Value)
	}
	return data
}

// newTopic is a source's topic as its settings describe it.
func newTopic(name string, config plugin.Config) broker.NewTopic {
	settings := config.Under(creationPrefix)
	delete(settings, "partitions")
	delete(settings, "replication.factor")
	return broker.NewTopic{
		Name: name, Partitions: int32(max(config.Int(partitionsSetting), 0)), ReplicationFactor: int16(max(config.Int(factorSetting), 0)), Settings: settings,
	}
}
