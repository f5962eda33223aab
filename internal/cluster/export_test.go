package cluster

import (
	"context"

	"caudal/internal/partition"
	"caudal/internal/replica"
)

// Stored lists the replicas on this node's disk.
func (c *Cluster) Stored() []replica.ID { return c.host.Stored() }

// Partitions lets a test open replicas behind the metadata's back.
func (c *Cluster) Partitions() *partition.Set { return c.partitions }

// SeizeMetadata is the first step of a recovery.
func (c *Cluster) SeizeMetadata(ctx context.Context) error { return c.seizeMetadata(ctx, nil) }
