package coordinator

import (
	"context"
	"fmt"
	"time"

	"caudal/internal/record"
)

// followLeadership does not leave loading and ending to the next operation: members
// must time out, and callers that wait at a deposed leader must be sent on.
func (s *Shard[M]) followLeadership() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serves() || s.loading {
		return
	}
	if log := s.logs.Get(s.index); log == nil || !log.Status().Leading {
		return
	}
	s.loading = true
	s.tasks.Go(func() {
		// The shard logs a lasting failure.
		_, _ = s.run(s.running, func(M, *Step) {})
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.loading = false; s.tenure == nil {
			s.lookAgain()
		}
	})
}

// load sees to it that there is a machine. It lets go of the lock while it waits.
func (s *Shard[M]) load(ctx context.Context) error {
	log := s.logs.Get(s.index)
	if log == nil {
		return errLeadership
	}
	t := &tenure[M]{log: log, epoch: log.Status().Epoch}
	if !t.leads() {
		return errLeadership
	}
	s.mu.Unlock()
	err := s.logs.Sync(ctx)
	s.mu.Lock()
	switch {
	case s.running.Err() != nil:
		return errClosed
	case s.serves():
		return nil
	case err != nil:
		return fmt.Errorf("catch up with the metadata: %w", err)
	case !t.leads(), s.writing: // a write from the last tenure could still land after the scan
		return errLeadership
	}
	t.machine = s.newMachine()
	if err := t.replay(log.Status().Start); err != nil {
		if !t.leads() { // the next leader may have trimmed the log
			return errLeadership
		}
		s.report("cannot load a coordinator's state", err)
		return err
	}
	t.stepped = time.Now()
	t.machine.Start(t.stepped)
	liveBytes := 0
	for r := range t.machine.Live() {
		liveBytes += r.size()
	}
	t.compactAt = compactionPoint(liveBytes)
	t.life, t.end = context.WithCancelCause(context.Background())
	s.tenure = t
	return nil
}

func (t *tenure[M]) replay(start record.Offset) error {
	for batch, err := range t.log.Scan(start) {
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
