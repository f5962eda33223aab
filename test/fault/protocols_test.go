package fault

import (
	"context"
	"maps"
	"sync/atomic"
	"time"
)

// product is what the clients need of a cluster to use the whole of it.
type product struct {
	amqpAddresses, httpAddresses []string
	rootKey, operatorKey         string
	// lake is where the nodes capture to.
	lake string
}

// requestTime is how long a client that can go to any node waits for one.
const requestTime = time.Second

// A sender writes one event, and returns its offset or unknownOffset.
type sender func(context.Context, eventID) (int64, error)

// An entrance connects a sender to a node, until ctx ends.
type entrance func(ctx context.Context, node int) (sender, error)

// sendOnce repeats no event, since these protocols cannot tell a repeat. After an error, it goes on at the next node.
func (c *traffic) sendOnce(ctx context.Context, producer int) {
	kind, number := producers[producer], 0
	enter := map[string]entrance{overAMQP: c.amqpSender, overHTTP: c.hubSender, overBridge: c.bridgeSender}[kind.protocol]
	visit := func(node int) error {
		line, hangUp := context.WithCancel(ctx)
		defer hangUp()
		watchdog := time.AfterFunc(requestTime, hangUp)
		send, err := enter(line, node)
		for watchdog.Stop(); err == nil && rest(line, paced(kind.gap)); watchdog.Stop() {
			id := eventID{producer, number}
			number++
			c.locked(func() { c.sent[producer], c.unanswered[id] = number, true })
			watchdog.Reset(requestTime)
			var offset int64
			if offset, err = send(line, id); err == nil {
				c.locked(func() { delete(c.unanswered, id) })
				c.promise(activity{producing, producer}, sighting{id, id.partition(), offset})
			}
		}
		return err
	}
	for turn := producer; rest(ctx, thinkTime); turn++ {
		c.succeeded(ctx, kind.protocol, visit(turn%len(c.addresses)))
	}
}

// wander reads at one node after another. It leaves a silent one only during
// a fault, so that afterwards a reader which the server has forgotten stalls.
func (c *traffic) wander(kind string, read func(ctx context.Context, node int) error) func(context.Context) {
	return func(ctx context.Context) {
		// A new reader on a busy machine may need longer to reach its last partition, so each visit that is left adds patience.
		var left atomic.Int64
		for turn := 0; rest(ctx, thinkTime); turn++ {
			visit, leave := context.WithCancel(ctx)
			go func() {
				for before := c.nextOffsets(kind); rest(visit, requestTime*time.Duration(1+left.Load())); {
					now := c.nextOffsets(kind)
					maps.DeleteFunc(before, func(p int32, offset int64) bool { return now[p] > offset })
					if len(before) == 0 {
						left.Store(0)
					} else if c.troubled.Load() {
						left.Add(1)
						leave()
					}
					before = now
				}
			}()
			c.succeeded(visit, kind, read(visit, turn%len(c.addresses)))
			leave()
		}
	}
}

func (r *recorder) nextOffsets(kind string) map[int32]int64 {
	next := map[int32]int64{}
	r.locked(func() {
		for p := range partitions {
			next[int32(p)] = r.reached[activity{kind, p}]
		}
	})
	return next
}
