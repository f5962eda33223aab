package kafka_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node/nodetest"
	"caudal/test/harness"
)

// traffic is a producer and a group's consumer that fail the test at any error,
// and at any event that is lost, repeated or out of order.
type traffic struct {
	acknowledged, committed atomic.Int64
	stopProducing           func()
}

type groupWatch func(error)

func (tell groupWatch) OnGroupManageError(err error) { tell(err) }

func startTraffic(t *testing.T, topic string, partitions int, seeds ...string) *traffic {
	newClient := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(50*time.Millisecond),
			kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }), kgo.RequestRetries(300),
			kgo.Dialer(harness.DialAsIfSilent))...)
		must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	producer := newClient(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(50))
	consumer := newClient(kgo.ConsumeTopics(topic), kgo.ConsumerGroup(topic), kgo.DisableAutoCommit(),
		kgo.FetchMaxWait(200*time.Millisecond), kgo.HeartbeatInterval(200*time.Millisecond),
		kgo.WithHooks(groupWatch(func(err error) { t.Errorf("the consumer of %s lost its place in the group: %v", topic, err) })))

	tr := &traffic{}
	ctx := t.Context()
	producing, stop := context.WithCancel(ctx)
	var writer, reader sync.WaitGroup
	t.Cleanup(func() { writer.Wait(); reader.Wait() })
	tr.stopProducing = func() {
		stop()
		writer.Wait()
		must(t, producer.Flush(ctx))
	}
	writer.Go(func() {
		pace := time.NewTicker(time.Millisecond)
		defer pace.Stop()
		for i := 0; producing.Err() == nil; i++ {
			<-pace.C
			producer.Produce(ctx, &kgo.Record{Partition: int32(i % partitions), Value: []byte(strconv.Itoa(i / partitions))}, func(_ *kgo.Record, err error) {
				if tr.acknowledged.Add(1); err != nil && ctx.Err() == nil {
					t.Errorf("produce: %v", err)
				}
			})
		}
	})
	reader.Go(func() {
		next := make([]int, partitions)
		for {
			fetches := consumer.PollFetches(ctx)
			err := fetches.Err()
			if err == nil {
				err = consumer.CommitUncommittedOffsets(ctx)
			}
			for r := range fetches.RecordsAll() {
				if want := strconv.Itoa(next[r.Partition]); string(r.Value) != want {
					err = fmt.Errorf("partition %d has %s after %d others", r.Partition, r.Value, next[r.Partition])
				}
				next[r.Partition]++
			}
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				t.Errorf("consume: %v", err)
				return
			}
			tr.committed.Add(int64(fetches.NumRecords()))
		}
	})
	return tr
}

func (tr *traffic) await(c *testCluster, events int64) {
	c.t.Helper()
	c.Await(func() error {
		if committed := tr.committed.Load(); committed < events && !c.t.Failed() {
			return fmt.Errorf("%d of %d events are consumed and committed", committed, events)
		}
		return nil
	})
}

func TestRestartsAndACrashFailNoClient(t *testing.T) {
	c := startCluster(t, 4)
	// Each node holds no copy of one partition, and so reads it from its leader.
	layout := [][]int32{{1, 2, 3}, {2, 3, 4}, {3, 4, 1}, {4, 1, 2}}
	c.place("direct", layout)
	c.place("balanced", layout)
	flows := []*traffic{
		startTraffic(t, "direct", len(layout), c.KafkaAddrs()...),
		startTraffic(t, "balanced", len(layout), c.balancer.Addr().String()),
	}
	flowOn := func() {
		for _, tr := range flows {
			tr.await(c, tr.acknowledged.Load()+100)
		}
	}
	cycle := func(n *nodetest.Node, end func()) {
		c.balanceOver(c.others(n)...)
		end()
		flowOn()
		n.Start()
		c.Settle()
		c.balanceOver(c.Nodes...)
	}
	flowOn()
	for _, n := range c.Nodes {
		cycle(n, n.Stop)
	}
	crashed := c.coordinator("balanced")
	cycle(crashed, crashed.Kill)
	for _, tr := range flows {
		tr.stopProducing()
		tr.await(c, tr.acknowledged.Load())
		equal(t, "events consumed", tr.committed.Load(), tr.acknowledged.Load())
	}
}
