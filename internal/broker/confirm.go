package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"caudal/internal/replica"
)

// ErrUnconfirmed stands in for a refusal that this node cannot be sure of, since
// its copy of the metadata may be behind. It comes with replica.ErrNotLeader.
var ErrUnconfirmed = errors.New("this node cannot tell whether its metadata is up to date")

const (
	// confirmPause separates a node's questions to the metadata's leader, however
	// many wrong names and keys its clients send.
	confirmPause = 10 * time.Millisecond
	// confirmTimeout outlasts an election. A caller may have to wait for two rounds.
	confirmTimeout = 2500 * time.Millisecond
)

// A confirmer brings the view up to date, in rounds that all callers share.
type confirmer struct {
	paced func() bool
	sync  func(context.Context) error

	mu   sync.Mutex
	next *confirmation // has callers, and has not begun

	// lastBegan holds one value. Whoever takes it out has the turn to run a round.
	lastBegan chan time.Time
}

func newConfirmer(paced func() bool, sync func(context.Context) error) *confirmer {
	c := &confirmer{paced: paced, sync: sync, lastBegan: make(chan time.Time, 1)}
	c.lastBegan <- time.Time{}
	return c
}

type confirmation struct {
	done chan struct{}
	err  error
}

// confirm returns the outcome of a round that began after the call.
func (c *confirmer) confirm() *confirmation {
	c.mu.Lock()
	round, joined := c.next, c.next != nil
	if !joined {
		round = &confirmation{done: make(chan struct{})}
		c.next = round
	}
	c.mu.Unlock()
	if !joined {
		c.run(round)
	}
	<-round.done
	return round
}

func (c *confirmer) run(round *confirmation) {
	if last := <-c.lastBegan; c.paced() {
		time.Sleep(time.Until(last.Add(confirmPause)))
	}
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout) // the round is not one caller's to cancel
	defer cancel()
	if err := c.sync(ctx); err != nil {
		round.err = fmt.Errorf("%w: %w: %s", ErrUnconfirmed, replica.ErrNotLeader, err.Error())
	}
	close(round.done)
	c.lastBegan <- began
}

// unasked is the confirmation of a request that has needed none so far.
var unasked confirmation

// Begin says that a request has arrived, and that those before it have looked up
// all that they will. Until the next Begin, the session then asks the metadata's
// leader at most once, and not for each unknown name.
func (s *Session) Begin() { s.confirmed.Store(&unasked) }

// confirm makes the view show every change that was made before the request.
func (s *Session) confirm() error {
	round := s.confirmed.Load()
	switch round {
	case nil:
		round = s.broker.confirmer.confirm()
	case &unasked:
		round = s.broker.confirmer.confirm()
		s.confirmed.Store(round)
	}
	return round.err
}

// confirmed believes a lookup's refusal only once the view is known to be up to date,
// and then audits a denial.
func confirmed[T any](confirm func() error, lookup func() (T, error)) (T, error) {
	found, err := lookup()
	if err == nil {
		return found, nil
	}
	if err := confirm(); err != nil {
		return found, err
	}
	found, err = lookup()
	return found, audited(err)
}
