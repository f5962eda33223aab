package cluster

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"caudal/internal/partition"
)

func TestSettingsReachTheConfig(t *testing.T) {
	var topic Topic
	if err := topic.reconfigure(nil); err != nil {
		t.Fatal(err)
	}
	capture := CaptureConfig{Destination: "default", NameFormat: DefaultNameFormat, Encoding: Avro, IntervalSeconds: 300, SizeBytes: 314572800}
	const week = 7 * 24 * 3600 * 1000
	compaction := partition.Compaction{MaxLagMs: math.MaxInt64, TombstoneMs: 86400_000, DirtyRatio: 0.5}
	if want := (TopicConfig{true, compaction, week, -1, 1 << 30, week, 1048588, 1, false, math.MaxInt64, 3600_000, false, false, false, false, false, false, capture, defaultConfig.Schema}); topic.Config != want {
		t.Errorf("the defaults are %+v, want %+v", topic.Config, want)
	}

	err := topic.reconfigure(SetAll(map[string]string{
		"retention.ms": " 1\r\n", "retention.bytes": "+2", "segment.bytes": "3000000", "segment.ms": "04",
		"max.message.bytes": "5", "min.insync.replicas": "6", "interop": "azure", "partition.key.hash": "azure", "message.timestamp.type": "LogAppendTime",
		"message.timestamp.before.max.ms": "7", "message.timestamp.after.max.ms": "8", "cleanup.policy": "compact",
		"min.compaction.lag.ms": "9", "max.compaction.lag.ms": "10", "delete.retention.ms": "11", "min.cleanable.dirty.ratio": "0.25",
	}))
	compaction = partition.Compaction{Enabled: true, MinLagMs: 9, MaxLagMs: 10, TombstoneMs: 11, DirtyRatio: 0.25}
	if config := topic.partitionConfig(); config.RetentionMs != -1 || config.RetentionBytes != -1 {
		t.Errorf("retention applies to a topic that is only compacted: %+v", config)
	}
	if err := topic.reconfigure([]ConfigChange{{Name: "min.compaction.lag.ms", Value: "11"}}); !errors.Is(err, ErrInvalidConfig) {
		t.Errorf("a least lag above the most gave %v", err)
	}
	if want := (TopicConfig{false, compaction, 1, 2, 3000000, 4, 5, 6, true, 7, 8, true, true, false, false, false, false, capture, defaultConfig.Schema}); err != nil || topic.Config != want {
		t.Errorf("got %+v, %v; want %+v", topic.Config, err, want)
	}
}

func TestChangesToSettings(t *testing.T) {
	for _, c := range []struct {
		change          ConfigChange
		stored, refusal string
	}{
		{change: ConfigChange{"retention.ms", SetConfig, " 0060 "}, stored: "60"},
		{change: ConfigChange{"retention.ms", DeleteConfig, ""}},
		{change: ConfigChange{"flush.messages", SetConfig, "1"}, stored: "1"},
		{change: ConfigChange{"preallocate", SetConfig, "FALSE"}, stored: "false"},
		{change: ConfigChange{"min.cleanable.dirty.ratio", SetConfig, ".10"}, stored: "0.1"},
		{change: ConfigChange{"cleanup.policy", AppendConfig, "delete"}, stored: "delete"},
		{change: ConfigChange{"cleanup.policy", SubtractConfig, "compact"}, stored: "delete"},
		{change: ConfigChange{"cleanup.policy", AppendConfig, "compact"}, stored: "compact,delete"},
		{change: ConfigChange{"cleanup.policy", SetConfig, "delete, compact"}, stored: "compact,delete"},
		{change: ConfigChange{"cleanup.policy", SubtractConfig, "delete"}},
		{change: ConfigChange{"leader.replication.throttled.replicas", SetConfig, "0:1,0:2"}, stored: "0:1,0:2"},
		{change: ConfigChange{"index.interval.bytes", DeleteConfig, ""}},

		{change: ConfigChange{"retention.ms", SetConfig, "7d"}, refusal: `retention.ms must be a whole number from -1, not "7d"`},
		{change: ConfigChange{"retention.ms", SetConfig, "-2"}, refusal: "from -1"},
		{change: ConfigChange{"retention.ms", SetConfig, "9223372036854775808"}, refusal: "whole number"},
		{change: ConfigChange{"retention.ms", AppendConfig, "1"}, refusal: "not a list"},
		{change: ConfigChange{"retention.ms", 9, "1"}, refusal: "no operation 9"},
		{change: ConfigChange{"segment.bytes", SetConfig, "2147483648"}, refusal: "to 2147483647"},
		{change: ConfigChange{"min.cleanable.dirty.ratio", SetConfig, "NaN"}, refusal: "from 0 to 1"},
		{change: ConfigChange{"message.timestamp.type", SetConfig, "logappendtime"}, refusal: "CreateTime or LogAppendTime"},
		{change: ConfigChange{"cleanup.policy", SetConfig, "compacted"}, refusal: "compact and delete"},
		{change: ConfigChange{"remote.storage.enable", SetConfig, "true"}, refusal: "no tiered storage"},
		{change: ConfigChange{"retention\n.ms", SetConfig, "1"}, refusal: `no setting "retention\n.ms"`},
	} {
		topic := Topic{Overrides: map[string]string{"retention.ms": "5"}}
		err := topic.reconfigure([]ConfigChange{{Name: "segment.ms", Value: "9"}, c.change})
		switch {
		case c.refusal == "" && (err != nil || topic.Overrides[c.change.Name] != c.stored):
			t.Errorf("%+v: stored %v, %v; want %q", c.change, topic.Overrides, err, c.stored)
		case c.refusal != "" && (!errors.Is(err, ErrInvalidConfig) || !strings.Contains(err.Error(), c.refusal)):
			t.Errorf("%+v: %v; want a refusal with %q", c.change, err, c.refusal)
		case c.refusal != "" && !maps.Equal(topic.Overrides, map[string]string{"retention.ms": "5"}):
			t.Errorf("%+v was refused, yet left %v", c.change, topic.Overrides)
		}
	}
}

// Tools read a topic's settings and write them all back.
func TestEveryDefaultIsAccepted(t *testing.T) {
	for _, s := range Settings {
		if value, err := s.parse(s.Default); err != nil || value != s.Default {
			t.Errorf("%s: %q, %v", s.Name, value, err)
		}
	}
}

func TestDocsListEverySetting(t *testing.T) {
	for file, settings := range map[string][]*Setting{
		"topics.md": slices.Concat(logSettings, hubSettings), "capture.md": captureSettings, "schemas.md": schemaSettings,
	} {
		page, _ := os.ReadFile("../../docs/" + file)
		var effective, descriptive strings.Builder
		for _, s := range settings {
			table := &descriptive
			if s.effect != nil {
				table = &effective
			}
			fmt.Fprintf(table, "| `%s` | %s | %s | %s |\n", s.Name, s.Default, s.Accepts, s.Doc)
		}
		text := strings.ReplaceAll(string(page), "\r\n", "\n")
		for _, rows := range []string{effective.String(), descriptive.String()} {
			if rows != "" && !strings.Contains(text, "---|\n"+rows+"\n") {
				t.Errorf("docs/%s needs a table with exactly these rows:\n%s", file, rows)
			}
		}
	}
}
