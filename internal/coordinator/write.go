package coordinator

import (
	"errors"
	"fmt"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
)

const (
	// batchBytes is the size past which a batch takes no further operation.
	batchBytes = 512 << 10

	// A log is compacted once it holds compactionFactor times the live state,
	// and at least compactionFloor bytes.
	compactionFactor = 4
	compactionFloor  = 256 << 10
)

// write is one batch, and the replies that wait for it.
type write struct {
	records record.Builder
	replies []func()
	sent    bool // the writer has taken the records

	startsCompaction, endsCompaction bool
}

func (r Record) size() int { return len(r.Key) + len(r.Value) }

func compactionPoint(liveBytes int) int { return max(compactionFloor, compactionFactor*liveBytes) }

// enqueue puts a step's records in one batch, and its replies behind every
// record so far.
func (t *tenure[M]) enqueue(step *Step) {
	if len(step.Records) > 0 {
		t.add(step.Now, step.Records...)
	}
	if len(t.queue) == 0 {
		release(step.Replies)
		return
	}
	last := t.queue[len(t.queue)-1]
	last.replies = append(last.replies, step.Replies...)
}

func (t *tenure[M]) add(now time.Time, records ...Record) {
	if n := len(t.queue); n == 0 || t.queue[n-1].sent || t.queue[n-1].records.Size() > batchBytes {
		t.queue = append(t.queue, &write{})
	}
	last := t.queue[len(t.queue)-1]
	for _, r := range records {
		last.records.Add(record.Record{Timestamp: now.UnixMilli(), Key: r.Key, Value: r.Value})
		t.logBytes += r.size()
	}
}

// compact queues the live records again, after which the log before them can
// go. A crash at any point is harmless: the copies only repeat what the log
// says already, and its start moves only when all of them have committed.
func (t *tenure[M]) compact(now time.Time) {
	tidy := Step{Now: now}
	t.machine.Tidy(&tidy)
	t.enqueue(&tidy)

	t.queue = append(t.queue, &write{startsCompaction: true})
	t.logBytes = 0
	for r := range t.machine.Live() {
		t.add(now, r)
	}
	t.queue[len(t.queue)-1].endsCompaction = true
	t.compactAt = compactionPoint(t.logBytes)
}

// drain writes the queue until it is empty. Only one batch is with the log at a
// time, since a log that refused one might accept the next and leave a hole.
func (s *Shard[M]) drain(t *tenure[M]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var copiesStart record.Offset
	for len(t.queue) > 0 {
		w := t.queue[0]
		w.sent = true
		s.mu.Unlock()
		if w.startsCompaction {
			copiesStart = t.log.Status().End
		}
		err := s.commit(t, w, copiesStart)
		s.mu.Lock()
		switch {
		case s.tenure != t:
		case errors.Is(err, errLeadership), errors.Is(err, replica.ErrNotLeader), err != nil && s.running.Err() != nil:
			s.end(t, err)
		case err != nil:
			s.report("cannot store a coordinator's state", err)
			s.end(t, err)
		default:
			s.lastFailure = ""
			t.queue[0] = nil
			t.queue = t.queue[1:]
			release(w.replies)
		}
	}
	s.writing = false
}

// commit ends early only when the runtime closes: the next load must know that
// the write is over.
func (s *Shard[M]) commit(t *tenure[M], w *write, copiesStart record.Offset) error {
	if !t.leads() {
		return errLeadership
	}
	if w.records.Len() > 0 {
		if _, err := t.log.WriteIn(s.running, t.epoch, w.records.Batch()); err != nil {
			return fmt.Errorf("write to the log: %w", err)
		}
	}
	if w.endsCompaction {
		if _, err := t.log.DeleteBefore(s.running, copiesStart); err != nil {
			return fmt.Errorf("move the log's start to offset %d: %w", copiesStart, err)
		}
	}
	return nil
}

func release(replies []func()) {
	for _, reply := range replies {
		reply()
	}
}
