package coordinator

import (
	"context"
	"errors"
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
	logs       Logs
	index      int
	newMachine func() M
	logger     *slog.Logger
	running    context.Context // ends when the runtime closes
	tasks      *sync.WaitGroup
	lookAgain  func() // has followLeadership called after a pause

	mu          sync.Mutex
	tenure      *tenure[M] // nil until loaded
	writing     bool       // a writer is running, perhaps for a tenure that has ended
	loading     bool       // followLeadership has started a load
	lastFailure string     // so that a lasting failure is logged once, not at each retry
}

// tenure is the life of one machine, from its loading until it is thrown away.
type tenure[M Machine] struct {
	machine M
	log     Log
	epoch   record.Epoch
	queue   []*write // yielded and not yet committed, oldest first

	logBytes  int // of the keys and values since the last compaction began
	compactAt int

	timer    *time.Timer
	deadline time.Time // what timer is set for
	stepped  time.Time // when the last step began

	life context.Context // its cause says why the machine was thrown away
	end  context.CancelCauseFunc
}

// run takes one step, loading the machine if need be. After an error, it has not.
func (s *Shard[M]) run(ctx context.Context, operation func(M, *Step)) (*tenure[M], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.serves() {
		if err := s.load(ctx); err != nil {
			return nil, err
		}
	}
	t := s.tenure
	s.step(t, operation)
	return t, nil
}

// Peek shows the machine, if it is loaded, to a function that changes nothing. What
// that sees may be outdated or not yet committed.
func (s *Shard[M]) Peek(look func(M)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serves() {
		look(s.tenure.machine)
	}
}

// serves first throws away a machine whose epoch is over.
func (s *Shard[M]) serves() bool {
	if s.tenure != nil && !s.tenure.leads() {
		s.end(s.tenure, errLeadership)
	}
	return s.tenure != nil
}

func (t *tenure[M]) leads() bool {
	status := t.log.Status()
	return status.Leading && status.Epoch == t.epoch
}

// proveLeadership fails if any other leader had committed before the call.
func (t *tenure[M]) proveLeadership(ctx context.Context) error {
	if err := t.log.Sync(ctx); err != nil {
		return err
	}
	if !t.leads() {
		return errLeadership
	}
	return nil
}

func (s *Shard[M]) step(t *tenure[M], operation func(M, *Step)) {
	step := Step{Now: time.Now()}
	if wasSetBack(t.stepped, step.Now) {
		if timer, ok := any(t.machine).(WallTimer); ok {
			timer.SetBack(step.Now)
		}
	}
	t.stepped = step.Now
	operation(t.machine, &step)
	for _, effect := range step.Effects {
		step.Replies = append(step.Replies, func() { s.tasks.Go(func() { s.perform(t, effect) }) })
	}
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

// wasSetBack compares the wall clock with the monotonic one.
func wasSetBack(before, now time.Time) bool {
	return now.Sub(before)-now.Round(0).Sub(before.Round(0)) > time.Second
}

func (s *Shard[M]) perform(t *tenure[M], effect Effect) {
	effect.Do(t.life, t.epoch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serves() && s.tenure == t {
		s.step(t, func(_ M, step *Step) { effect.Then(step) })
	}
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
	if s.tenure != t || !t.leads() {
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
	t.end(cause)
	s.lookAgain()
}

func (s *Shard[M]) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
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
