package audit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

const (
	batchBytes   = 256 << 10
	writeTimeout = 10 * time.Second
	retryPause   = 500 * time.Millisecond
)

// run has a timer only while a window is open or a write has failed.
func (l *Log) run(ctx context.Context) {
	var windowEnd, retry <-chan time.Time
	bounded := false
	for {
		err := l.writeRound(ctx)
		if !bounded {
			boundErr := l.bound(ctx)
			bounded, err = boundErr == nil, errors.Join(err, boundErr)
		}
		wake := l.wake
		if retry = nil; err != nil {
			wake, retry = nil, time.After(retryPause)
		}
		l.mu.Lock()
		if windowEnd == nil && l.tally.repeats != nil {
			windowEnd = time.After(window)
		}
		l.mu.Unlock()
		select {
		case <-wake:
		case <-retry:
		case <-windowEnd:
			l.mu.Lock()
			l.enqueue(l.tally.take()...)
			l.tally, windowEnd = tally{}, nil
			l.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (l *Log) settings() map[string]string {
	return map[string]string{
		"retention.ms":    strconv.FormatInt(l.options.Retention.Milliseconds(), 10),
		"retention.bytes": strconv.FormatInt(l.options.Size/partitions, 10),
	}
}

// bound gives a log that exists this node's options.
func (l *Log) bound(ctx context.Context) error {
	t := l.cluster.Internal(Topic)
	if t == nil {
		return nil
	}
	for name, value := range l.settings() {
		if t.Overrides[name] != value {
			ctx, cancel := context.WithTimeout(ctx, writeTimeout)
			defer cancel()
			_, err := l.cluster.AlterTopic(ctx, t, cluster.SetAll(l.settings()), false, false)
			return err
		}
	}
	return nil
}

// writeRound writes all that is queued, and puts back what it cannot.
func (l *Log) writeRound(ctx context.Context) (err error) {
	l.mu.Lock()
	if l.lost > 0 && len(l.queued[changesPartition]) < maxQueued && !l.failing {
		l.enqueue(owned{Entry: Entry{Time: l.now(), Kind: Change, What: "entries lost while the audit log was out of reach", Count: l.lost, Node: l.cluster.Self()}})
		l.lost = 0
	}
	taken, round := l.queued, l.written
	l.queued, l.writing, l.written = [partitions][]owned{}, round, make(chan struct{})
	l.mu.Unlock()

	var errs [partitions]error
	for i := range taken {
		taken[i], errs[i] = l.write(ctx, int32(i), taken[i])
	}
	err = errors.Join(errs[:]...)

	l.mu.Lock()
	defer l.mu.Unlock()
	since := l.queued
	l.queued = taken
	l.enqueue(slices.Concat(since[:]...)...)
	if err != nil && !l.warned && ctx.Err() == nil {
		l.logger.Warn("cannot write the audit log; will try again", "error", err)
	}
	if l.failing, l.warned, l.writing = err != nil, err != nil, nil; err == nil && l.lost > 0 {
		l.wakeWriter()
	}
	close(round)
	return err
}

// write returns the entries that are not known to be durable. One whose outcome is unknown
// may be stored twice, and a search shows it once.
func (l *Log) write(ctx context.Context, partition int32, entries []owned) (left []owned, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	t, err := l.cluster.EnsureInternal(ctx, Topic, partitions, cluster.SetAll(l.settings())...)
	for err == nil && len(entries) > 0 {
		batch, count := pack(entries)
		if _, err = l.append.Call(ctx, t, partition, batch); err == nil {
			entries = entries[count:]
		}
	}
	return entries, err
}

// pack makes one batch of the first entries.
func pack(entries []owned) (batch record.Batch, count int) {
	var b record.Builder
	for ; count < len(entries) && b.Size() < batchBytes; count++ {
		e := &entries[count]
		value, _ := json.Marshal(e.Entry) // It holds only text, numbers and a time of this age.
		b.Add(record.Record{Timestamp: e.Time.UnixMilli(), Key: e.owner[:], Value: value})
	}
	return b.Batch(), count
}

func appendHere(ctx context.Context, p peer.Led, batch record.Batch) (record.Offset, error) {
	// A failed write may still use its batch when the call is made again.
	return p.Write(ctx, slices.Clone(batch))
}
