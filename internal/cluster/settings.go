package cluster

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Setting is a topic setting.
type Setting struct {
	Name    string
	Default string
	Values
	Doc string
	// BrokerName is the name under which Kafka's brokers show the default.
	BrokerName string
	// effect is nil for a setting that is only stored and shown. Its Doc says what Caudal does instead.
	effect func(config *TopicConfig, value string)
}

const (
	never        = "9223372036854775807"
	week         = "604800000"
	alwaysSynced = "Every event is synced before it is acknowledged, which meets any value."
	noTiers      = "All events are on local disk."
	asSent       = "Batches are stored as the producer compressed them."
	noThrottle   = "The node's --rebuild-rate throttles all moves."
	ownIndex     = "Caudal sizes its indexes itself."
)

var (
	trueOrFalse       = boolean("true", "false")
	throttledReplicas = listOf("a list of PARTITION:NODE, or *", regexp.MustCompile(`^(\d+:\d+|\*)$`))
)

// Settings are the accepted settings, in order of name.
var Settings = slices.SortedFunc(slices.Values(slices.Concat(logSettings, hubSettings, captureSettings, schemaSettings)),
	func(a, b *Setting) int { return strings.Compare(a.Name, b.Name) })

// logSettings are Kafka's with Kafka's defaults, but for interop and partition.key.hash.
var logSettings = []*Setting{
	{
		Name: "cleanup.policy", Default: "delete", BrokerName: "log.cleanup.policy",
		Values: listOf("a list of compact and delete", regexp.MustCompile(`^(compact|delete)$`)),
		Doc:    "Whether old events leave by retention, by compaction, by both, or (empty) never.",
		effect: func(c *TopicConfig, value string) {
			c.Delete, c.Compaction.Enabled = strings.Contains(value, "delete"), strings.Contains(value, "compact")
		},
	},
	{
		Name: "compression.gzip.level", Default: "-1", BrokerName: "compression.gzip.level",
		Values: between(Int, -1, 9),
		Doc:    asSent,
	},
	{
		Name: "compression.lz4.level", Default: "9", BrokerName: "compression.lz4.level",
		Values: between(Int, 1, 17),
		Doc:    asSent,
	},
	{
		Name: "compression.type", Default: "producer", BrokerName: "compression.type",
		Values: oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
		Doc:    asSent,
	},
	{
		Name: "compression.zstd.level", Default: "3", BrokerName: "compression.zstd.level",
		Values: between(Int, -131072, 22),
		Doc:    asSent,
	},
	{
		Name: "delete.retention.ms", Default: "86400000", BrokerName: "log.cleaner.delete.retention.ms",
		Values: atLeast(0),
		Doc:    "How long a tombstone stays after it is first compacted.",
		effect: number(func(c *TopicConfig) *int64 { return &c.Compaction.TombstoneMs }),
	},
	{
		Name: "file.delete.delay.ms", Default: "60000", BrokerName: "log.segment.delete.delay.ms",
		Values: atLeast(0),
		Doc:    "A file is removed after the next checkpoint.",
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
		Name: "follower.replication.throttled.replicas", Default: "",
		Values: throttledReplicas,
		Doc:    noThrottle,
	},
	{
		Name: "index.interval.bytes", Default: "4096", BrokerName: "log.index.interval.bytes",
		Values: between(Int, 0, math.MaxInt32),
		Doc:    ownIndex,
	},
	{
		Name: "interop", Default: "native",
		Values: oneOf("native", "azure"),
		Doc:    "How AMQP and HTTP events map to Kafka records: with readable headers and shared keys, or as Azure does.",
		effect: func(c *TopicConfig, value string) { c.AzureInterop = value == "azure" },
	},
	{
		Name: "leader.replication.throttled.replicas", Default: "",
		Values: throttledReplicas,
		Doc:    noThrottle,
	},
	{
		Name: "local.retention.bytes", Default: "-2", BrokerName: "log.local.retention.bytes",
		Values: atLeast(-2),
		Doc:    noTiers,
	},
	{
		Name: "local.retention.ms", Default: "-2", BrokerName: "log.local.retention.ms",
		Values: atLeast(-2),
		Doc:    noTiers,
	},
	{
		Name: "max.compaction.lag.ms", Default: never, BrokerName: "log.cleaner.max.compaction.lag.ms",
		Values: atLeast(1),
		Doc:    "The age at which an event makes compaction due.",
		effect: number(func(c *TopicConfig) *int64 { return &c.Compaction.MaxLagMs }),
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
		Values: fraction(),
		Doc:    "The share of new bytes that makes compaction due.",
		effect: func(c *TopicConfig, value string) {
			c.Compaction.DirtyRatio, _ = strconv.ParseFloat(value, 64) // The setting's parse has accepted it.
		},
	},
	{
		Name: "min.compaction.lag.ms", Default: "0", BrokerName: "log.cleaner.min.compaction.lag.ms",
		Values: atLeast(0),
		Doc:    "How long an event is safe from compaction, by its timestamp.",
		effect: number(func(c *TopicConfig) *int64 { return &c.Compaction.MinLagMs }),
	},
	{
		Name: "min.insync.replicas", Default: "1", BrokerName: "min.insync.replicas",
		Values: between(Int, 1, math.MaxInt32),
		Doc:    "The copies that must be in sync for a write.",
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
		Values: trueOrFalse,
		Doc:    "Segments grow as they are written.",
	},
	{
		Name: "remote.log.copy.disable", Default: "false",
		Values: trueOrFalse,
		Doc:    noTiers,
	},
	{
		Name: "remote.log.delete.on.disable", Default: "false",
		Values: trueOrFalse,
		Doc:    noTiers,
	},
	{
		Name: "remote.storage.enable", Default: "false",
		Values: boolean("false").because("Caudal has no tiered storage"),
		Doc:    noTiers,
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
		Name: "segment.index.bytes", Default: "10485760", BrokerName: "log.index.size.max.bytes",
		Values: between(Int, 4, math.MaxInt32),
		Doc:    ownIndex,
	},
	{
		Name: "segment.jitter.ms", Default: "0", BrokerName: "log.roll.jitter.ms",
		Values: atLeast(0),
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
		Values: trueOrFalse,
		Doc:    "A copy that lacks acknowledged events never leads.",
	},
}

func findSetting(name string) *Setting {
	if i := slices.IndexFunc(Settings, func(s *Setting) bool { return s.Name == name }); i >= 0 {
		return Settings[i]
	}
	return nil
}
