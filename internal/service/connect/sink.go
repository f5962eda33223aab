package connect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/record"
	"caudal/internal/service/connect/convert"
	"caudal/internal/service/connect/plugin"
)

const (
	// commitPause is the least time between two commits of a sink.
	commitPause = 250 * time.Millisecond
	// batchBytes ends a batch before batch.size does.
	batchBytes = 4 << 20
)

// sinkTask reads its share of the partitions, and hands batches to a sink.
type sinkTask struct {
	*attempt
	sink      plugin.Sink
	batchSize int
	inputs

	// The batch being gathered. origins has one item for each of records.
	records  []plugin.Record
	origins  []origin
	rejected []rejection
	filtered int64
	bytes    int
	batchDue time.Time

	// handed are the positions that the sink has been brought to since the last commit.
	handed    broker.Positions
	commitDue time.Time
}

// origin is a record as it is stored.
type origin struct {
	record.Record
	input *input
}

func (o origin) rejection(stage, by string, reason error) rejection {
	return rejection{Record: o.Record, topic: o.input.topic.Name, stored: true, partition: o.input.Index, stage: stage, by: by, reason: reason}
}

func (a *attempt) runSink() (err error) {
	t := &sinkTask{attempt: a, batchSize: a.config.Int(batchSetting), handed: broker.Positions{}, inputs: inputs{reads: subscription(a.config)}}
	if err := t.follow(); err != nil {
		return err
	}
	if t.sink, err = a.class.NewSink(a.stopping, a.env); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, t.sink.Close()) }()
	for a.stopping.Err() == nil && err == nil {
		if err = t.turn(); err == nil && len(t.records)+len(t.handed) == 0 {
			t.recovered()
		}
	}
	if _, rejected := errors.AsType[rejection](err); rejected || err == nil || errors.Is(err, context.Canceled) && a.alive.Err() == nil {
		// What came before need not be given again.
		return cmp.Or(t.checkpoint(), err)
	}
	return err
}

// turn reads once, and then does what is due.
func (t *sinkTask) turn() error {
	wait := time.Second
	if len(t.records) > 0 {
		wait = min(wait, time.Until(t.batchDue))
	}
	if len(t.handed) > 0 {
		wait = min(wait, time.Until(t.commitDue))
	}
	err := t.follow()
	if err == nil {
		err = t.poll(max(wait, 0))
	}
	if err == nil && (len(t.records) == 0 || !time.Now().Before(t.batchDue)) {
		err = t.deliver()
	}
	if err == nil && !time.Now().Before(t.commitDue) {
		err = t.checkpoint()
	}
	return err
}

// take adds a record to the batch. It copies what it keeps.
func (t *sinkTask) take(in *input, stored record.Record) error {
	if err := t.alive.Err(); err != nil { // A transform can take seconds for each record.
		return err
	}
	stored.Key, stored.Value, stored.Headers = slices.Clone(stored.Key), slices.Clone(stored.Value), slices.Clone(stored.Headers)
	for i := range stored.Headers {
		stored.Headers[i].Value = slices.Clone(stored.Headers[i].Value)
	}
	in.next = stored.Offset
	from := origin{stored, in}
	r, keep, err := t.decode(in.topic, from)
	refused, isRejection := errors.AsType[rejection](err)
	switch {
	case isRejection && t.tolerates():
		t.rejected = append(t.rejected, refused)
	case isRejection:
		return cmp.Or(t.deliver(), err)
	case err != nil:
		return err
	case !keep:
		t.filtered++
	default:
		if len(t.records) == 0 {
			t.batchDue = time.Now().Add(t.config.Millis(lingerSetting))
		}
		t.records, t.origins = append(t.records, r), append(t.origins, from)
	}
	in.next++
	if t.bytes += max(storedSize(&stored), decodedSize(&r)); len(t.records) < t.batchSize && t.bytes < batchBytes {
		return nil
	}
	if err := t.deliver(); err != nil || time.Now().Before(t.commitDue) {
		return cmp.Or(err, t.stopping.Err())
	}
	return t.checkpoint()
}

func (t *sinkTask) decode(topic *cluster.Topic, from origin) (r plugin.Record, keep bool, err error) {
	r = plugin.Record{Topic: topic.Name, Partition: from.input.Index, Offset: int64(from.Offset), Time: time.UnixMilli(from.Timestamp), Headers: from.Headers}
	stage, by := keyStage, t.keys.Name
	if r.Key, err = t.keys.Decode(t.alive, topic, &from.Record); err == nil {
		stage, by = valueStage, t.values.Name
		r.Value, err = t.values.Decode(t.alive, topic, &from.Record)
	}
	if errors.Is(err, convert.ErrData) {
		return r, false, from.rejection(stage, by, err)
	}
	if err != nil || t.transform == nil {
		return r, true, err
	}
	r.Headers = slices.Clone(r.Headers) // A dead letter has the original's.
	if keep, err = t.transform(&r); err != nil {
		return r, false, from.rejection(transformStage, transformClass, err)
	}
	return r, keep, nil
}

// call makes one of the sink's calls while the task is known to be this node's, and repeats it if the sink says so.
func (t *sinkTask) call(do func(context.Context) error) error {
	return t.persist(plugin.IsRetry, func() error {
		if t.definition.Pin != 0 { // It has no successor elsewhere.
			return do(t.alive)
		}
		return t.lease.during(t.alive, do)
	})
}

// put returns the records that the sink has rejected, by their index.
func (t *sinkTask) put() (refused map[int]error, err error) {
	if len(t.records) == 0 {
		return nil, nil
	}
	err = t.call(func(ctx context.Context) error {
		refused = map[int]error{}
		err := t.sink.Put(ctx, t.records, func(i int, reason error) error {
			if refused[i] = reason; t.tolerates() {
				return nil
			}
			return t.origins[i].rejection(putStage, t.class.Class, reason)
		})
		if len(refused) > 0 && !t.tolerates() {
			return nil // deliver stops the task, whatever the sink has made of it
		}
		return err
	})
	return refused, err
}

// deliver hands the batch over, and counts all that was read before it as handed.
func (t *sinkTask) deliver() error {
	refused, err := t.put()
	if err != nil {
		return err
	}
	for i, from := range t.origins {
		reason, isRefused := refused[i]
		if !isRefused {
			continue
		}
		r := from.rejection(putStage, t.class.Class, reason)
		if t.rejected = append(t.rejected, r); !t.tolerates() {
			t.rewind(i)
			return cmp.Or(t.deliver(), error(r))
		}
	}
	for _, r := range t.rejected {
		if err := t.out.reject(t.alive, r); err != nil {
			return err
		}
	}
	t.out.tally.records += int64(len(t.records) - len(refused))
	t.out.tally.filtered += t.filtered
	t.records, t.origins, t.rejected, t.filtered, t.bytes = nil, nil, nil, 0, 0
	for _, in := range t.list {
		if in.handed != in.next {
			in.handed, t.handed[in.Partition] = in.next, group.Position{Offset: in.next, LeaderEpoch: record.NoEpoch}
		}
	}
	return nil
}

// rewind takes the batch's records from that index on back.
func (t *sinkTask) rewind(to int) {
	for _, from := range slices.Backward(t.origins[to:]) {
		from.input.next = from.Offset
	}
	t.records, t.origins, t.rejected = t.records[:to:to], t.origins[:to], nil
}

// checkpoint commits what the sink has made durable.
func (t *sinkTask) checkpoint() error {
	if len(t.handed) == 0 {
		return nil
	}
	err := t.call(t.sink.Flush)
	if err == nil {
		err = t.commit(t.alive, t.handed)
	}
	if err != nil {
		return err
	}
	t.handed, t.commitDue = broker.Positions{}, time.Now().Add(commitPause)
	t.recovered()
	return nil
}
