package coordinator

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"caudal/internal/record"
)

var (
	errClosed     = errors.New("it is shutting down")
	errLeadership = errors.New("its partition is changing leader")
)

// Shard is one machine and the partition that stores it.
type Shard[M Machine] struct {
	log        Log
	newMachine func() M
	logger     *slog.Logger
	tasks      *sync.WaitGroup

	mu          sync.Mutex
	tenure      *tenure[M] // nil until loaded
	writing     bool       // a writer is running, perhaps for a tenure that has ended
	closed      bool
	lastFailure string // so that a lasting failure is logged once, not at each retry
}

// tenure is the life of one machine, from its loading until it is thrown away.
type tenure[M Machine] struct {
	machine M
	epoch   record.Epoch
	queue   []*write // yielded and not yet committed, oldest first

	logBytes  int // of the keys and values since the last compaction began
	compactAt int

	timer    *time.Timer
	deadline time.Time // what timer is set for

	ended chan struct{}
	cause error // set before ended is closed
}

// run takes one step, loading the machine if need be.
func (s *Shard[M]) run(operation func(M, *Step)) (*tenure[M], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenure != nil && !s.leads(s.tenure) {
		s.end(s.tenure, errLeadership)
	}
	if s.tenure == nil {
		if err := s.load(); err != nil {
			return nil, err
		}
	}
	s.step(s.tenure, operation)
	return s.tenure, nil
}

func (s *Shard[M]) leads(t *tenure[M]) bool {
	status := s.log.Status()
	return status.Leading && status.Epoch == t.epoch
}

func (s *Shard[M]) step(t *tenure[M], operation func(M, *Step)) {
	step := Step{Now: time.Now()}
	operation(t.machine, &step)
	t.enqueue(&step)
	// Only a step that writes compacts, so reads go on while the disk is full.
	if len(step.Records) > 0 && t.logBytes > t.compactAt {
		t.compact(step.Now)
	}
	if len(t.queue) > 0 && !s.writing {
		s.writing = true
		s.tasks.Go(func() { s.drain(t) })
	}
	s.setTimer(t)
}

func (s *Shard[M]) load() error {
	status := s.log.Status()
	switch {
	case s.closed:
		return errClosed
	case !status.Leading, s.writing: // a write from the last tenure could still land after the scan
		return errLeadership
	}
	t := &tenure[M]{machine: s.newMachine(), epoch: status.Epoch, ended: make(chan struct{})}
	if err := t.replay(s.log, status.Start); err != nil {
		s.report("cannot load a coordinator's state", err)
		return err
	}
	t.machine.Start(time.Now())
	liveBytes := 0
	for r := range t.machine.Live() {
		liveBytes += r.size()
	}
	t.compactAt = compactionPoint(liveBytes)
	s.tenure = t
	return nil
}

func (t *tenure[M]) replay(log Log, start record.Offset) error {
	for batch, err := range log.Scan(start) {
		if err != nil {
			return fmt.Errorf("read the log: %w", err)
		}
		for stored, err := range batch.Records() {
			if err != nil {
				return fmt.Errorf("read the batch at offset %d: %w", batch.BaseOffset(), err)
			}
			r := Record{stored.Key, stored.Value}
			if err := t.machine.Replay(r); err != nil {
				return fmt.Errorf("replay the record at offset %d: %w", stored.Offset, err)
			}
			t.logBytes += r.size()
		}
	}
	return nil
}

func (s *Shard[M]) setTimer(t *tenure[M]) {
	deadline := t.machine.Deadline()
	if deadline.Equal(t.deadline) {
		return
	}
	t.stopTimer()
	if !deadline.IsZero() {
		t.deadline = deadline
		t.timer = time.AfterFunc(time.Until(deadline), func() { s.expire(t) })
	}
}

func (t *tenure[M]) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer, t.deadline = nil, time.Time{}
}

func (s *Shard[M]) expire(t *tenure[M]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenure != t || !s.leads(t) {
		s.end(t, errLeadership)
		return
	}
	t.stopTimer()
	s.step(t, M.Expire)
}

// end throws a machine away, with the writes and replies that it still owed.
func (s *Shard[M]) end(t *tenure[M], cause error) {
	if s.tenure != t {
		return
	}
	s.tenure = nil
	t.stopTimer()
	t.queue = nil
	t.cause = cause
	close(t.ended)
}

func (s *Shard[M]) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.tenure != nil {
		s.end(s.tenure, errClosed)
	}
}

func (s *Shard[M]) report(message string, err error) {
	if err.Error() != s.lastFailure {
		s.lastFailure = err.Error()
		s.logger.Error(message, "error", err)
	}
}
