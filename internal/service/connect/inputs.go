package connect

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

const (
	readBytes = 1 << 20
	// noOffset is where a sink has been handed nothing and committed nothing.
	noOffset record.Offset = -1
)

// inputs are the partitions that a sink's task reads.
type inputs struct {
	reads func(topic string) bool
	view  *cluster.View // that list follows
	list  []*input
	// first is the input whose turn it is, since a read serves the first ones best.
	first int
}

type input struct {
	group.Partition
	topic *cluster.Topic
	// next is the offset to read, and handed that up to which the sink has all.
	next, handed record.Offset
}

// taskOf depends on no other topic or partition, so tasks agree without talking.
func taskOf(topic string, partition, tasks int) int {
	return (int(crc32.ChecksumIEEE([]byte(topic))>>1) + partition) % tasks
}

// follow keeps the inputs in step with the topics. One that is listed and missing is waited for.
func (t *sinkTask) follow() error {
	view := t.cluster.View()
	if view == t.view {
		return nil
	}
	for _, name := range t.config.List(topicsSetting) {
		if err := t.session.Authorize(access.Consume, name); err != nil {
			return fmt.Errorf("read the topic %s: %w", name, err)
		}
	}
	known := make(map[group.Partition]*input, len(t.list))
	for _, in := range t.list {
		known[in.Partition] = in
	}
	var list, added []*input
	for topic := range view.Topics(t.env.Namespace) {
		if !t.reads(topic.Name) || !t.session.May(access.Consume, topic.Name) {
			continue
		}
		for index := range topic.Partitions {
			at := group.Partition{Topic: topic.ID, Index: int32(index)}
			if taskOf(topic.Name, index, t.env.Tasks) != t.Task {
				continue
			}
			in := known[at]
			if in == nil {
				in = &input{Partition: at}
				added = append(added, in)
			}
			in.topic, list = topic, append(list, in)
		}
	}
	// All that a partition has is new if the partition is.
	atEnd := t.view == nil && t.prefersLatest()
	t.view, t.list = view, list
	return t.locate(added, atEnd)
}

func (t *sinkTask) prefersLatest() bool { return t.config[resetSetting] == "latest" }

// locate finds where new inputs start.
func (t *sinkTask) locate(added []*input, atEnd bool) error {
	if len(added) == 0 {
		return nil
	}
	q := group.Query{Stable: true}
	for _, in := range added {
		q.Partitions = append(q.Partitions, in.Partition)
	}
	committed, err := t.session.OwnPositions(t.stopping, t.group(), q)
	if err != nil {
		return err
	}
	var fresh []*input
	for _, in := range added {
		if position, ok := committed[in.Partition]; ok && position.Offset >= 0 {
			in.next, in.handed = position.Offset, position.Offset
		} else {
			in.handed, fresh = noOffset, append(fresh, in)
		}
	}
	return t.moveToEdge(fresh, atEnd)
}

func (t *sinkTask) moveToEdge(lost []*input, atEnd bool) error {
	queries := make([]peer.Query, len(lost))
	for i, in := range lost {
		queries[i] = peer.Query{Topic: broker.TopicRef{ID: in.Topic}, Partition: in.Index, Epoch: record.NoEpoch, Ask: peer.AskEnd}
	}
	t.session.Lookup(t.stopping, queries)
	for i, in := range lost {
		if err := queries[i].Err; err != nil {
			return in.failed(err)
		}
		if in.next = queries[i].Status.Start; atEnd {
			in.next = queries[i].Status.Stable
		}
	}
	return nil
}

func (in *input) failed(err error) error {
	return fmt.Errorf("read partition %d of %s: %w", in.Index, in.topic.Name, err)
}

// poll reads what there is, or waits for some, and takes it.
func (t *sinkTask) poll(wait time.Duration) error {
	if len(t.list) == 0 {
		return sleep(t.stopping, min(wait, commitPause))
	}
	t.first = (t.first + 1) % len(t.list)
	order := slices.Concat(t.list[t.first:], t.list[:t.first])
	f := &peer.Fetch{Reads: make([]peer.Read, len(order)), MaxBytes: readBytes, MinBytes: 1, Wait: wait}
	for i, in := range order {
		f.Reads[i] = peer.Read{
			Topic: broker.TopicRef{ID: in.Topic}, Partition: in.Index,
			Want: peer.Want{Offset: in.next, MaxBytes: readBytes, Epoch: record.NoEpoch, LastEpoch: record.NoEpoch},
		}
		if in.handed == noOffset { // Committing where it starts makes its lag show.
			f.Wait = 0
		}
	}
	t.session.Fetch(t.stopping, f)
	troubled, served := false, false
	for i, in := range order {
		err := f.Reads[i].Err
		switch {
		case t.stopping.Err() != nil:
			return nil
		case errors.Is(err, partition.ErrOutOfRange):
			err = t.cross(in)
		case broker.Momentary(err), errors.Is(err, cluster.ErrUnknownTopicID):
			troubled, err = true, nil // One partition must not hold up the others.
		case err != nil:
			err = in.failed(err)
		case f.Reads[i].Events.Len() > 0:
			served, err = true, t.unpack(in, &f.Reads[i])
		}
		if err != nil {
			return err
		}
	}
	if troubled && !served {
		return sleep(t.stopping, firstPause)
	}
	return nil
}

// cross goes on after a gap only if the settings say where, since the sink would miss events.
func (t *sinkTask) cross(in *input) error {
	from := in.next
	switch err := t.moveToEdge([]*input{in}, t.prefersLatest()); {
	case err != nil || in.handed == noOffset:
		return err
	case t.config[resetSetting] == "":
		return in.failed(fmt.Errorf("the next offset is %d, which is not in the log, whose first is %d; to go on, set the offset or %s", from, in.next, resetSetting))
	}
	t.logger.Warn("a sink goes on after a gap", "topic", in.topic.Name, "partition", in.Index, "from", from, "to", in.next)
	return nil
}

func (t *sinkTask) unpack(in *input, read *peer.Read) error {
	data := memory.Get(read.Events.Len())
	defer memory.Put(data)
	if err := read.Events.Fill(data, 0); broker.Momentary(err) {
		return nil // Compaction came between, and it is read again.
	} else if err != nil {
		return in.failed(err)
	}
	sieve := read.Sieve()
	for batch, err := range record.Split(data) {
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return in.failed(err)
		}
		if sieve.Passes(batch) {
			t.use(in.topic.Name)
			if err := t.takeBatch(in, batch); err != nil {
				return err
			}
		}
		in.next = max(in.next, batch.NextOffset())
	}
	return nil
}

func (t *sinkTask) takeBatch(in *input, batch record.Batch) error {
	for r, err := range batch.Records() {
		if err != nil {
			return in.failed(err)
		}
		if r.Offset < in.next {
			continue
		}
		if err := t.take(in, r); err != nil {
			return err
		}
	}
	return nil
}
