package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// How many of its last batches a feed compares with the source's. An adopted or halted log gets
// more, since a producer may have sent its last batch to both clusters.
const usualOverlap, strictOverlap = 3, 32

// feed copies one partition during one leader epoch. Its lane owns it, and the worker while it has none.
type feed struct {
	worker *worker
	ref    cluster.PartitionRef
	address
	origin cluster.Origin
	log    *partition.Partition
	tenure partition.Tenure

	// Where the partition is at the source. A fetch names the epoch, so that a new leader's log is compared first.
	broker, sourceEpoch int32
	sourceID            [16]byte

	// end is where the log ends once all that was handed to it is committed. position is the next offset
	// to fetch: below end while the logs are compared, and above it where the source has deleted events.
	end, position record.Offset
	// placed says that position has been chosen since the feed was last prepared, when the log ended at placedAt.
	placed     bool
	placedAt   record.Offset
	failures   int
	comparison comparison
	// refusal is the first of the log's.
	refusal atomic.Pointer[error]
	// newest is the largest timestamp that was handed to the log.
	newest int64
	// served orders a lane's feeds.
	served uint64

	noteLoaded  bool
	noteVersion uint64

	// The worker's mutex guards the rest.
	lane      *lane
	restUntil time.Time
	shown
}

// shown is what reports are made of. The feed's owner changes it through show, and reads it freely.
type shown struct {
	sourceEnd record.Offset
	// level is the time up to which the log has the source's events: when the source last had no more, or else the newest event's.
	level   time.Time
	checked bool
	problem error
	note    note
}

func (f *feed) show(change func()) {
	f.worker.mu.Lock()
	defer f.worker.mu.Unlock()
	change()
}

func (f *feed) isStrict() bool { return f.note.Halt != "" || f.origin.Adopted && !f.note.Proven }

// prepare learns where the log ends.
func (f *feed) prepare(notes notebooks) error {
	ctx, cancel := context.WithTimeout(f.worker.ctx, localPatience)
	defer cancel()
	status, err := f.log.Settle(ctx)
	if err == nil && !f.noteLoaded {
		err = f.loadNote(ctx, notes)
	}
	if err != nil {
		return err
	}
	f.end, f.placedAt, f.placed = status.End, status.End, false
	f.refusal.Store(nil)
	if f.level.IsZero() {
		level := f.worker.mirror.Created
		if last, err := f.log.LastEvent(f.end); err == nil && last.Timestamp > 0 {
			level = time.UnixMilli(last.Timestamp)
		}
		f.show(func() { f.level = level })
	}
	return nil
}

// rest gives the feed back to the worker, which tries again.
func (f *feed) rest(err error) {
	w := f.worker
	halt, halted := errors.AsType[divergence](err)
	if halted && f.note.Halt != string(halt) {
		w.logger.Error("a mirrored partition has halted", "topic", f.topic, "partition", f.index, "reason", err)
		n := f.note
		n.Halt = string(halt)
		err = errors.Join(err, f.saveNote(n))
	}
	f.show(func() {
		f.lane, f.failures = nil, f.failures+1
		rest := min(shortestRest<<min(f.failures-1, 10), longestRest)
		if halted && f.noteLoaded {
			rest = haltedRest
		}
		// A leader that has moved, or a start that has, is no problem unless it goes on.
		if !errors.Is(err, kerr.OffsetOutOfRange) && !kerr.IsRetriable(err) || f.failures > 2 {
			f.problem = err
		}
		f.restUntil, f.checked = time.Now().Add(rest), false
		if f.problem != nil && !halted && w.ctx.Err() == nil {
			w.complaints.Do(func() {
				w.logger.Warn("cannot mirror a partition; will try again", "topic", f.topic, "partition", f.index, "error", err)
			})
		}
	})
}

// hear takes the source's end from a good answer.
func (f *feed) hear(sourceEnd record.Offset, recovered bool) {
	f.show(func() {
		if f.sourceEnd = sourceEnd; sourceEnd <= f.end && f.checked {
			f.level = time.Now()
		} else if copied := time.UnixMilli(f.newest); f.newest > 0 && (copied.After(f.level) || f.level.Equal(f.worker.mirror.Created)) {
			f.level = copied
		}
		if recovered {
			f.problem, f.failures = nil, 0
		}
	})
}

// place chooses where to fetch, given the source's bounds.
func (f *feed) place(start, end record.Offset, paused bool) (err error) {
	if end < f.end {
		f.show(func() { f.sourceEnd = end })
		return diverged("the source's log ends at %d and this one at %d: the source has lost events, or they were written here", end, f.end)
	}
	if f.hear(end, paused); paused {
		f.show(func() { f.checked = !f.isStrict() })
		return nil
	}
	overlap := usualOverlap
	if f.isStrict() {
		overlap = strictOverlap
	}
	if f.position, err = f.log.Rewind(f.end, overlap); err != nil {
		return err
	}
	f.comparison = comparison{log: f.log}
	if t := f.worker.cluster.View().TopicByID(f.ref.Topic); t != nil {
		f.comparison.thinned = t.Config.Compaction.Enabled
	}
	if f.position, f.placed = max(f.position, start), true; f.position >= f.end {
		err = f.conclude()
	}
	if err == nil && start > f.end {
		err = f.skipTo(start)
	}
	return err
}

// conclude ends a comparison that has found no difference.
func (f *feed) conclude() error {
	if f.isStrict() {
		last, err := f.log.LastEvent(f.end)
		if err != nil {
			return err
		}
		if f.comparison.equal == 0 && last.Offset >= f.log.Status().Start {
			if f.note.Halt != "" {
				return divergence(f.note.Halt)
			}
			return diverged("the source no longer has the events before offset %d, so this log cannot be compared with it", f.end)
		}
		n := f.note
		n.Halt, n.Proven = "", f.origin.Adopted
		if err := f.saveNote(n); err != nil {
			return err
		}
	}
	f.show(func() { f.checked = true })
	return nil
}

// skipTo goes on past events that the source has deleted, once that is on record.
func (f *feed) skipTo(start record.Offset) error {
	from := f.end
	if int(f.index) < len(f.origin.Starts) {
		from = max(from, record.Offset(f.origin.Starts[f.index]))
	}
	if f.note.LastGap != nil {
		from = max(from, record.Offset(f.note.LastGap.To))
	}
	if from < start {
		n := f.note
		n.Missed, n.LastGap = n.Missed+int64(start-from), &Gap{int64(from), int64(start), time.Now().UTC()}
		if err := f.saveNote(n); err != nil {
			return err
		}
		f.worker.logger.Error("the source deleted events before they were mirrored", "topic", f.topic, "partition", f.index, "from", from, "to", start)
	}
	return f.log.Abandon(f.worker.ctx, f.tenure)
}

// take compares or appends the whole batches of a fetch, which may end in part of one.
func (f *feed) take(data []byte, d *delivery) error {
	for len(data) >= record.HeaderSize {
		b := record.Batch(data)
		if b.Size() > len(b) {
			break
		}
		size := max(b.Size(), 0)
		b, data = b[:size:size], data[size:]
		if err := b.CheckCopy(); err != nil {
			return fmt.Errorf("the source's batch at offset %d: %w", f.position, err)
		}
		if err := f.takeBatch(b, d); err != nil {
			return err
		}
	}
	if len(data) > 0 {
		return record.CheckFormat(data)
	}
	return nil
}

func (f *feed) takeBatch(b record.Batch, d *delivery) (err error) {
	if b.NextOffset() <= f.position {
		return nil
	}
	if f.position < f.end {
		upTo := min(b.NextOffset(), f.end)
		if err := f.comparison.compare(b, f.position, upTo); err != nil {
			return err
		}
		if f.position = upTo; upTo == f.end {
			err = f.conclude()
		}
		if err != nil || b.NextOffset() <= f.end {
			return err
		}
	}
	// Only a source that packs its events anew for each fetch has a batch that reaches across the log's end.
	if b.BaseOffset() < f.end {
		if b, err = b.From(f.end); err != nil {
			return err
		}
	}
	f.append(b, d)
	return nil
}

func (f *feed) append(b record.Batch, d *delivery) {
	after := f.end
	f.end, f.position, f.newest = b.NextOffset(), b.NextOffset(), max(f.newest, b.MaxTimestamp())
	d.hold()
	f.log.Copy(f.tenure, after, b, func(err error) {
		if err != nil {
			f.refusal.CompareAndSwap(nil, new(err))
		}
		d.release()
	})
}
