package cluster

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
)

// retryPause separates attempts to open partitions that failed to open.
const retryPause = 5 * time.Second

// follow brings each applied change to the partitions and then to View. It works
// apart from the proposer, so one that gives up leaves nothing half done.
func (c *Cluster) follow(ctx context.Context) {
	var (
		unopened map[ID]struct{}
		retry    <-chan time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.machine.changed:
		case <-retry:
		}
		view, work := c.machine.take()
		maps.Copy(work.touched, unopened)
		work.err = c.partitions.Ensure(ctx, c.specs(view.surviving(work.touched)))
		if ctx.Err() != nil {
			return
		}
		unopened, retry = nil, nil
		if work.err != nil {
			// The view goes out all the same, with these partitions leaderless:
			// holding it back would also hold back the deletion that frees a full disk.
			c.logger.Error("cannot open partitions; will try again", "error", work.err)
			unopened, retry = work.touched, time.After(retryPause)
		}
		c.view.Store(view)
		c.remove(c.replicas(slices.Values(work.removed)))
		close(work.done)
		c.watchers.notify()
	}
}

// surviving yields those of the topics that have not been deleted since.
func (v *View) surviving(ids map[ID]struct{}) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for id := range ids {
			if t := v.TopicByID(id); t != nil && !yield(t) {
				return
			}
		}
	}
}

// specs describes this node's copies of the topics' partitions.
func (c *Cluster) specs(topics iter.Seq[*Topic]) []partition.Spec {
	var specs []partition.Spec
	for t := range topics {
		config := partition.Config{
			RetentionMs: t.Config.RetentionMs, RetentionBytes: t.Config.RetentionBytes,
			SegmentBytes: t.Config.SegmentBytes, SegmentMs: t.Config.SegmentMs,
			AppendTime: t.Config.AppendTime, Essential: t.Namespace == internalNamespace,
		}
		for _, p := range t.Partitions {
			id, ok := p.On(c.node)
			if !ok {
				continue
			}
			spec := replica.Spec{ID: id, Group: p.Group}
			for _, r := range p.Replicas {
				spec.Founders = append(spec.Founders, r.ID)
			}
			specs = append(specs, partition.Spec{Replica: spec, Config: config})
		}
	}
	return specs
}

// replicas lists this node's copies of the topics' partitions.
func (c *Cluster) replicas(topics iter.Seq[*Topic]) []replica.ID {
	var ids []replica.ID
	for t := range topics {
		for _, p := range t.Partitions {
			if id, ok := p.On(c.node); ok {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (c *Cluster) remove(ids []replica.ID) {
	if len(ids) > 0 {
		c.partitions.Remove(ids)
	}
}

// removeLeftovers finishes the deletions that a crash cut short. A replica whose
// id the metadata never gave out is no leftover: it shows that metadata was
// lost, and deleting by it would destroy events.
func (c *Cluster) removeLeftovers(view *View, stored []replica.ID) error {
	wanted := map[replica.ID]bool{metadataReplica: true}
	for _, id := range c.replicas(view.topics.all()) {
		wanted[id] = true
	}
	var leftovers []replica.ID
	for _, id := range stored {
		if wanted[id] {
			continue
		}
		if uint64(id) >= view.NextReplica {
			return fmt.Errorf("the data folder holds replica %d, which the metadata never created: the metadata is older than the data", id)
		}
		leftovers = append(leftovers, id)
	}
	c.remove(leftovers)
	return nil
}
