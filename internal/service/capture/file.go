package capture

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"caudal/internal/cluster"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

const (
	readBytes = 1 << 20
	// eventOverhead is about what a file adds to an event's own bytes.
	eventOverhead = 100
)

// file is a window's events on their way. It touches the destination only once it has one.
type file struct {
	job    *job
	window *window
	// limit, unless 0, ends the window early.
	limit int64
	// size counts towards the limit, and stored is what the same batches take in the log.
	size, stored int64

	destination *Destination
	named       int64
	upload      store.Upload
	writer      archive.Writer
}

func bytesOf(r *record.Record) int64 {
	n := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += len(h.Key) + len(h.Value)
	}
	return int64(n)
}

func (f *file) fill() error {
	w := f.window
	w.Events, w.Bytes = 0, 0
	for r, err := range f.job.events(w.From, w.To, &f.stored) {
		if err == nil && f.writer == nil {
			err = f.begin()
		}
		if err != nil {
			return err
		}
		if err := f.writer.Add(r); err != nil {
			return f.explain(err)
		}
		w.Events, w.Bytes = w.Events+1, w.Bytes+bytesOf(r)
		if f.size = w.Bytes + w.Events*eventOverhead; f.limit > 0 && f.size >= f.limit {
			w.To = r.Offset + 1
			break
		}
	}
	return nil
}

func (f *file) begin() (err error) {
	j, w := f.job, f.window
	if w.Name == "" {
		if err := f.name(); err != nil {
			return err
		}
	}
	options := archive.Options{Encoding: w.Encoding, Mark: w.Mark, Partition: j.index, Azure: j.topic.Config.AzureInterop}
	if w.Encoding == cluster.Parquet {
		if options.Payload, err = j.payload(); err != nil {
			return fmt.Errorf("read the topic's schema: %w", err)
		}
	}
	upload, err := f.destination.Store.Create(j.ctx, w.Name)
	if err != nil {
		return f.explain(err)
	}
	f.upload, f.writer = upload, archive.NewWriter(upload, options)
	return nil
}

func (f *file) stage() error {
	if err := f.writer.Finish(); err != nil {
		return f.explain(err)
	}
	return f.explain(f.upload.Stage())
}

func (f *file) close() {
	if f.upload != nil {
		f.upload.Close()
	}
}

// payload is nil for a topic without a schema.
func (j *job) payload() (*archive.Payload, error) {
	latest, err := j.schemas.TopicSchema(j.ctx, j.topic)
	if latest == nil || err != nil {
		return nil, err
	}
	return &archive.Payload{Shape: latest.Shape(), Decode: func(r *record.Record) (any, error) {
		if r.Value == nil {
			return nil, nil
		}
		datum, err := j.schemas.Decode(j.ctx, j.topic, r, format.ValuePart)
		if errors.Is(err, schema.ErrMismatch) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("read an event's schema: %w", err)
		}
		if value, err := datum.Value(); err == nil {
			return value, nil
		}
		return nil, nil
	}}, nil
}

// sample guesses from the first events how much the backlog grows on its way to a file.
func (j *job) sample() error {
	var size, stored int64
	for r, err := range j.events(j.Next, j.copy.Status().Stable, &stored) {
		if err != nil {
			return err
		}
		if size += bytesOf(r) + eventOverhead; size >= readBytes {
			break
		}
	}
	if j.expansion = 1; size > 0 {
		j.expansion = float64(size) / float64(stored)
	}
	return nil
}

// events lends the committed events in [from, to), which is below the stable offset. It adds to
// stored the share of the log's bytes that it has passed. An error is the last step.
func (j *job) events(from, to record.Offset, stored *int64) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		s := &scan{job: j, next: from, end: to, stored: stored, yield: yield}
		for s.next < s.end && !s.stopped {
			if err := cmp.Or(j.ctx.Err(), s.read()); err != nil && !s.stopped {
				yield(nil, fmt.Errorf("read offset %d: %w", s.next, err))
				return
			}
		}
	}
}

type scan struct {
	*job
	next, end record.Offset
	stored    *int64
	yield     func(*record.Record, error) bool
	stopped   bool
	lent      record.Record
}

func (s *scan) read() error {
	span, aborted, log, err := s.copy.ReadStable(s.next, readBytes, true)
	switch {
	case log.Stable < s.end:
		return replica.ErrNotLeader // Another node has seen more of the log.
	case s.next < log.Start && (err == nil || errors.Is(err, partition.ErrOutOfRange)):
		if s.next > 0 {
			s.logger.Warn("events were deleted before they were captured",
				"namespace", s.topic.Namespace, "topic", s.topic.Name, "partition", s.index, "from", s.next, "to", log.Start)
		}
		s.next = log.Start
		return nil
	case err != nil:
		return err
	case span.Len() == 0: // Compaction has left nothing before the stable offset.
		s.next = s.end
		return nil
	}
	data := memory.Get(span.Len())
	defer memory.Put(data)
	if err := span.Fill(data, 0); err != nil {
		return err
	}
	sieve := (&peer.Got{Aborted: aborted}).Sieve()
	for batch, err := range record.Split(data) {
		switch {
		case err != nil:
			return err
		case batch.BaseOffset() >= s.end:
		case !sieve.Passes(batch) || batch.Count() == 0:
			*s.stored += int64(len(batch))
		default:
			if err := s.lend(batch); err != nil || s.stopped {
				return err
			}
		}
	}
	s.next = span.End()
	return nil
}

func (s *scan) lend(batch record.Batch) error {
	// The log's own check is made once, and an archive outlives the log.
	if err := batch.Verify(); err != nil {
		return err
	}
	before, seen := *s.stored, int64(0)
	for r, err := range batch.Records() {
		if err != nil {
			return err
		}
		seen++
		*s.stored = before + max(int64(len(batch))*seen/int64(batch.Count()), 1)
		if s.lent = r; r.Offset >= s.next && r.Offset < s.end && !s.yield(&s.lent, nil) {
			s.stopped = true
			break
		}
	}
	return nil
}
