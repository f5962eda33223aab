package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"caudal/internal/partition"
)

// TopicConfig is a topic's settings, parsed.
type TopicConfig struct {
	// Delete lets retention and DeleteRecords remove events.
	Delete     bool
	Compaction partition.Compaction

	RetentionMs    int64 // -1: for ever
	RetentionBytes int64 // per partition; -1: no limit
	SegmentBytes   int64
	SegmentMs      int64

	MaxMessageBytes   int // of one batch, as it travels
	MinInsyncReplicas int

	// AppendTime replaces the producer's timestamps with the server's. Without
	// it, they must be at most this far before and after the server's clock.
	AppendTime           bool
	TimestampBeforeMaxMs int64
	TimestampAfterMaxMs  int64

	// AzureInterop maps events between protocols as Azure does. AzureHash places
	// partition keys as Azure's SDKs do, and not as Kafka's Java producer does.
	AzureInterop, AzureHash bool

	SendDisabled, ReceiveDisabled bool
	// Mirrored says that the topic has an Origin, and so is read-only. Frozen is the topic's.
	Mirrored, Frozen bool

	Capture CaptureConfig
	Schema  SchemaConfig
}

// partitionConfig picks what a topic's partitions act on.
func (t *Topic) partitionConfig() partition.Config {
	c := &t.Config
	config := partition.Config{
		RetentionMs: -1, RetentionBytes: -1, SegmentBytes: c.SegmentBytes, SegmentMs: c.SegmentMs, Compaction: c.Compaction,
		AppendTime: c.AppendTime, Essential: t.Namespace == internalNamespace, PriorProducers: t.PriorProducers,
		Captured: c.Capture.Enabled, Mirrored: c.Mirrored, Frozen: c.Frozen,
	}
	if c.Delete {
		config.RetentionMs, config.RetentionBytes = c.RetentionMs, c.RetentionBytes
	}
	return config
}

// ConfigOp is a way to change a setting. The values are Kafka's, and are stored.
type ConfigOp int8

// The ways to change a setting.
const (
	SetConfig    ConfigOp = iota
	DeleteConfig          // back to the default
	AppendConfig          // to a list
	SubtractConfig
)

// ConfigChange changes one setting.
type ConfigChange struct {
	Name  string   `json:"name"`
	Op    ConfigOp `json:"op,omitempty"`
	Value string   `json:"value,omitempty"`
}

// Value returns what a setting is for the topic, and whether the topic
// overrides the default.
func (t *Topic) Value(s *Setting) (value string, overridden bool) {
	if value, ok := t.Overrides[s.Name]; ok {
		return value, true
	}
	return s.Default, false
}

// SetAll returns the changes that give each setting its value, in order of name.
func SetAll(values map[string]string) []ConfigChange {
	var changes []ConfigChange
	for _, name := range slices.Sorted(maps.Keys(values)) {
		changes = append(changes, ConfigChange{Name: name, Value: values[name]})
	}
	return changes
}

var defaultConfig = func() (config TopicConfig) {
	for _, s := range Settings {
		if s.effect != nil {
			s.effect(&config, s.Default)
		}
	}
	return config
}()

// reconfigure makes the changes, all or none. It leaves the topic's former map
// of overrides alone, since older views share it.
func (t *Topic) reconfigure(changes []ConfigChange) error {
	overrides := maps.Clone(t.Overrides)
	if overrides == nil && len(changes) > 0 {
		overrides = map[string]string{}
	}
	for _, change := range changes {
		if err := change.applyTo(overrides); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalidConfig, err)
		}
	}
	config := defaultConfig
	config.Mirrored, config.Frozen = t.Origin != nil, t.Frozen
	for name, value := range overrides {
		if s := findSetting(name); s.effect != nil {
			s.effect(&config, value)
		}
	}
	if c := config.Compaction; c.MinLagMs > c.MaxLagMs {
		return fmt.Errorf("%w: min.compaction.lag.ms is more than max.compaction.lag.ms", ErrInvalidConfig)
	}
	t.Overrides, t.Config = overrides, config
	return nil
}

func (c ConfigChange) applyTo(overrides map[string]string) error {
	s := findSetting(c.Name)
	if s == nil {
		return fmt.Errorf("there is no setting %.100q", c.Name)
	}

	value := c.Value
	switch c.Op {
	case SetConfig:
	case DeleteConfig:
		delete(overrides, s.Name)
		return nil
	case AppendConfig, SubtractConfig:
		if s.Kind != List {
			return fmt.Errorf("%s is not a list, so it can only be set or deleted", s.Name)
		}
		current, ok := overrides[s.Name]
		if !ok {
			current = s.Default
		}
		value = editList(current, c.Op, c.Value)
	default:
		return fmt.Errorf("there is no operation %d to do on %s", c.Op, s.Name)
	}

	value, err := s.parse(strings.TrimSpace(value))
	if err != nil {
		return fmt.Errorf("%s %w", s.Name, err)
	}
	overrides[s.Name] = value
	return nil
}

func editList(list string, op ConfigOp, items string) string {
	if op == AppendConfig {
		return list + "," + items
	}
	unwanted := splitList(items)
	kept := slices.DeleteFunc(splitList(list), func(item string) bool {
		_, found := slices.BinarySearch(unwanted, item)
		return found
	})
	return strings.Join(kept, ",")
}

// splitList returns the distinct items of a list, in order of name.
func splitList(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}
