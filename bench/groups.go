package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"caudal/internal/load"
)

const newsTopic = "news"

// addGroups gives the lane's server live groups of one member each. They all read one topic,
// which gets an event a second during the lane's rounds. A round counts only if all have committed them.
func (c *contest) addGroups(ctx context.Context, l *lane, count int64) error {
	if _, err := l.Admin().CreateTopic(ctx, 1, -1, nil, newsTopic); err != nil {
		return err
	}
	producer, err := kgo.NewClient(append(l.server.endpoint(false), kgo.DefaultProduceTopic(newsTopic), kgo.ProducerLinger(0))...)
	if err != nil {
		return err
	}
	living, fail := context.WithCancelCause(ctx)
	var members sync.WaitGroup
	c.onClose(func() error {
		fail(nil)
		members.Wait()
		producer.Close()
		return nil
	})
	var published, committed atomic.Int64
	publish := func(ctx context.Context) error {
		published.Add(1)
		return producer.ProduceSync(ctx, kgo.SliceRecord(load.RandomBytes(100))).FirstErr()
	}
	caughtUp := func(ctx context.Context) error {
		return await(ctx, "every group has committed", func() (bool, error) {
			return committed.Load() >= count*published.Load(), context.Cause(living)
		})
	}
	if err := publish(ctx); err != nil {
		return err
	}
	for i := range count {
		member, err := kgo.NewClient(append(l.server.endpoint(false), kgo.ConsumerGroup(fmt.Sprint("group-", i)), kgo.ConsumeTopics(newsTopic),
			kgo.DisableAutoCommit(), kgo.DisableClientMetrics(), kgo.ConnIdleTimeout(4*time.Minute))...)
		if err != nil {
			return err
		}
		members.Go(func() {
			defer member.Close()
			fail(readAndCommit(living, member, &committed))
		})
	}
	l.run = func(ctx context.Context, limit load.Limit) (result load.Result, _ error) {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() (err error) {
			for left := limit.Time; left > 0 && err == nil; left -= time.Second {
				err = errors.Join(publish(ctx), pause(ctx, min(left, time.Second)))
			}
			return err
		})
		group.Go(func() (err error) {
			result, err = l.Run(ctx, limit)
			return err
		})
		err := group.Wait()
		return result, err
	}
	l.verify = func(ctx context.Context) error { return errors.Join(caughtUp(ctx), l.Verify(ctx)) }
	return caughtUp(ctx)
}

func readAndCommit(ctx context.Context, member *kgo.Client, committed *atomic.Int64) error {
	for {
		fetches := member.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		if err := member.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
		committed.Add(int64(fetches.NumRecords()))
	}
}
