package peer

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// fakeCourier keeps each delivery until the test answers it.
type fakeCourier struct {
	mu       sync.Mutex
	leader   route
	err      error
	onTheWay []delivery
}

type delivery struct {
	to route
	*partition.Append
}

func (c *fakeCourier) route(address) (route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leader, c.err
}

func (c *fakeCourier) deliver(_ address, to route, a *partition.Append) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onTheWay = append(c.onTheWay, delivery{to, a})
}

func (c *fakeCourier) unanswered() []delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.onTheWay)
}

// trial is one producer and one partition. Each batch is one byte, its number.
type trial struct {
	fakeCourier
	producer Producer
	sent     []*tracked
}

type tracked struct {
	partition.Append
	told int
}

func (a *tracked) Done() { a.told++ }

func newTrial() *trial { return &trial{fakeCourier: fakeCourier{leader: route{1, 1}}} }

func (c *trial) send(count int) {
	for range count {
		a := &tracked{Append: partition.Append{Batch: record.Batch{byte(len(c.sent))}}}
		a.Append.Done = a
		c.sent = append(c.sent, a)
		c.producer.append(&c.fakeCourier, address{}, &a.Append)
	}
}

func (c *trial) elect(node int32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leader, c.err = route{node, c.leader.epoch + 1}, err
}

// answer gives the oldest deliveries these outcomes.
func (c *trial) answer(outcomes ...error) {
	for _, err := range outcomes {
		c.mu.Lock()
		d := c.onTheWay[0]
		c.onTheWay = c.onTheWay[1:]
		c.mu.Unlock()
		d.Err = err
		d.Done.Done()
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *trial) wantOnTheWay(t *testing.T, node int32, numbers ...byte) {
	t.Helper()
	pass(2 * longestPause)
	var got []byte
	for _, d := range c.unanswered() {
		if got = append(got, d.Batch[0]); d.to.node != node {
			t.Errorf("batch %d went to node %d, want %d", d.Batch[0], d.to.node, node)
		}
	}
	if !slices.Equal(got, numbers) {
		t.Fatalf("on the way: %v, want %v", got, numbers)
	}
}

func (c *trial) wantOutcomes(t *testing.T, outcomes ...error) {
	t.Helper()
	for i, a := range c.sent {
		if a.told != 1 || !errors.Is(a.Err, outcomes[i]) {
			t.Errorf("batch %d was told %d times, of %v, want once, of %v", i, a.told, a.Err, outcomes[i])
		}
	}
	if c.producer.busy.Load() {
		t.Error("the producer still holds a lane")
	}
}

func TestRefusedAppendsFollowTheLeaderInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrial()
		c.send(3)
		c.elect(2, nil)
		c.send(1)
		c.wantOnTheWay(t, 1, 0, 1, 2)
		c.answer(nil, replica.ErrNotLeader)
		c.send(1)
		c.wantOnTheWay(t, 1, 2)
		c.answer(replica.ErrNotLeader)
		c.wantOnTheWay(t, 2, 1, 2, 3, 4)
		c.answer(nil, nil, nil, nil)
		c.wantOutcomes(t, nil, nil, nil, nil, nil)
	})
}

func TestAnUnknownOutcomeIsNotSentAgainNorOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrial()
		c.send(2)
		c.elect(2, nil)
		c.send(1)
		c.answer(replica.ErrLeadershipLost, replica.ErrNotLeader)
		c.wantOnTheWay(t, 2)
		c.wantOutcomes(t, replica.ErrLeadershipLost, errEarlierFailed, errEarlierFailed)
		c.send(1)
		c.wantOnTheWay(t, 2, 3)
	})
}

// A leader that gives up on a handover takes appends again in the same epoch.
func TestAnOvertakenAppendIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrial()
		c.send(2)
		c.answer(replica.ErrNotLeader, nil)
		c.wantOnTheWay(t, 1)
		c.wantOutcomes(t, replica.ErrNotLeader, nil)
	})
}

func TestAnAppendWaitsForALeaderButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrial()
		c.elect(0, replica.ErrNoLeader)
		c.send(1)
		pass(patience - time.Second)
		c.elect(2, nil)
		c.wantOnTheWay(t, 2, 0)
		c.answer(nil)

		c.elect(0, replica.ErrNoLeader)
		c.send(1)
		pass(patience + time.Second)
		c.elect(0, cluster.ErrUnknownTopic)
		c.send(1)
		pass(longestPause)
		c.wantOutcomes(t, nil, replica.ErrNoLeader, cluster.ErrUnknownTopic)
	})
}

// A leader takes only what was sent for its epoch, and may lose any answer.
func TestTheLogHoldsEachAppendAtMostOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c := newTrial()
			var log []byte
			arrive := func(fate string) {
				d, err := c.unanswered()[0], error(nil)
				switch {
				case d.to != c.leader || fate == "refused":
					err = replica.ErrNotLeader
				case fate == "unknown":
					err = replica.ErrLeadershipLost
					fallthrough
				default:
					log = append(log, d.Batch[0])
				}
				c.answer(err)
			}
			events := rapid.SampledFrom([]string{"send", "send", "taken", "taken", "refused", "unknown", "elect", "vacate", "pause"})
			for _, event := range rapid.SliceOfN(events, 1, 200).Draw(t, "events") {
				switch {
				case event == "send":
					c.send(1)
				case event == "elect":
					c.elect(c.leader.node%3+1, nil)
				case event == "vacate":
					c.elect(0, replica.ErrNoLeader)
				case event == "pause":
					pass(longestPause)
				case len(c.unanswered()) > 0:
					arrive(event)
				}
			}
			for c.producer.busy.Load() {
				for pass(time.Second); len(c.unanswered()) > 0; {
					arrive("taken")
				}
			}
			if !slices.IsSorted(log) || len(slices.Compact(slices.Clone(log))) != len(log) {
				t.Fatalf("the log is %v", log)
			}
			for i, a := range c.sent {
				stored := slices.Contains(log, byte(i))
				if a.told != 1 || stored == wasRefused(a.Err) {
					t.Fatalf("batch %d was told %d times, of %v, and the log is %v", i, a.told, a.Err, log)
				}
			}
		})
	})
}
