package cluster

import (
	"fmt"
	"strings"
	"time"
)

// SKU is one of Azure's tiers, whose limits a namespace can take on. The empty one has none.
type SKU string

// The tiers.
const (
	Standard  SKU = "Standard"
	Premium   SKU = "Premium"
	Dedicated SKU = "Dedicated"
)

// ParseSKU ignores letter case.
func ParseSKU(name string) (SKU, error) {
	for _, sku := range []SKU{"", Standard, Premium, Dedicated} {
		if strings.EqualFold(strings.TrimSpace(name), string(sku)) {
			return sku, nil
		}
	}
	return "", SKU(name).check()
}

func (s SKU) check() error {
	if s != "" && s != Standard && s != Premium && s != Dedicated {
		return fmt.Errorf("%w: the SKUs are %s, %s and %s, not %.40q", ErrInvalid, Standard, Premium, Dedicated, string(s))
	}
	return nil
}

// Limits are what an SKU allows a namespace. 0 is no limit.
//
// Those that commands are checked against are part of the format: a replay must refuse the same.
type Limits struct {
	Units int // the most that Capacity and Maximum can be

	Topics             int
	PartitionsPerTopic int
	Partitions         int
	FixedPartitions    bool // a topic cannot gain any
	ConsumerGroups     int  // on one topic, with the default one
	ConsumerGroupName  int
	Rules              int // on the namespace, and on each topic
	Retention          time.Duration
	EventBytes         int
	StorageBytes       int64
	SharedReaders      int // without an owner level, on one partition in one consumer group

	Connections int
	KafkaGroups int

	SchemaGroups   int
	SchemaVersions int   // of one schema
	SchemaBytes    int64 // of all schemas together

	MinCaptureInterval, MaxCaptureInterval time.Duration
	MinCaptureBytes, MaxCaptureBytes       int64
}

// Limits returns those of the namespace's SKU at its present units. A nil namespace has none.
func (n *Namespace) Limits() Limits {
	if n == nil {
		return Limits{}
	}
	return n.SKU.Limits(n.Units.Capacity)
}

// Limits returns the SKU's at so many units, of which it counts at least one.
func (s SKU) Limits(units int) Limits {
	if s == "" {
		return Limits{}
	}
	const day = 24 * time.Hour
	units = max(units, 1)
	l := Limits{
		ConsumerGroupName: 50, Rules: 12, Retention: 90 * day, EventBytes: 1 << 20, SharedReaders: 5, KafkaGroups: 1000,
		MinCaptureInterval: time.Minute, MaxCaptureInterval: 15 * time.Minute, MinCaptureBytes: 10 << 20, MaxCaptureBytes: 500 << 20,
	}
	switch s {
	case Standard:
		l.Units, l.Topics, l.PartitionsPerTopic, l.FixedPartitions, l.ConsumerGroups = 40, 10, 32, true, 20
		l.Retention, l.StorageBytes, l.Connections = 7*day, int64(units)*84<<30, 5000
		l.SchemaGroups, l.SchemaVersions, l.SchemaBytes = 1, 25, 25<<20
	case Premium:
		l.Units, l.Topics, l.PartitionsPerTopic, l.Partitions, l.ConsumerGroups = 16, units*100, 100, units*200, 100
		l.StorageBytes, l.Connections = int64(units)<<40, units*10_000
		l.SchemaGroups, l.SchemaVersions, l.SchemaBytes = 100, 1000, 100<<20
	case Dedicated:
		l.Units, l.Topics, l.PartitionsPerTopic, l.Partitions, l.ConsumerGroups = 10, 1000, 1024, units*2000, 1000
		l.EventBytes, l.StorageBytes, l.Connections = 20<<20, int64(units)*10<<40, units*100_000
		l.SchemaGroups, l.SchemaVersions, l.SchemaBytes = 1000, 10_000, 1024<<20
	}
	return l
}
