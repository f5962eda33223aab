package arm

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/cluster"
)

func hubWith(retentionMs, tombstoneMs int64) hubProperties {
	t := &cluster.Topic{Overrides: map[string]string{"cleanup.policy": "compact,delete"}}
	t.Config.RetentionMs, t.Config.Compaction.Enabled, t.Config.Compaction.TombstoneMs = retentionMs, true, tombstoneMs
	return propertiesOf(t)
}

// Azure's units are coarser than the settings, and its clients send back what they got.
func TestSendingAHubBackChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shown := hubWith(rapid.Int64Range(-1, math.MaxInt64).Draw(t, "retention"), rapid.Int64Min(0).Draw(t, "tombstones"))
		changes, err := shown.changesFrom(shown)
		if changes["retention.ms"] == "-1" && *shown.Retention.Hours == forEver {
			delete(changes, "retention.ms") // which is exact
		}
		if err != nil || len(changes) > 0 {
			t.Fatalf("it changes %v, %v", changes, err)
		}
	})
}

func TestHubPropertiesBecomeSettings(t *testing.T) {
	const ninetyMinutes = 5_400_000 // shown as 2 hours and 1 day
	for body, want := range map[string]string{
		`{}`:                           "map[]",
		`{"messageRetentionInDays":1}`: "map[retention.ms:86400000]",
		`{"retentionDescription":{"retentionTimeInHours":2}}`:                            "map[retention.ms:7200000]",
		`{"messageRetentionInDays":3,"retentionDescription":{"retentionTimeInHours":2}}`: "map[retention.ms:259200000]",
		`{"messageRetentionInDays":1,"retentionDescription":{"retentionTimeInHours":5}}`: "map[retention.ms:18000000]",
		`{"messageRetentionInDays":9223372036854775807}`:                                 "map[retention.ms:-1]",
		`{"messageRetentionInDays":922337203685477580}`:                                  "cannot be",
		`{"messageRetentionInDays":0}`:                                                   "would keep nothing",
		`{"status":"senddisabled","retentionDescription":{"cleanupPolicy":"compact"}}`:   "map[cleanup.policy:compact status:SendDisabled]",
		`{"status":"Restoring"}`:                                                         "status must be Active or",
		`{"captureDescription":{"enabled":false,"intervalInSeconds":60}}`:                "map[capture.enabled:false capture.interval.seconds:60]",
		`{"captureDescription":{"destination":{"name":"Tape"}}}`:                         "the destination's name must be",
		`{"captureDescription":{"destination":{"identity":{"type":"UserAssigned"}}}}`:    "can only be SystemAssigned",
	} {
		var given hubProperties
		if err := json.Unmarshal([]byte(body), &given); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(given.changesFrom(hubWith(ninetyMinutes, 0))); !strings.Contains(got, want) || strings.HasPrefix(want, "map") != strings.HasSuffix(got, "<nil>") {
			t.Errorf("%s gave %s; want %s", body, got, want)
		}
	}
}
