package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// idleCheck is how often a reader that gets nothing asks after its server and topic.
	idleCheck = time.Second
	// retryPause follows a poll of nothing but errors, which the client would repeat at once.
	retryPause = 100 * time.Millisecond
)

// reader is the loop of a consume command.
type reader struct {
	*consumeSettings
	client  *client
	topic   string
	places  map[int32]place
	printed int64
	contact time.Time // when the server last answered
	finish  func()
	// consumer is set before any of its callbacks runs.
	consumer *kgo.Client
	stuck    map[int32]obstacle

	mu       sync.Mutex // the group's callbacks run on other goroutines
	assigned []int32
	next     map[int32]int64 // the offset after what needs no more reading
}

// obstacle is an offset that the server has failed to read since some time.
type obstacle struct {
	offset int64
	since  time.Time
}

func newReader(c *client, topic string, s *consumeSettings, places []place) *reader {
	r := &reader{
		consumeSettings: s, client: c, topic: topic, contact: time.Now(),
		places: make(map[int32]place), next: make(map[int32]int64), stuck: make(map[int32]obstacle),
	}
	for _, at := range places {
		r.places[at.partition] = at
	}
	return r
}

// read prints events until ctx ends or the settings' limit is met.
func (r *reader) read(ctx context.Context, out *bufio.Writer, format func(io.Writer, *kgo.Record) error) error {
	ctx, r.finish = context.WithCancel(ctx)
	defer r.finish()
	consumer, err := r.client.newKafkaClient(append(r.options(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	if err != nil {
		return err
	}
	defer r.close()

	for ctx.Err() == nil {
		pollCtx, cancel := context.WithTimeout(ctx, idleCheck)
		fetches := consumer.PollFetches(pollCtx)
		cancel()
		// Events come first: those that arrive beside an error are as good as any.
		if err := r.handle(ctx, fetches, out, format); err != nil {
			return err
		}
		consumer.AllowRebalance()
		for _, failed := range fetches.Errors() {
			if err := r.checkFailure(failed); err != nil {
				return err
			}
		}
		if fetches.NumRecords() > 0 {
			r.contact = time.Now()
			continue
		}
		if err := r.checkIdle(ctx); err != nil {
			return err
		}
		if errors.As(fetches.Err(), new(*kerr.Error)) {
			time.Sleep(retryPause)
		}
	}
	return nil
}

// OnNewClient implements kgo.HookNewClient.
func (r *reader) OnNewClient(consumer *kgo.Client) { r.consumer = consumer }

func (r *reader) options() []kgo.Opt {
	options := []kgo.Opt{
		kgo.KeepControlRecords(),       // a transaction's marker may hold the last offset, and is needed to see the end
		kgo.KeepRetryableFetchErrors(), // damage is one, and would be retried in silence for ever
		kgo.FetchMaxBytes(16 << 20), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.WithHooks(r),
	}
	if r.group != "" {
		return append(options,
			kgo.ConsumerGroup(r.group), kgo.ConsumeTopics(r.topic),
			kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
			// Eager balancers hand over a whole assignment, so its end is known.
			kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.StickyBalancer()),
			kgo.SessionTimeout(15*time.Second), kgo.HeartbeatInterval(time.Second),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
				if len(assigned[r.topic]) == 0 { // startUncommitted takes any other assignment
					r.assign(nil)
				}
			}),
			kgo.AdjustFetchOffsetsFn(r.startUncommitted),
		)
	}
	r.assign(slices.Collect(maps.Keys(r.places)))
	offsets := make(map[int32]kgo.Offset)
	for partition, at := range r.places {
		offsets[partition] = kgo.NewOffset().At(at.offset)
		r.advance(partition, at.offset)
	}
	return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: offsets}))
}

// startUncommitted puts the command's own start where the group has no commit.
// It commits that start: the next member would begin at a later end, and skip the events between.
func (r *reader) startUncommitted(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	var beforeStarts []*kgo.Record
	for partition, committed := range offsets[r.topic] {
		offset := committed.EpochOffset().Offset
		if offset < 0 {
			offset = r.places[partition].offset // zero for a partition added since
			offsets[r.topic][partition] = kgo.NewOffset().At(offset)
			beforeStarts = append(beforeStarts, &kgo.Record{Topic: r.topic, Partition: partition, Offset: offset - 1, LeaderEpoch: -1})
		}
		r.advance(partition, offset)
	}
	if len(beforeStarts) > 0 {
		if err := r.consumer.CommitRecords(ctx, beforeStarts...); err != nil {
			return nil, fmt.Errorf("commit where group %q starts: %w", r.group, err)
		}
	}
	r.assign(slices.Collect(maps.Keys(offsets[r.topic])))
	return offsets, nil
}

// handle prints, and only then commits, the events of one poll.
func (r *reader) handle(ctx context.Context, fetches kgo.Fetches, out *bufio.Writer, format func(io.Writer, *kgo.Record) error) error {
	last := make(map[int32]*kgo.Record)
	for event := range fetches.RecordsAll() {
		if end := r.places[event.Partition].end; r.exitAtEnd && event.Offset >= end {
			r.advance(event.Partition, end)
			continue
		}
		last[event.Partition] = event
		if event.Attrs.IsControl() {
			continue
		}
		if err := format(out, event); err != nil {
			return errors.Join(err, out.Flush())
		}
		if r.printed++; r.printed == int64(r.maxCount) {
			r.finish()
			break
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for partition, event := range last {
		r.advance(partition, event.Offset+1)
	}
	if r.group == "" || len(last) == 0 {
		return nil
	}
	// What is printed gets committed even after Ctrl-C.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.client.timeout)
	defer cancel()
	if err := r.consumer.CommitRecords(ctx, slices.Collect(maps.Values(last))...); err != nil {
		return fmt.Errorf("the last events were printed but not committed, so group %q will get them again: %w", r.group, err)
	}
	return nil
}

// checkFailure bears with a storage error for a while, since a cluster mends a damaged copy.
func (r *reader) checkFailure(failed kgo.FetchError) error {
	if !passes(failed.Err) {
		return topicError(r.topic, failed.Err)
	}
	if !errors.Is(failed.Err, kerr.KafkaStorageError) {
		return nil
	}
	r.mu.Lock()
	offset := r.next[failed.Partition]
	r.mu.Unlock()
	if at, known := r.stuck[failed.Partition]; !known || at.offset != offset {
		r.stuck[failed.Partition] = obstacle{offset, time.Now()}
	} else if time.Since(at.since) > r.client.timeout {
		return fmt.Errorf("the server cannot read partition %d of topic %q at offset %d, and its log says why: %w",
			failed.Partition, r.topic, offset, failed.Err)
	}
	return nil
}

// checkIdle finds what the client would wait out for ever: a server that is
// gone, a deleted topic, or an end that retention has taken.
func (r *reader) checkIdle(ctx context.Context) error {
	askCtx, cancel := context.WithTimeout(ctx, r.client.timeout)
	defer cancel()
	starts, err := offsetsOf(r.topic)(r.client.admin.ListStartOffsets(askCtx, r.topic))
	switch {
	case ctx.Err() != nil:
	case err == nil:
		r.contact = time.Now()
		for partition, start := range starts {
			r.advance(partition, start.Offset)
		}
	case !passes(err):
		return err
	case time.Since(r.contact) > r.client.timeout:
		return fmt.Errorf("lost the server at %s: %w", r.client.server.kafka.address, err)
	}
	return nil
}

// passes reports whether an error ends by itself, as after a server's restart.
func passes(err error) bool {
	if refused, ok := errors.AsType[*kerr.Error](err); ok {
		return refused.Retriable && refused != kerr.UnknownTopicID && refused != kerr.CorruptMessage ||
			refused == kerr.UnknownMemberID || refused == kerr.IllegalGeneration || refused == kerr.RebalanceInProgress
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) || kgo.IsRetryableBrokerErr(err)
}

func (r *reader) assign(partitions []int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assigned = slices.Clone(partitions)
	r.finishAtEnd()
}

func (r *reader) advance(partition int32, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset > r.next[partition] {
		r.next[partition] = offset
		if r.assigned != nil {
			r.finishAtEnd()
		}
	}
}

// finishAtEnd drops the partitions that are read to their end, and finishes
// when none is left.
func (r *reader) finishAtEnd() {
	if !r.exitAtEnd {
		return
	}
	for len(r.assigned) > 0 && r.next[r.assigned[0]] >= r.places[r.assigned[0]].end {
		r.assigned = r.assigned[1:]
	}
	if len(r.assigned) == 0 {
		r.finish()
	}
}

// close leaves the group, but does not wait long for a server that is gone.
func (r *reader) close() {
	r.consumer.AllowRebalance()
	closed := make(chan struct{})
	go func() { r.consumer.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(2 * idleCheck):
	}
}
