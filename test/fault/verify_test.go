package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// drain stops the producers, and waits until all that they sent is acknowledged, read, and committed by the group.
func (c *traffic) drain() error {
	c.stopSending()
	// A teller goes on until it has ended a transaction.
	defer time.AfterFunc(patience, func() { c.fail(errors.New("the clients cannot finish")) }).Stop()
	c.sending.Wait()
	// Some acknowledgements have no offset.
	admin := kadm.NewClient(c.connect())
	if err := await(c.ctx, progressPoll, func() error { return c.readEnds(c.ctx, admin) }); err != nil {
		return err
	}
	return c.awaitState(c.ctx, func() error {
		for i, sent := range c.sent {
			if left := sent - c.steps[activity{producing, i}]; left > 0 && producers[i].protocol == overKafka {
				return fmt.Errorf("producer %d waits for %d acknowledgements", i, left)
			}
		}
		committed := map[int32]int64{}
		for p := range int32(partitions) {
			committed[p] = c.floors[mark{group, p}]
		}
		err := cmp.Or(c.checkReaders(c.strides), checkReached("the group's offset", committed, c.ends()), context.Cause(c.ctx))
		c.sealed = err == nil
		return err
	})
}

// verify drains and ends the traffic, reads the topic, and checks the history
// against that and against what the readers were shown.
func (c *traffic) verify() error {
	undrained := c.drain()
	var offsets []sighting
	if c.transactional && undrained == nil {
		offsets, undrained = c.settleTransactions()
	}
	if c.end(); c.whole != nil && undrained == nil {
		undrained = c.awaitMirror()
	}
	if c.transactional && undrained == nil {
		if err := c.verifyTransactions(offsets); err != nil {
			return err
		}
	}
	stored := c.readOrders()
	if err := errors.Join(undrained, c.checkCopy("the topic", stored), c.checkMarks()); err != nil {
		return err
	}
	c.t.Logf("%d events, %d commits, %d readings of offsets", len(stored), len(c.commits), len(c.readings))
	err := errors.Join(c.checkCopy(following, c.shown[following]), c.checkCopy(consuming, withoutRepeats(c.shown[consuming])))
	if c.whole != nil {
		err = errors.Join(err, c.checkCopy(receiving, c.shown[receiving]), c.checkCopy(polling, withoutRepeats(c.shown[polling])), c.verifyServices())
	}
	return err
}

func (c *traffic) readOrders(options ...kgo.Opt) (stored []sighting) {
	readTopic(patient(c.t), c.t, c.connectAfterwards(options...), topic, func(r *kgo.Record) { stored = append(stored, sight(r)) })
	return stored
}

// withoutRepeats is for a reader that may be given an event again, but must skip none.
func withoutRepeats(shown []sighting) []sighting {
	return slices.Compact(slices.SortedFunc(slices.Values(shown), func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	}))
}

func (c *traffic) checkCopy(holder string, events []sighting) (err error) {
	if c.locked(func() { err = c.check(events) }); err != nil {
		return fmt.Errorf("%s: %w", holder, err)
	}
	return nil
}
