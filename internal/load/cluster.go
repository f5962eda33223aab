package load

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	// retryPause is the Java client's default. franz-go's own would hide the server's part of a pause.
	retryPause = 100 * time.Millisecond
	writePause = 10 * time.Millisecond
	// A writer stops after this many acknowledgements since the failure.
	writesAfter = 3
)

func (g *Generator) partitions(ctx context.Context) ([]kadm.PartitionDetail, error) {
	topics, err := g.admin.ListTopics(ctx, g.Topic)
	if err == nil {
		err = topics.Error()
	}
	return topics[g.Topic].Partitions.Sorted(), err
}

// Epochs sums the partitions' leader epochs, so it rises with each election.
func (g *Generator) Epochs(ctx context.Context) (sum int64, _ error) {
	partitions, err := g.partitions(ctx)
	for _, p := range partitions {
		sum += int64(p.LeaderEpoch)
	}
	return sum, err
}

// InSync reports whether every replica of the topic is in sync.
func (g *Generator) InSync(ctx context.Context) (bool, error) {
	partitions, err := g.partitions(ctx)
	return !slices.ContainsFunc(partitions, func(p kadm.PartitionDetail) bool { return len(p.ISR) < len(p.Replicas) }), err
}

// AwaitInSync returns once they are.
func (g *Generator) AwaitInSync(ctx context.Context) error {
	return g.poll(ctx, func(ctx context.Context) error {
		inSync, err := g.InSync(ctx)
		if !inSync {
			return fmt.Errorf("topic %s has replicas that are not in sync", g.Topic)
		}
		return err
	})
}

// LongestGap writes to every partition, calls fail, and returns the longest time
// that any partition then went without an acknowledgement.
func (g *Generator) LongestGap(ctx context.Context, fail func() error) (time.Duration, error) {
	client, err := g.connect(kgo.DefaultProduceTopic(g.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }))
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, g.Patience)
	defer cancel()
	// An idempotent write that is in flight ends only with its client.
	defer context.AfterFunc(ctx, client.Close)()
	group, ctx := errgroup.WithContext(ctx)
	var failed atomic.Bool
	var begun atomic.Int32
	gaps := make([]time.Duration, g.workload.Partitions)
	for partition := range g.workload.Partitions {
		group.Go(func() error {
			var last time.Time
			for left := writesAfter; left > 0; time.Sleep(writePause) {
				if failed.Load() {
					left--
				}
				if err := client.ProduceSync(ctx, &kgo.Record{Partition: partition, Value: RandomBytes(g.workload.ValueBytes)}).FirstErr(); err != nil {
					return fmt.Errorf("produce to partition %d: %w", partition, err)
				}
				if last.IsZero() {
					begun.Add(1)
				} else {
					gaps[partition] = max(gaps[partition], time.Since(last))
				}
				last = time.Now()
			}
			return nil
		})
	}
	group.Go(func() error {
		for begun.Load() < g.workload.Partitions && ctx.Err() == nil {
			time.Sleep(writePause)
		}
		defer failed.Store(true)
		return fail()
	})
	err = group.Wait()
	return slices.Max(gaps), err
}
