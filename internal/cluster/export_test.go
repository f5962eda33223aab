package cluster

import (
	"caudal/internal/partition"
	"caudal/internal/replica"
)

// Stored lists the replicas on this node's disk.
func (c *Cluster) Stored() []replica.ID { return c.host.Stored() }

// Partitions lets a test open replicas behind the metadata's back.
func (c *Cluster) Partitions() *partition.Set { return c.partitions }
