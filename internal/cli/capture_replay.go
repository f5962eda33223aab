package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
)

// replay sends one file at a time, and begins the next once all of it is acknowledged.
type replay struct {
	*replaySettings
	cmd      *cobra.Command
	source   store.Store
	to       destination
	producer *kgo.Client
	bar      *progressbar.ProgressBar
	// expired is the timestamp below which retention would soon delete an event.
	expired         int64
	read, readBytes int64
	acknowledged    atomic.Int64
	// waiting counts the events that have no answer yet.
	waiting atomic.Int64
}

func (s *replaySettings) replay(ctx context.Context, cmd *cobra.Command, c *client, topic string) (err error) {
	r := &replay{replaySettings: s, cmd: cmd}
	var entries []archive.Entry
	if r.source, entries, err = s.list(cmd.Context()); err != nil {
		return err
	}
	// The listing may have taken longer than a request may.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
	defer cancel()
	if err := r.prepare(ctx, c, topic, entries); err != nil {
		return err
	}
	defer r.producer.Close()

	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	go r.watch(ctx, fail, c.timeout)
	for _, entry := range entries {
		before := r.acknowledged.Load()
		if err := r.send(ctx, fail, entry); err != nil {
			_ = r.bar.Exit() // The error says more than the bar.
			return fmt.Errorf("%w\n%s of earlier files and at least %d of this one were sent; --resume-at %s goes on from its start",
				err, count(before, "event"), r.acknowledged.Load()-before, entry.Name)
		}
	}
	_ = r.bar.Finish() // The result says as much.
	return c.show(cmd.OutOrStdout(), struct {
		Topic  string `json:"topic"`
		Files  int    `json:"files"`
		Events int64  `json:"events"`
		DryRun bool   `json:"dry_run"`
	}{topic, len(entries), r.read, s.dryRun},
		fmt.Sprintf("%s %s from %s to topic %q.\n", tense(s.dryRun, "Sent", "send"), count(r.read, "event"), count(len(entries), "file"), topic))
}

func (r *replay) prepare(ctx context.Context, c *client, topic string, entries []archive.Entry) (err error) {
	if r.dryRun { // It must not make a development server create the topic.
		if _, err := c.topic(ctx, topic); err != nil {
			return err
		}
	}
	if r.to, err = c.findDestination(ctx, topic); err != nil {
		return err
	}
	retention, err := strconv.ParseInt(r.to.settings["retention.ms"], 10, 64)
	if err == nil && retention >= 0 && !r.newTimestamps && r.to.settings["message.timestamp.type"] == "CreateTime" {
		r.expired = max(time.Now().UnixMilli()-retention, 0)
	}
	var total int64
	for _, entry := range entries {
		if total += entry.Size; !r.ignorePartition && int(entry.Says.Partition) >= r.to.partitions {
			return r.lacksPartition(entry.Says.Partition)
		}
	}
	if entries[0].Says.Partition == archive.NoPartition && !r.ignorePartition {
		warn(r.cmd, "the names do not fit --archive-name-format, so events of Avro files are placed by key")
	}
	out := r.cmd.ErrOrStderr()
	if !isTerminal(out) {
		out = io.Discard
	}
	r.bar = progressbar.NewOptions64(max(total, 1), progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Replaying"),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	r.producer, err = c.newProducer(r.to, kgo.ManualPartitioner(), kgo.NoCompression())
	return err
}

func (r *replay) lacksPartition(partition int32) error {
	return fmt.Errorf("%w (--ignore-partition places events by key)", noPartition(r.to.topic, partition, r.to.partitions))
}

// watch stands in for the client's own delivery timeout, which runs from an event's timestamp.
func (r *replay) watch(ctx context.Context, fail context.CancelCauseFunc, timeout time.Duration) {
	for stalledAt := int64(-1); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(timeout):
		}
		switch acknowledged := r.acknowledged.Load(); {
		case r.waiting.Load() == 0:
			stalledAt = -1
		case acknowledged == stalledAt:
			fail(fmt.Errorf("the server acknowledged nothing for %s", timeout))
		default:
			stalledAt = acknowledged
		}
	}
}

func (r *replay) send(ctx context.Context, fail context.CancelCauseFunc, entry archive.Entry) (fault error) {
	settle := func(_ *kgo.Record, err error) {
		if r.waiting.Add(-1); err == nil {
			r.acknowledged.Add(1)
		} else {
			fail(fmt.Errorf("send %s: %w", entry.Name, err))
		}
	}
	var shown int64
	for e, err := range archive.Read(entry.Name, store.Reader(ctx, r.source, entry.File), r.to.settings["interop"] == "azure") {
		var record *kgo.Record
		if fault = cmp.Or(context.Cause(ctx), err); fault == nil {
			record, fault = r.record(e, entry)
		}
		if fault != nil {
			break
		}
		if r.read++; !r.dryRun {
			r.waiting.Add(1)
			r.producer.Produce(ctx, record, settle)
		}
		if e.Done-shown >= 1<<16 {
			shown = e.Done
			_ = r.bar.Set64(r.readBytes + shown) // A bar that cannot be drawn stops nothing.
		}
	}
	r.readBytes += entry.Size
	_ = r.bar.Set64(r.readBytes)
	flushed := r.producer.Flush(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		return errors.New("interrupted")
	} else if cause != nil {
		return cause
	}
	return cmp.Or(fault, flushed)
}

func (r *replay) record(e archive.Event, entry archive.Entry) (*kgo.Record, error) {
	record := &kgo.Record{Key: e.Key, Value: e.Value, Partition: max(e.Partition, entry.Says.Partition)}
	key := e.Key
	for _, h := range e.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Key, Value: h.Value})
		if h.Key == event.PartitionKey && e.Key == nil { // as interop=azure stores it
			if value, _, err := amqptype.Split(h.Value); err == nil {
				key = value.Bytes()
			}
		}
	}
	if !r.newTimestamps {
		record.Timestamp = time.UnixMilli(e.Timestamp)
	}
	if r.expired > 0 && e.Timestamp < r.expired {
		warn(r.cmd, "some events are older than retention.ms of topic %q, so it will soon delete them; raise that, or use --new-timestamps", r.to.topic)
		r.expired = 0
	}
	switch placed := !r.ignorePartition && record.Partition != archive.NoPartition; {
	case placed && int(record.Partition) >= r.to.partitions:
		return nil, r.lacksPartition(record.Partition)
	case placed:
	case key == nil: // Those of one partition stay together, and so in order.
		record.Partition = max(record.Partition, 0) % int32(r.to.partitions)
	case r.to.settings["partition.key.hash"] == "azure":
		record.Partition = event.AzurePartition(key, r.to.partitions)
	default:
		record.Partition = event.KafkaPartition(key, r.to.partitions)
	}
	if size := framedSize(record); size > r.to.maxBytes {
		return nil, fmt.Errorf("offset %d of %s takes %d bytes, and max.message.bytes of topic %q is %d", e.Offset, entry.Name, size, r.to.topic, r.to.maxBytes)
	}
	return record, nil
}
