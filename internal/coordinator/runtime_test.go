package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/coordinator"
)

// A call is an operation that has run, and whose answer may be still to come.
type call struct {
	value string
	err   error
	done  chan struct{}
}

func (c client) call(operation func(*table, *coordinator.Step, coordinator.Reply[string])) *call {
	made := &call{done: make(chan struct{})}
	go func() {
		defer close(made.done)
		made.value, made.err = coordinator.Await(c.ctx, c.Shards()[0], operation)
	}()
	synctest.Wait()
	return made
}

// set also wakes the waiter, if there is one.
func (c client) set(key, value string) *call {
	return c.call(func(m *table, s *coordinator.Step, reply coordinator.Reply[string]) {
		m.set(s, key, value)
		reply.Send(s, "ok", nil)
		if m.waiter != nil {
			m.waiter.Send(s, value, nil)
			m.waiter = nil
		}
	})
}

func (c client) get(key string) *call {
	return c.call(func(m *table, s *coordinator.Step, reply coordinator.Reply[string]) {
		reply.Send(s, m.values[key], nil)
	})
}

func (c client) wait(deadline time.Time) *call {
	return c.call(func(m *table, _ *coordinator.Step, reply coordinator.Reply[string]) {
		m.waiter, m.deadline = reply, deadline
	})
}

const (
	waiting     = "(waiting)"
	unavailable = "(unavailable)"
)

func (c *call) outcome() string {
	synctest.Wait()
	select {
	case <-c.done:
	default:
		return waiting
	}
	if errors.Is(c.err, coordinator.ErrUnavailable) {
		return unavailable
	}
	return c.value
}

func expect(t *testing.T, want string, calls ...*call) {
	t.Helper()
	for i, c := range calls {
		if got := c.outcome(); got != want {
			t.Errorf("call %d: got %q, want %q", i, got, want)
		}
	}
}

func TestNoReplyLeavesBeforeItsRecordsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		disk := log.hold()
		c := start(t, log)
		expect(t, "", c.get("a"))

		woken, write, read := c.wait(time.Time{}), c.set("a", "1"), c.get("a")
		expect(t, waiting, woken, write, read)
		disk <- nil
		expect(t, "ok", write)
		expect(t, "1", woken, read)
	})
}

func TestOperationsDuringOneWriteShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		disk := log.hold()
		c := start(t, log)
		first := c.set("first", "1")
		var rest []*call
		for i := range 100 {
			rest = append(rest, c.set(fmt.Sprint(i), "1"))
		}
		disk <- nil
		expect(t, "ok", first)
		expect(t, waiting, rest...)
		disk <- nil
		expect(t, "ok", rest...)
	})
}

func TestAnOperationIsOneBatchHoweverLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		disk := log.hold()
		start(t, log).call(func(m *table, s *coordinator.Step, _ coordinator.Reply[string]) {
			for i := range 5 {
				m.set(s, fmt.Sprint(i), strings.Repeat("x", 1<<20))
			}
		})
		disk <- nil
		disk <- errors.New("stop before the compaction")
		if batches := log.clone().batches; len(batches) != 1 || batches[0].Count() != 5 {
			t.Errorf("five records went out as %d batches", len(batches))
		}
	})
}

func TestAFailedWriteThrowsAwayAllThatFollowedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		disk := log.hold()
		c := start(t, log)
		c.set("a", "kept")
		disk <- nil

		calls := []*call{c.set("a", "lost"), c.set("b", "lost"), c.get("a"), c.wait(time.Time{})}
		cause := errors.New("disk full")
		disk <- cause
		expect(t, unavailable, calls...)
		if err := calls[0].err; errors.Is(err, cause) || !strings.Contains(err.Error(), "disk full") {
			t.Errorf("%q must name its cause without wrapping it", err)
		}
		expect(t, "kept", c.get("a"))
		expect(t, "", c.get("b"))
	})
}

func TestStateIsTiedToTheLeaderEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		c := start(t, log)
		expect(t, "ok", c.set("a", "mine"))
		waiter := c.wait(time.Time{})

		other := log.clone()
		expect(t, "ok", start(t, other).set("a", "theirs"))
		log.status, log.batches = other.status, other.batches
		log.lead(true, 3)
		expect(t, "theirs", c.get("a"))
		expect(t, unavailable, waiter)

		log.lead(false, 4)
		expect(t, unavailable, c.get("a"))
	})
}

func TestADeadlineRunsAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, newLog())
		began := time.Now()
		waiter := c.wait(began.Add(time.Minute))
		<-waiter.done
		if waited := time.Since(began); waited != time.Minute {
			t.Errorf("the deadline came after %s", waited)
		}
		expect(t, "expired", waiter)
		expect(t, "yes", c.get("expired"))
	})
}

func TestADamagedLogIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		expect(t, "ok", start(t, log).set("a", "poison"))
		read := start(t, log.clone()).get("b")
		expect(t, unavailable, read)
		if !strings.Contains(read.err.Error(), "offset 0: "+errPoison.Error()) {
			t.Errorf("%q does not place the damage", read.err)
		}
	})
}

func TestWaitingEndsWithTheContextOrTheRuntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, newLog())
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, closed := client{c.Runtime, ctx}.wait(time.Time{}), c.wait(time.Time{})
		cancel()
		expect(t, unavailable, cancelled)
		expect(t, waiting, closed)
		c.Close()
		expect(t, unavailable, closed, c.get("a"))
	})
}

// The values are from Python's zlib.crc32. Stored state would be lost if they changed.
func TestANameKeepsItsShard(t *testing.T) {
	for name, want := range map[string]int32{"billing": 31, "": 17} {
		if got := coordinator.Home("default", name, 32); got != want {
			t.Errorf("%q is on shard %d, want %d", name, got, want)
		}
	}
}
