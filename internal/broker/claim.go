package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/replica"
)

// ErrOutranked ends or refuses a reader because of another's owner level.
var ErrOutranked = errors.New("another reader owns the partition in this consumer group")

const (
	reclaimPause   = 50 * time.Millisecond
	releaseTimeout = time.Second
)

// Claim is one Event Hubs reader's place on a partition, within a consumer group.
//
// Readers without an owner level share a partition. One with a level has it
// alone, until another comes with a level that is as high. The partition's
// leader decides, in memory: after a change of leader the readers state their
// claims again, and the same one wins.
type Claim struct {
	broker *Broker
	topic  *cluster.Topic
	index  int32
	call   claimCall
}

// Claim ends the readers that the new one outranks, or fails with ErrOutranked.
// level may be nil. The caller must Hold the claim.
func (s *Session) Claim(ctx context.Context, ref TopicRef, index int32, group string, level *int64) (*Claim, error) {
	t, err := s.topicWith(access.Consume, ref, index)
	if err != nil {
		return nil, err
	}
	c := &Claim{s.broker, t, index, claimCall{Group: strings.ToLower(group)}}
	if level != nil {
		c.call.Rank = rank{Owner: true, Level: *level}
	}
	reply, err := c.ask(ctx, takeClaim)
	c.call.Rank = reply.Rank
	return c, err
}

// Hold keeps the claim until it is outranked or ctx ends, and returns why. By
// then the partition is free for others, if its leader can be reached.
func (c *Claim) Hold(ctx context.Context) error {
	for {
		_, err := c.ask(ctx, holdClaim)
		if ctx.Err() != nil {
			break
		}
		if !errors.Is(err, replica.ErrNotLeader) {
			return err
		}
		select {
		case <-time.After(reclaimPause):
		case <-ctx.Done():
		}
		// The partition may have moved to other nodes.
		if c.topic = c.broker.cluster.View().TopicByID(c.topic.ID); c.topic == nil {
			return cluster.ErrUnknownTopic
		}
	}
	// The leader would notice by itself, but perhaps only after this client's next claim.
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_, _ = c.ask(releasing, releaseClaim)
	return context.Cause(ctx)
}

func (c *Claim) ask(ctx context.Context, step claimStep) (claimReply, error) {
	c.call.Step = step
	reply, err := c.broker.hubCalls.claim.Call(ctx, c.topic, c.index, c.call)
	if err == nil && reply.Outranked {
		err = fmt.Errorf("%w, with owner level %d", ErrOutranked, reply.Rank.Level)
	}
	return reply, err
}
