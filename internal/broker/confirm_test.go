package broker

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/replica"
)

// countedSession is on a node with peers, whose metadata leader takes a millisecond to answer.
func countedSession(outcome error) (_ *Session, asked *int) {
	asked = new(int)
	return &Session{broker: &Broker{confirmer: newConfirmer(func() bool { return true }, func(context.Context) error {
		*asked++
		time.Sleep(time.Millisecond)
		return outcome
	})}}, asked
}

func TestRefusalsShareFewQuestionsThatComeAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, asked := countedSession(nil)
		var clients sync.WaitGroup
		for range 1000 {
			time.Sleep(time.Millisecond / 2)
			clients.Go(func() {
				began := time.Now()
				if err := s.confirm(); err != nil || time.Since(began) < time.Millisecond {
					t.Errorf("after %s: %v", time.Since(began), err)
				}
			})
		}
		clients.Wait()
		if most := int(time.Second/2/confirmPause) + 1; *asked > most {
			t.Errorf("%d questions in half a second, want at most %d", *asked, most)
		}
	})
}

func TestARequestAsksOnceHoweverManyNamesItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, asked := countedSession(replica.ErrNoLeader)
		for range 2 {
			s.Begin()
			for range 100 {
				if err := s.confirm(); !errors.Is(err, ErrUnconfirmed) {
					t.Fatal(err)
				}
			}
		}
		if *asked != 2 {
			t.Errorf("two requests asked %d times", *asked)
		}
	})
}
