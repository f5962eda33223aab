package fault

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// thinkTime leaves the processors to the servers.
	thinkTime = 20 * time.Millisecond
	// The group rebalances, and so starts again from its committed offsets, after this many polls by a member.
	pollsPerGeneration = 50
	ledgerGroups       = 8
)

func rack(node int) string { return fmt.Sprint("rack-", node) }

// By default, franz-go stays with a follower that has died for half an hour.
func inRack(node int) []kgo.Opt {
	return []kgo.Opt{kgo.Rack(rack(node)), kgo.RecheckPreferredReplicaInterval(time.Second)}
}

// produce sends until ctx ends. What is then in flight goes on being retried.
func (c *traffic) produce(ctx context.Context, client *kgo.Client, producer int) {
	kind := producers[producer]
	window := make(chan struct{}, kind.inFlight)
	for number := 0; c.unpaced || number%kind.burst > 0 || rest(ctx, paced(kind.gap)); number++ {
		select {
		case window <- struct{}{}:
		case <-ctx.Done():
			return
		}
		id := eventID{producer, number}
		c.locked(func() { c.sent[producer]++ })
		client.Produce(context.Background(), id.record(), func(r *kgo.Record, err error) {
			if err != nil {
				c.fail(fmt.Errorf("produce %+v: %w", id, err))
			} else {
				c.promise(activity{producing, producer}, sighting{id, r.Partition, r.Offset})
			}
			<-window
		})
	}
}

// poll records the next events as promises, since what a reader has seen must last as well.
func (c *traffic) poll(ctx context.Context, client *kgo.Client, kind string) {
	for _, r := range c.fetch(ctx, client, kind) {
		c.promise(activity{kind, int(r.Partition)}, sight(r))
	}
}

func (c *traffic) fetch(ctx context.Context, client *kgo.Client, kind string) []*kgo.Record {
	fetches := client.PollFetches(ctx)
	fetches.EachError(func(_ string, _ int32, err error) {
		if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
			c.fail(err)
		}
		c.succeeded(ctx, kind, err)
	})
	return fetches.Records()
}

// succeeded records an error, unless it comes of ending the traffic.
func (c *traffic) succeeded(ctx context.Context, kind string, err error) bool {
	if err != nil && ctx.Err() == nil {
		c.complain(kind, err)
	}
	return err == nil
}

// follower reads without a group, from the copies in its rack.
func (c *traffic) follower() func(context.Context) {
	client := c.connect(append(inRack(0), kgo.ConsumeTopics(topic))...)
	return func(ctx context.Context) {
		for rest(ctx, paced(thinkTime)) {
			c.poll(ctx, client, following)
		}
	}
}

// commitRequests counts what a client sends, which shows its retries.
type commitRequests struct{ atomic.Int64 }

func (n *commitRequests) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.OffsetCommit.Int16() {
		n.Add(1)
	}
}

func (c *traffic) commit(requests *commitRequests, positions []position, send func() error) error {
	acknowledged := c.offer(positions...)
	requests.Store(0)
	err := send()
	if err == nil {
		acknowledged(requests.Load() > 1)
	}
	return err
}

// member is one of the group, and commits after every poll.
func (c *traffic) member() func(context.Context) {
	requests := new(commitRequests)
	client := c.connect(
		kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(200*time.Millisecond),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.WithHooks(requests),
	)
	return func(ctx context.Context) {
		defer client.AllowRebalance()
		for polls := 1; rest(ctx, paced(thinkTime)); polls++ {
			// Without new events, a commit that has failed is still due.
			soon, cancel := context.WithTimeout(ctx, time.Second)
			c.poll(soon, client, consuming)
			cancel()
			var positions []position
			for partition, next := range client.UncommittedOffsets()[topic] {
				positions = append(positions, position{mark{group, partition}, next.Offset})
			}
			c.succeeded(ctx, consuming, c.commit(requests, positions, func() error { return client.CommitUncommittedOffsets(ctx) }))
			if client.AllowRebalance(); polls%pollsPerGeneration == 0 {
				client.ForceRebalance()
			}
		}
	}
}

// ledger commits for groups in turn, which spreads it over the coordinators. It
// reads each offset before replacing it, or the next commit would hide a lost one.
func (c *traffic) ledger() func(context.Context) {
	requests := new(commitRequests)
	admin := kadm.NewClient(c.connect(kgo.WithHooks(requests)))
	return func(ctx context.Context) {
		for turn := int64(0); rest(ctx, paced(thinkTime)); turn++ {
			name := fmt.Sprint("ledger-", turn%ledgerGroups)
			if !c.succeeded(ctx, observing, c.readCommitted(ctx, admin, name)) {
				continue
			}
			err := c.commit(requests, []position{{mark{group: name}, turn}}, func() error {
				return admin.CommitAllOffsets(ctx, name, firstPartitionAt(topic, turn))
			})
			if c.succeeded(ctx, committing, err) {
				c.did(activity{kind: committing})
			}
		}
	}
}

// observer asks for the group's lag.
func (c *traffic) observer() func(context.Context) {
	admin := kadm.NewClient(c.connect())
	return func(ctx context.Context) {
		for rest(ctx, paced(2*thinkTime)) {
			if c.succeeded(ctx, observing, errors.Join(c.readEnds(ctx, admin), c.readCommitted(ctx, admin, group))) {
				c.did(activity{kind: observing})
			}
		}
	}
}

func (c *traffic) readCommitted(ctx context.Context, admin *kadm.Client, group string) error {
	answered := c.ask()
	offsets, err := admin.FetchOffsets(ctx, group)
	if err = errors.Join(err, offsets.Error()); err != nil {
		return fmt.Errorf("fetch offsets: %w", err)
	}
	for p := range int32(partitions) {
		offset, found := offsets.Lookup(topic, p)
		if !found {
			offset.At = -1
		}
		answered(position{mark{group, p}, offset.At})
	}
	return nil
}

func (c *traffic) readEnds(ctx context.Context, admin *kadm.Client) error {
	answered := c.ask()
	ends, err := admin.ListEndOffsets(ctx, topic)
	for p, end := range ends[topic] {
		if end.Err == nil {
			answered(position{mark{partition: p}, end.Offset})
		}
	}
	if err = errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("list offsets: %w", err)
	}
	return nil
}
