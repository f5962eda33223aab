package coordinator

import (
	"context"
	"iter"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Logs are the partitions of a runtime. Their number and order never change, but
// this node's copies come and go.
type Logs interface {
	Count() int
	// Get returns this node's copy, or nil.
	Get(shard int) Log
	// Sync brings the metadata up to date. It precedes each load, so that a
	// machine does not take a topic that is new for one that is gone.
	Sync(ctx context.Context) error
	// Watch signals c when a copy may have begun or ceased to lead.
	Watch(c chan<- struct{})
	Unwatch(c chan<- struct{})
}

// Log is what a shard needs of its partition, to which nothing else may write.
type Log interface {
	Status() partition.Status
	Sync(ctx context.Context) error
	Scan(from record.Offset) iter.Seq2[record.Batch, error]
	// WriteIn appends the batch only in that leader epoch.
	WriteIn(ctx context.Context, epoch record.Epoch, b record.Batch) (record.Offset, error)
	DeleteBefore(ctx context.Context, offset record.Offset) (record.Offset, error)
}

// Internal returns the partitions of an internal topic.
func Internal(c *cluster.Cluster, topic string) Logs {
	return Deferred(c, topic, len(c.Internal(topic).Partitions))
}

// Deferred is Internal for a topic that may be made later, with so many partitions.
func Deferred(c *cluster.Cluster, topic string, count int) Logs { return internalLogs{c, topic, count} }

type internalLogs struct {
	*cluster.Cluster
	topic string
	count int
}

func (l internalLogs) Count() int { return l.count }

func (l internalLogs) Get(shard int) Log {
	if t := l.Internal(l.topic); t != nil {
		if p := l.Partition(t.Partitions[shard]); p != nil {
			return p
		}
	}
	return nil
}
