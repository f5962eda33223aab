package kafka

import (
	"errors"
	"sync/atomic"
	"time"
)

// One watchdog enforces every time limit, because a socket deadline would cost
// a timer update for each request.

var (
	errSlowLogin    = errors.New("it did not authenticate in time")
	errCrowdedOut   = errors.New("it had not authenticated when the server reached its connection limit")
	errIdle         = errors.New("it was idle")
	errStalledRead  = errors.New("it stalled in the middle of a request")
	errStalledWrite = errors.New("it does not read its replies")
)

// ticksFor is a variable so that tests can turn the clock by hand.
var ticksFor = func(*Server) <-chan time.Time { return time.Tick(time.Second) }

// now counts the watchdog's ticks, and is never zero. It stands still while the
// process is suspended, so clients are not blamed for that.
func (s *Server) now() time.Duration { return time.Duration(s.clock.Load()) }

// A stopwatch holds the server's time at its start, or zero while it is stopped.
type stopwatch struct{ started atomic.Int64 }

func (w *stopwatch) start(now time.Duration) { w.started.Store(int64(now)) }
func (w *stopwatch) stop()                   { w.started.Store(0) }

func (w *stopwatch) running() bool { return w.started.Load() != 0 }

func (w *stopwatch) exceeds(limit, now time.Duration) bool {
	started := time.Duration(w.started.Load())
	return started != 0 && now-started > limit
}

func (s *Server) watch(ticks <-chan time.Time) {
	go func() {
		<-s.ctx.Done()
		s.serving.Wait()
		close(s.drained)
	}()
	for {
		select {
		case <-ticks:
			s.advance(time.Second)
		case <-s.drained:
			return
		}
	}
}

// advance moves the clock, and ends the connections that are then overdue.
func (s *Server) advance(d time.Duration) {
	now := time.Duration(s.clock.Add(int64(d)))
	exhausted := s.budget.Exhausted()
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients.All() {
		if err := c.overdue(now, exhausted && c.leases.Load() > 0); err != nil {
			c.abort(err)
		}
	}
}

func (c *client) overdue(now time.Duration, urgent bool) error {
	readLimit, writeLimit := readTimeout, writeTimeout
	if urgent {
		readLimit, writeLimit = urgentTimeout, urgentTimeout
	}
	switch {
	case c.loggingIn.exceeds(loginTimeout, now):
		return errSlowLogin
	case c.reading.exceeds(readLimit, now):
		return errStalledRead
	case c.writing.exceeds(writeLimit, now):
		return errStalledWrite
	case c.inFlight.Load() == 0 && c.quiet.exceeds(idleTimeout, now):
		return errIdle
	}
	return nil
}
