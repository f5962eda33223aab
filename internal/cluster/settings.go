package cluster

import (
	"math"
	"slices"
)

// Setting is a topic setting. All but interop and partition.key.hash are Kafka's.
type Setting struct {
	Name    string
	Default string
	Values
	Doc string
	// BrokerName is the name under which Kafka's brokers show the default.
	BrokerName string
	// effect is nil where every accepted value describes what Caudal does anyway.
	effect func(config *TopicConfig, value string)
}

const (
	never         = "9223372036854775807"
	week          = "604800000"
	alwaysSynced  = "Every event is synced before it is acknowledged, which meets any value."
	compactedOnly = "As in Kafka, it concerns only compacted topics."
	noTiers       = "Caudal has no tiered storage"
	asSent        = "batches are stored as the producer compressed them"
	noThrottle    = "replication is not throttled by topic"
	ownIndex      = "Caudal sizes its indexes itself"
)

// Settings are the accepted settings, in order of name. Defaults are Kafka's.
var Settings = []*Setting{
	{
		Name: "cleanup.policy", Default: "delete", BrokerName: "log.cleanup.policy",
		Values: onlyItem("delete").because("Caudal does not compact topics yet; to keep every event, set retention.ms=-1"),
		Doc:    "Old events leave by retention. Compaction is not available.",
	},
	{
		Name: "compression.type", Default: "producer", BrokerName: "compression.type",
		Values: oneOf("producer").because(asSent + "; set compression.type on the producer"),
		Doc:    "Batches are stored as the producer compressed them.",
	},
	{
		Name: "delete.retention.ms", Default: "86400000", BrokerName: "log.cleaner.delete.retention.ms",
		Values: atLeast(0), Doc: compactedOnly,
	},
	{
		Name: "flush.messages", Default: never, BrokerName: "log.flush.interval.messages",
		Values: atLeast(1), Doc: alwaysSynced,
	},
	{
		Name: "flush.ms", Default: never, BrokerName: "log.flush.interval.ms",
		Values: atLeast(0), Doc: alwaysSynced,
	},
	{
		Name: "interop", Default: "native",
		Values: oneOf("native", "azure"),
		Doc:    "How AMQP and HTTP events map to Kafka records: with readable headers and shared keys, or as Azure does.",
		effect: func(c *TopicConfig, value string) { c.AzureInterop = value == "azure" },
	},
	{
		Name: "max.compaction.lag.ms", Default: never, BrokerName: "log.cleaner.max.compaction.lag.ms",
		Values: atLeast(1), Doc: compactedOnly,
	},
	{
		Name: "max.message.bytes", Default: "1048588", BrokerName: "message.max.bytes",
		Values: between(Int, 0, math.MaxInt32),
		Doc:    "The largest batch that a producer may send, after compression.",
		effect: number(func(c *TopicConfig) *int { return &c.MaxMessageBytes }),
	},
	{
		Name: "message.timestamp.after.max.ms", Default: "3600000", BrokerName: "log.message.timestamp.after.max.ms",
		Values: atLeast(0),
		Doc:    "With CreateTime, how far a timestamp may be ahead of the server's clock.",
		effect: number(func(c *TopicConfig) *int64 { return &c.TimestampAfterMaxMs }),
	},
	{
		Name: "message.timestamp.before.max.ms", Default: never, BrokerName: "log.message.timestamp.before.max.ms",
		Values: atLeast(0),
		Doc:    "With CreateTime, how far a timestamp may be behind the server's clock.",
		effect: number(func(c *TopicConfig) *int64 { return &c.TimestampBeforeMaxMs }),
	},
	{
		Name: "message.timestamp.type", Default: "CreateTime", BrokerName: "log.message.timestamp.type",
		Values: oneOf("CreateTime", "LogAppendTime"),
		Doc:    "Whether an event keeps the producer's timestamp or gets the server's.",
		effect: func(c *TopicConfig, value string) { c.AppendTime = value == "LogAppendTime" },
	},
	{
		Name: "min.cleanable.dirty.ratio", Default: "0.5", BrokerName: "log.cleaner.min.cleanable.ratio",
		Values: fraction(), Doc: compactedOnly,
	},
	{
		Name: "min.compaction.lag.ms", Default: "0", BrokerName: "log.cleaner.min.compaction.lag.ms",
		Values: atLeast(0), Doc: compactedOnly,
	},
	{
		Name: "min.insync.replicas", Default: "1", BrokerName: "min.insync.replicas",
		Values: between(Int, 1, math.MaxInt32),
		Doc:    "The copies that must be in sync for a write with acks=all.",
		effect: number(func(c *TopicConfig) *int { return &c.MinInsyncReplicas }),
	},
	{
		Name: "partition.key.hash", Default: "kafka",
		Values: oneOf("kafka", "azure"),
		Doc:    "Where the server puts an AMQP or HTTP event with a partition key: as Kafka's Java producer or as Azure's SDKs would.",
		effect: func(c *TopicConfig, value string) { c.AzureHash = value == "azure" },
	},
	{
		Name: "preallocate", Default: "false", BrokerName: "log.preallocate",
		Values: onlyFalse().because("segments grow as they are written"),
		Doc:    "Segments grow as they are written.",
	},
	{
		Name: "remote.storage.enable", Default: "false",
		Values: onlyFalse().because(noTiers),
		Doc:    "All events are on local disk.",
	},
	{
		Name: "retention.bytes", Default: "-1", BrokerName: "log.retention.bytes",
		Values: atLeast(-1),
		Doc:    "The size at which a partition drops its oldest events. -1 is no limit.",
		effect: number(func(c *TopicConfig) *int64 { return &c.RetentionBytes }),
	},
	{
		Name: "retention.ms", Default: week, BrokerName: "log.retention.ms",
		Values: atLeast(-1),
		Doc:    "How long events are kept, by their timestamps. -1 is for ever.",
		effect: number(func(c *TopicConfig) *int64 { return &c.RetentionMs }),
	},
	{
		Name: "segment.bytes", Default: "1073741824", BrokerName: "log.segment.bytes",
		Values: between(Int, 1<<20, math.MaxInt32),
		Doc:    "The size at which a partition starts a new segment file.",
		effect: number(func(c *TopicConfig) *int64 { return &c.SegmentBytes }),
	},
	{
		Name: "segment.jitter.ms", Default: "0", BrokerName: "log.roll.jitter.ms",
		Values: between(Long, 0, 0).because("segments roll without jitter"),
		Doc:    "Segments roll without jitter.",
	},
	{
		Name: "segment.ms", Default: week, BrokerName: "log.roll.ms",
		Values: atLeast(1),
		Doc:    "The age at which a partition starts a new segment file.",
		effect: number(func(c *TopicConfig) *int64 { return &c.SegmentMs }),
	},
	{
		Name: "unclean.leader.election.enable", Default: "false", BrokerName: "unclean.leader.election.enable",
		Values: onlyFalse().because("a copy that lacks acknowledged events never leads"),
		Doc:    "A copy that lacks acknowledged events never leads.",
	},
}

// refusedSettings gives the reason for each of Kafka's other topic settings.
var refusedSettings = map[string]string{
	"compression.gzip.level":                  asSent,
	"compression.lz4.level":                   asSent,
	"compression.zstd.level":                  asSent,
	"file.delete.delay.ms":                    "Caudal decides when an expired file is removed",
	"follower.replication.throttled.replicas": noThrottle,
	"index.interval.bytes":                    ownIndex,
	"leader.replication.throttled.replicas":   noThrottle,
	"local.retention.bytes":                   noTiers,
	"local.retention.ms":                      noTiers,
	"message.downconversion.enable":           "batches are never converted to an older format",
	"message.format.version":                  "batches are always stored in format 2",
	"message.timestamp.difference.max.ms":     "use message.timestamp.before.max.ms and message.timestamp.after.max.ms",
	"remote.log.copy.disable":                 noTiers,
	"remote.log.delete.on.disable":            noTiers,
	"segment.index.bytes":                     ownIndex,
}

func findSetting(name string) *Setting {
	if i := slices.IndexFunc(Settings, func(s *Setting) bool { return s.Name == name }); i >= 0 {
		return Settings[i]
	}
	return nil
}
