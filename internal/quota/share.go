package quota

import (
	"sync"
	"time"
)

const (
	// refillTime is how soon a node asks to have its savings back.
	refillTime = 500 * time.Millisecond
	// leastWait is not worth a timer. The debt stays on the account.
	leastWait = 2 * time.Millisecond
	// reservedPart of a share is kept for the clients that are refused while others queue.
	reservedPart = 0.5
	// readTime is how much of the rate one read may take.
	readTime = 250 * time.Millisecond
	// guessedEventBytes serves until events have been seen. It errs towards a small read.
	guessedEventBytes = 64
)

// Share is one node's account of a namespace's rate in one direction. Traffic is
// charged once its size is known, so the account can go into debt. Some clients then
// queue until their Turn is paid for, and others are refused.
//
// It saves up Burst of the whole rate, so a node that was idle can serve while the
// others learn of its demand. The zero value has no limit, and is safe for concurrent use.
type Share struct {
	mu          sync.Mutex
	whole, part Amount // per second: the namespace's, and this node's
	// These only rise, so a Turn keeps its meaning when the rates change.
	spent, earned Amount
	at            time.Time

	reported   Amount // spent, at the last Report
	queue      Amount // the last turn that a client has to wait for
	reserved   Amount // what refusable clients owe for passing the queue
	eventBytes float64
}

// Turn is a client's place in the queue of one Share, which guards it.
type Turn struct {
	after Amount
	taken bool
}

// SetWhole sets the namespace's rate, of which zero is no limit.
func (s *Share) SetWhole(now time.Time, whole Amount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if whole == s.whole {
		return
	}
	s.advance(now)
	if s.whole == (Amount{}) {
		s.whole, s.part, s.reserved = whole, whole, Amount{}
		s.earned = s.full()
		return
	}
	s.whole, s.part = whole, s.part.Times(whole.Bytes/s.whole.Bytes)
}

// SetPart sets this node's part of the rate.
func (s *Share) SetPart(now time.Time, part Amount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	s.part = part
}

func (s *Share) full() Amount { return s.spent.plus(s.whole.Times(Burst.Seconds())) }

func (s *Share) advance(now time.Time) {
	if now.After(s.at) {
		gain := s.part.Times(now.Sub(s.at).Seconds())
		s.earned, s.at = s.earned.plus(gain), now
		s.reserved = s.reserved.minus(gain.Times(reservedPart)).atLeast(Amount{})
	}
	s.earned = s.earned.atMost(s.full())
}

// timeFor is the least time in which a debt is paid: it assumes the whole rate, since
// the node's part may grow to that at any moment.
func (s *Share) timeFor(debt Amount) time.Duration {
	if s.whole == (Amount{}) {
		return 0
	}
	wait := time.Duration(debt.secondsAt(s.whole) * float64(time.Second))
	if wait < leastWait {
		return 0
	}
	return wait
}

func (s *Share) hasQueue() bool { return s.timeFor(s.queue.minus(s.earned)) > 0 }

// Charge counts traffic. A client that queues has a turn, and a refusable one has nil.
func (s *Share) Charge(now time.Time, a Amount, turn *Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	s.spent = s.spent.plus(a)
	if turn != nil {
		*turn, s.queue = Turn{s.spent, true}, s.spent
	} else if s.hasQueue() {
		s.reserved = s.reserved.plus(a)
	}
	if a.Events > 0 {
		s.eventBytes = a.Bytes / a.Events
	}
}

// Wait is the least time until a turn is paid for. A newcomer goes to the end of the queue.
func (s *Share) Wait(now time.Time, turn *Turn) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	if !turn.taken {
		*turn = Turn{s.spent, true}
	}
	return s.timeFor(turn.after.minus(s.earned))
}

// Refusal is how long a refusable client should stay away, or 0 if it may go on.
// A queue keeps the account in debt for good, so beside one only the reserve counts.
func (s *Share) Refusal(now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	wait := s.timeFor(s.spent.minus(s.earned))
	if s.hasQueue() {
		return min(wait, s.timeFor(s.reserved.Times(1/reservedPart)))
	}
	return wait
}

// ReadBytes is the most that one read should take, so that its pause is short. 0 is no limit.
func (s *Share) ReadBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	eventBytes := s.eventBytes
	if eventBytes == 0 {
		eventBytes = guessedEventBytes
	}
	const most = 1 << 30
	return int(min(min(s.whole.Bytes, s.whole.Events*eventBytes)*readTime.Seconds(), most))
}

// Report gives the rate that this node could use, and its traffic since the last call.
func (s *Share) Report(now time.Time) (demand, used Amount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	used, s.reported = s.spent.minus(s.reported), s.spent
	return s.full().minus(s.earned).Times(1 / refillTime.Seconds()), used
}
